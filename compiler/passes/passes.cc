#include "compiler/passes/passes.h"

namespace tallow::compiler {

void RunRules(Module& module, const char* name, std::initializer_list<Rules> families) {
  module.progress(std::string("running the pass ") + name);
  Rules rules = SimplifyRules();
  for (const Rules& family : families) rules.insert(rules.end(), family.begin(), family.end());
  for (Method& method : module.methods) RunPass(name, rules, module, method.graph);
  module.ReleaseUnusedConstants();
}

void Optimize(Module& module) {
  RunRules(module, "simplify", {});
  FoldComputedWeights(module);
  // A pattern may lie among permutes, or appear only once they are gone.
  RunRules(module, "patterns",
           {ActivationPatternRules(), AttentionPatternRules(), NormFormRules()});
  RunRules(module, "layout", {NormPatternRules(), LayoutRules(), AttentionPatternRules()});
  // The patterns are gone by now, so they cannot be broken up.
  RunRules(module, "reshapes", {LayoutRules(), ReshapeLayoutRules()});
  RunRules(module, "fusion", {NormPatternRules(), FusionRules(), AdapterRules()});
  RunRules(module, "permutes", {PermuteMergingRules(), VariableWeightRules(), ColumnRules()});
  RunRules(module, "views", {ViewRules()});
}

void FuseForKernels(Module& module, bool may_grow, bool merges_weights) {
  RunRules(module, "attention views", {AttentionViewRules(merges_weights)});
  if (merges_weights) RunRules(module, "narrow layers", {NarrowLayerRules(), FusionRules()});
  if (may_grow) RunRules(module, "winograd", {WinogradRules(module)});
  RunRules(module, "layer fusion", {LayerFusionRules()});
  RunRules(module, "stacks and chains", {StackRules(), ChainRules()});
}

}  // namespace tallow::compiler
