// Convolutions on int8 weights, whose input is rounded as they run.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/quantize/rounding.h"

namespace tallow::compiler {

// Whether the convolution, fused or not, has enough products to pay for the rounding.
bool IsWorthRoundingDynamically(const Node& node);

Expr DynamicConvolution(Builder& b, const Node& node, const ByteWeights& weights);

}  // namespace tallow::compiler
