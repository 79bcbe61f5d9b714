#include "compiler/passes/sensitivity.h"

#include <cmath>
#include <set>

#include "compiler/passes/matching.h"

namespace tallow::compiler {
namespace {

bool IsAnyOf(const Node& node, std::initializer_list<const Operator*> family) {
  return std::find(family.begin(), family.end(), node.op) != family.end();
}

bool Moves(const Node& node) {
  return IsAnyOf(node, {&ops::kAsStrided, &ops::kConcat, &ops::kCopy, &ops::kExpand, &ops::kGather,
                        &ops::kIndex, &ops::kIndexPut, &ops::kPad, &ops::kPermute, &ops::kReshape,
                        &ops::kScatter, &ops::kSlice, &ops::kSliceScatter, &ops::kWhere});
}

bool IsLayer(const Node& node) {
  return IsAnyOf(node, {&ops::kConvolution, &ops::kFusedConvolution, &ops::kFusedLinear,
                        &ops::kLinear, &ops::kTransposedConvolution});
}

// Whether each result depends on many channels, so that none is exact anyway.
bool Mixes(const Node& node) {
  if (IsLayer(node)) return node.inputs[1]->shape.back() != 1 && !HasHandMadeWeights(node);
  return IsAnyOf(node, {&ops::kAttention, &ops::kGru, &ops::kLstm, &ops::kStridedAttention});
}

// Whether a small change in this operand is a small change in the result.
bool IsSmoothIn(const Node& node, size_t operand) {
  if (node.outputs.size() != 1) return false;
  if (node.op == &ops::kDivide) return operand == 0;
  if (node.op == &ops::kCast) return IsFloat(node.output()->type);
  return Moves(node) || IsLayer(node) ||
         IsAnyOf(node, {&ops::kAbs,        &ops::kAdd,       &ops::kAveragePool, &ops::kClamp,
                        &ops::kCos,        &ops::kCumSum,    &ops::kElu,         &ops::kErf,
                        &ops::kExp,        &ops::kFft,       &ops::kGelu,        &ops::kGeluTanh,
                        &ops::kGridSample, &ops::kGroupNorm, &ops::kHardSigmoid, &ops::kHardSwish,
                        &ops::kLayerNorm,  &ops::kLeakyRelu, &ops::kLogSoftmax,  &ops::kMatmul,
                        &ops::kMax,        &ops::kMaximum,   &ops::kMaxPool,     &ops::kMean,
                        &ops::kMin,        &ops::kMinimum,   &ops::kMultiply,    &ops::kNegate,
                        &ops::kResize,     &ops::kRmsNorm,   &ops::kSigmoid,     &ops::kSilu,
                        &ops::kSin,        &ops::kSoftmax,   &ops::kSoftplus,    &ops::kSubtract,
                        &ops::kSum,        &ops::kTanh});
}

bool HasResultIn(const Node& node, const ValueSet& values) {
  return std::any_of(node.outputs.begin(), node.outputs.end(),
                     [&](const Value* output) { return values.count(output) != 0; });
}

}  // namespace

bool HasHandMadeWeights(const Node& layer) {
  constexpr size_t kMostNumbers = 16;
  const Value& weight = *layer.inputs[1];
  if (!weight.constant || weight.type != DType::kFloat32) return false;
  const auto* elements = reinterpret_cast<const uint32_t*>(weight.constant->bytes.data());
  const size_t count = weight.constant->bytes.size() / sizeof(float);
  std::set<uint32_t> numbers;
  for (size_t i = 0; i < count && numbers.size() <= kMostNumbers; ++i) numbers.insert(elements[i]);
  return numbers.size() <= kMostNumbers;
}

void FindSensitiveValues(const Graph& graph, size_t first_read_again, ValueSet& sensitive) {
  for (size_t i = first_read_again; i < graph.outputs.size(); ++i)
    sensitive.insert(graph.outputs[i]);
  for (auto at = graph.nodes.rbegin(); at != graph.nodes.rend(); ++at) {
    const Node& node = **at;
    for (const Graph& block : node.blocks) FindSensitiveValues(block, 0, sensitive);
    if (Mixes(node)) continue;
    const bool passes_on = HasResultIn(node, sensitive);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (IsFloat(node.inputs[i]->type) && (passes_on || !IsSmoothIn(node, i)))
        sensitive.insert(node.inputs[i]);
    }
  }
}

void FindWideRanges(const Graph& graph, ValueSet& wide) {
  for (auto at = graph.nodes.rbegin(); at != graph.nodes.rend(); ++at) {
    const Node& node = **at;
    if (IsAnyOf(node, {&ops::kLog, &ops::kLog2, &ops::kLog10})) wide.insert(node.inputs[0]);
    if (node.op == &ops::kDivide) wide.insert(node.inputs[1]);
    if (!HasResultIn(node, wide)) continue;
    // A floor or an epsilon leaves the range wide, and a second tensor or a large addend does not.
    const auto is_small = [](const Value* x) { return std::fabs(ScalarOf(x).value_or(1)) < 1; };
    const bool keeps_range = Moves(node) ||
                             IsAnyOf(node, {&ops::kAbs, &ops::kCast, &ops::kClamp, &ops::kMultiply,
                                            &ops::kDivide, &ops::kMaximum, &ops::kSqrt}) ||
                             (node.op == &ops::kAdd && EitherSide(node, is_small).first != nullptr);
    if (keeps_range) wide.insert(node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace tallow::compiler
