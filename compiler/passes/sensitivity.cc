#include "compiler/passes/sensitivity.h"

#include <cmath>
#include <set>

#include "compiler/passes/matching.h"

namespace tallow::compiler {
namespace {

// Whether each result depends on many channels, so that none is exact anyway.
bool Mixes(const Node& node) {
  if (node.Has(kIsLayer)) return node.inputs[1]->shape.back() != 1 && !HasHandMadeWeights(node);
  return node.Has(kMixesChannels);
}

// Whether a small change in this operand is a small change in the result.
bool IsSmoothIn(const Node& node, size_t operand) {
  if (node.outputs.size() != 1) return false;
  if (node.op == &ops::kDivide) return operand == 0;
  if (node.op == &ops::kCast) return IsFloat(node.output()->type);
  return node.Has(kMovesElements | kIsSmooth);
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
    if (node.Has(kIsLogarithm)) wide.insert(node.inputs[0]);
    if (node.op == &ops::kDivide) wide.insert(node.inputs[1]);
    if (!HasResultIn(node, wide)) continue;
    // A floor or an epsilon leaves the range wide, and a second tensor or a large addend does not.
    const auto is_small = [](const Value* x) { return std::fabs(ScalarOf(x).value_or(1)) < 1; };
    const bool keeps_range = node.Has(kMovesElements | kKeepsRange) ||
                             (node.op == &ops::kAdd && EitherSide(node, is_small).first != nullptr);
    if (keeps_range) wide.insert(node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace tallow::compiler
