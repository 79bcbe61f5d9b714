#include "delegates/xnnpack/preprocess/passes.h"

#include "delegates/xnnpack/preprocess/visitors.h"

namespace tallow::xnnpack {
namespace {

using compiler::Builder;
using compiler::Expr;
using compiler::Node;

// silu(x) -> x * sigmoid(x)
Expr SplitSilu(Builder& b, const Node& node) {
  const Expr x = b(node.inputs[0]);
  return x * Apply(ops::kSigmoid, x);
}

// hard_sigmoid(x) -> clamp(x + 3, 0, 6) / 6
Expr SplitHardSigmoid(Builder& b, const Node& node) {
  return Clamp(b(node.inputs[0]) + 3, 0, 6) / 6;
}

// gelu_tanh(x) -> x * sigmoid(x * (a + b * x * x)), as 1 + tanh(y) = 2 * sigmoid(2 * y)
Expr SplitGeluTanh(Builder& b, const Node& node) {
  constexpr double kLinear = 1.59576912160573071176;
  const Expr x = b(node.inputs[0]);
  return x * Apply(ops::kSigmoid, x * (x * x * (kLinear * 0.044715) + kLinear));
}

// concat(many) -> concat(concat(some), concat(some), ...)
Expr SplitConcat(Builder& b, const Node& node) {
  if (node.inputs.size() <= kMaxConcatInputs) return {};
  const std::vector<Expr> parts = InputsOf(b, node);
  std::vector<Expr> groups;
  for (auto begin = parts.begin(); begin != parts.end();) {
    const auto end = begin + std::min<ptrdiff_t>(kMaxConcatInputs, parts.end() - begin);
    groups.push_back(Concat(std::vector(begin, end), node.axis()));
    begin = end;
  }
  return Concat(groups, node.axis());
}

}  // namespace

compiler::Rules Passes() {
  return {{"split_activations", &ops::kSilu, SplitSilu},
          {"split_activations", &ops::kHardSigmoid, SplitHardSigmoid},
          {"split_activations", &ops::kGeluTanh, SplitGeluTanh},
          {"split_concats", &ops::kConcat, SplitConcat}};
}

}  // namespace tallow::xnnpack
