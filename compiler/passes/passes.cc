#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

// Each pass has the simplifying rules too.
void Run(Module& module, const char* name, std::initializer_list<Rules> families) {
  Rules rules = SimplifyRules();
  for (const Rules& family : families) rules.insert(rules.end(), family.begin(), family.end());
  for (Method& method : module.methods) RunPass(name, rules, module, method.graph);
  module.ReleaseUnusedConstants();
}

}  // namespace

void Optimize(Module& module) {
  Run(module, "simplify", {});
  // A pattern may lie among permutes, or appear only once they are gone.
  Run(module, "patterns", {AttentionPatternRules()});
  Run(module, "layout", {NormPatternRules(), LayoutRules(), AttentionPatternRules()});
  Run(module, "fusion", {FusionRules()});
  Run(module, "views", {ViewRules()});
}

void FuseForKernels(Module& module, bool may_grow) {
  Run(module, "attention views", {AttentionViewRules()});
  if (may_grow) Run(module, "winograd", {WinogradRules()});
  Run(module, "layer fusion", {LayerFusionRules()});
  Run(module, "stacks and chains", {StackRules(), ChainRules()});
}

}  // namespace tallow::compiler
