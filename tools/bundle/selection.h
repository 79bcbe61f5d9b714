// What some models use of the library, as a header that makes a build leave out the rest.
#pragma once

#include <set>
#include <string>

#include "runtime/executor/operator.h"
#include "schema/program_generated.h"

namespace tallow::bundle {

class Selection {
 public:
  void Add(Bytes model);
  std::string Header() const;

 private:
  // What the bodies use that some kind of CPU may prefer.
  struct Parts {
    void Add(const schema::Program& program, const schema::Method& code);
    std::string Definitions() const;

    std::set<std::string> operators;
    std::set<const FastKernel*> kernels;
    uint64_t xnnpack_nodes = 0;  // a bit for each kind
  };

  Parts x86_;
  Parts arm64_;
  Parts others_;
};

}  // namespace tallow::bundle
