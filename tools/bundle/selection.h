// What some models use of the library, as a header that makes a build leave out the rest.
#pragma once

#include <set>
#include <string>

#include "runtime/executor/operator.h"

namespace tallow::bundle {

class Selection {
 public:
  void Add(Bytes model);
  std::string Header() const;

 private:
  std::set<std::string> operators_;
  std::set<const FastKernel*> kernels_;
  uint64_t xnnpack_nodes_ = 0;  // a bit for each kind
};

}  // namespace tallow::bundle
