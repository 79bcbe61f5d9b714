#include "compiler/passes/passes.h"

namespace tallow::compiler {

void Optimize(Module& module) {
  const std::pair<const char*, Rules> passes[] = {{"simplify", {}},
                                                  {"layout", LayoutRules()},
                                                  {"fusion", FusionRules()},
                                                  {"views", ViewRules()}};
  for (const auto& [name, own_rules] : passes) {
    Rules rules = SimplifyRules();
    rules.insert(rules.end(), own_rules.begin(), own_rules.end());
    for (Method& method : module.methods) RunPass(name, rules, module, method.graph);
    module.ReleaseUnusedConstants();
  }
}

}  // namespace tallow::compiler
