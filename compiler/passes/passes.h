#pragma once

#include "compiler/passes/rewriter.h"

namespace tallow::compiler {

// Removes work that changes nothing, and picks the better of two equal operators.
Rules SimplifyRules();

// Convolution and pooling are channels-last, so the importer wraps each in two permutes. These
// rules move permutes towards the outputs until they meet their inverses.
Rules LayoutRules();

Rules ReshapeLayoutRules();

// Makes the permutes that are left fewer and smaller.
Rules PermuteMergingRules();

// Merges batch norms, activations and padding into the convolution or linear layer beside them.
Rules FusionRules();
// These two give layers shapes that suit the kernels. The second is only for those in float.
Rules ColumnRules();
Rules NarrowLayerRules();
// For layers whose weights are replaceable.
Rules AdapterRules();
Rules VariableWeightRules();

// Turns the permutes that move no data into views. It hides them from the other rules, so it is
// last.
Rules ViewRules();

// These find attention, the norms and some activations where a model spells them out.
Rules ActivationPatternRules();
Rules AttentionPatternRules();
Rules NormFormRules();  // brings a norm into the form that the next ones find
Rules NormPatternRules();

// These make operators that only Tallow's own kernels have.
Rules AttentionViewRules(bool merges_weights);
Rules WinogradRules(const Module& module);
Rules LayerFusionRules();
Rules StackRules();
Rules ChainRules();

// Runs them on all methods, with the simplifying rules.
void RunRules(Module& module, const char* name, std::initializer_list<Rules> families);

// What serves every delegate and every device.
void Optimize(Module& module);
void FoldComputedWeights(Module& module);

// What serves the SIMD kernels. If it `may_grow`, it trades memory for speed. If it
// `merges_weights`, it may make new weights of those that other bodies read.
void FuseForKernels(Module& module, bool may_grow, bool merges_weights);

}  // namespace tallow::compiler
