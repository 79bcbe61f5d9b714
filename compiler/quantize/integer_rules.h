// Turns dequantize, float operator and quantize into an integer operator.
#pragma once

#include "compiler/passes/rewriter.h"
#include "compiler/quantize/rounding.h"

namespace tallow::compiler {

// Unless it `rounds_weights`, a layer becomes an integer one only if its weights are int8 already.
Rules IntegerRules(bool rounds_weights, bool fuses_residuals);

// The rules for layers among those.
Rules IntegerLayerRules(bool rounds_weights, bool fuses_residuals);

bool IsEmbedding(const Node& node);

// What the rules can do with a float32 node whose inputs are int8.
bool IsQuantizableLayer(const Module& module, const Node& node);
bool HasIntegerForm(const Node& layer);  // even if it is to keep its precision
bool OnlyMoves(const Node& node);
// An elementwise operator of one tensor and some scalars, which becomes a table.
bool IsOfOneTensor(const Node& node);

// One scale over another, with ops::kFractionBits, unless it is too large for that.
std::optional<int> FixedRatio(double ratio);

// A kLinear or kFusedLinear node as a kDynamicLinear of `input`. With `rounding`, a kRoundToRange
// node, it rounds as that does.
Expr DynamicLinear(Builder& b, const Node& node, Expr input, Expr weight, Expr scales,
                   const Node* rounding = nullptr);
Expr DynamicLinear(Builder& b, const Node& node, Expr input, const ByteWeights& weights,
                   const Node* rounding = nullptr);

// So that a sum of products takes at most half of an int32.
inline constexpr int64_t kMostInt8Depth = 1 << 15;

// The convolution's plain sums on int8, as float32.
Expr IntegerSums(Builder& b, const Node& convolution, Expr input, int zero_point,
                 const Data& weights);

inline bool IsRecurrent(const Node& node) {
  return node.op == &ops::kLstm || node.op == &ops::kGru || node.op == &ops::kRnnRelu ||
         node.op == &ops::kRnnTanh;
}

}  // namespace tallow::compiler
