// Which of the methods' weights become state, which they then share.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/frontends/pt2/aliasing.h"

namespace tallow::compiler {

struct LiftedWeight {
  std::vector<std::string> names;  // several if it is tied
  const Weight* weight;
  std::shared_ptr<TensorRef> ref;
  bool is_read = false;
  std::string identity = {};  // as in Weight
};

struct MethodWeights {
  const std::vector<LiftedWeight>& weights;
  std::function<void(const LiftedWeight& weight, size_t state)> make_state;
};

// Those that a method writes to, and those whose names match a pattern.
void ShareState(const std::vector<MethodWeights>& methods,
                const std::vector<std::string>& replaceable, Module& module);

// It is made of the source alone, so that it stays when the model is compiled with other options,
// other sizes or a later Tallow, or with other contents in its state.
uint64_t IdentityOf(const std::vector<ExportedProgram>& programs,
                    const std::vector<MethodWeights>& methods, const Module& module);

}  // namespace tallow::compiler
