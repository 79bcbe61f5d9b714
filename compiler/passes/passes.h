#pragma once

#include "compiler/passes/rewriter.h"

namespace tallow::compiler {

// Removes work that changes nothing, and picks the better of two equal operators.
Rules SimplifyRules();

// Convolution and pooling are channels-last, so the importer wraps each in two permutes. These
// rules move permutes towards the outputs until they meet their inverses.
Rules LayoutRules();

// Merges batch norms, activations and padding into the convolution or linear layer beside them.
Rules FusionRules();

// Turns the permutes that move no data into views. It hides them from the other rules, so it is
// last.
Rules ViewRules();

void Optimize(Module& module);

}  // namespace tallow::compiler
