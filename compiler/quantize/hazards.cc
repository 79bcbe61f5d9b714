#include "compiler/quantize/hazards.h"

#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/quantize/dynamic_convolution.h"
#include "compiler/quantize/integer_rules.h"
#include "compiler/quantize/placement.h"
#include "runtime/core/half.h"

namespace tallow::compiler {
namespace {

// Weights this far below a layer's largest have been pruned or have decayed, and count as 0.
constexpr double kPruned = 0x1p-32;

// The weights of a layer, with a row for each filter and a column for each input channel.
struct Matrix {
  explicit Matrix(const Value& weight)
      : all(ElementsOf<float>(weight)),
        rows(weight.shape[0].constant()),
        columns(weight.shape.back().constant()) {
    for (const float x : all) floor = std::max(floor, std::fabs(x) * kPruned);
  }

  Span<const float> all;
  size_t rows;
  size_t columns;
  double floor = 0;
};

// Whether all the weights of some filter, or for some input channel, lose digits as float16.
bool Underflows(const Matrix& m) {
  constexpr double kMostError = 0.01;
  std::vector<double> squares(m.rows + m.columns);
  std::vector<double> errors(squares.size());
  const size_t depth = m.all.size() / m.rows;
  for (size_t i = 0; i < m.all.size(); ++i) {
    const double x = m.all[i];
    const double error = std::fabs(x) < 0x1p-14 ? x - static_cast<float>(Float16(m.all[i])) : 0;
    for (const size_t line : {i / depth, m.rows + i % m.columns}) {
      squares[line] += x * x;
      errors[line] += error * error;
    }
  }
  for (size_t line = 0; line < squares.size(); ++line) {
    if (squares[line] > m.floor * m.floor && errors[line] > kMostError * kMostError * squares[line])
      return true;
  }
  return false;
}

// The columns whose weights all round to 0, if each run of `group` has this many levels of one
// sign.
size_t CountLostColumns(const Matrix& m, size_t group, float levels) {
  std::vector<uint8_t> matters(m.columns);
  std::vector<uint8_t> survives(m.columns);
  for (const float* row = m.all.begin(); row < m.all.end(); row += m.columns) {
    for (size_t first = 0; first < m.columns; first += group) {
      const size_t end = std::min(first + group, m.columns);
      float largest = 0;
      for (size_t c = first; c < end; ++c) largest = std::max(largest, std::fabs(row[c]));
      for (size_t c = first; c < end; ++c) {
        matters[c] |= std::fabs(row[c]) > m.floor ? 1 : 0;
        survives[c] |= 2 * levels * std::fabs(row[c]) > largest ? 1 : 0;
      }
    }
  }
  size_t lost = 0;
  for (size_t c = 0; c < m.columns; ++c) lost += matters[c] > survives[c] ? 1 : 0;
  return lost;
}

// The values whose channels may differ in scale as much as the caller's own inputs do.
ValueSet FindUnnormalized(const Graph& graph) {
  ValueSet found(graph.inputs.begin(), graph.inputs.end());
  for (const Node* node : graph.nodes) {
    const auto is_found = [&](const Value* x) { return IsFloat(x->type) && found.count(x) != 0; };
    const bool bounds = node->Has(kNormalizes);
    const bool converts = node->op == &ops::kCast && found.count(node->inputs[0]) != 0;
    if (converts || (!bounds && std::any_of(node->inputs.begin(), node->inputs.end(), is_found)))
      found.insert(node->outputs.begin(), node->outputs.end());
  }
  return found;
}

const char* FindWeightHazard(const Value& weight, Precision precision, bool is_unnormalized) {
  const Matrix m(weight);
  if (precision == Precision::kFloat16) {
    if (m.floor / kPruned > 65504) return "its weights are too large for float16";
    return Underflows(m) ? "some of its weights are too small for float16" : nullptr;
  }
  const bool has_nibbles = precision == Precision::kInt4;
  const size_t lost =
      has_nibbles ? CountLostColumns(m, 32, 8) : CountLostColumns(m, m.columns, 127);
  // A faint column may be for a large input. Among few rows, it may be so by chance.
  const bool each_counts = is_unnormalized && m.rows >= (has_nibbles ? 12 : 3);
  return lost > (each_counts ? 0 : m.columns / 2)
             ? "its weights differ so much that those for some inputs would all be 0"
             : nullptr;
}

// The weights that the mode would round, or null.
const Value* WeightsToRound(const Node& node, Precision precision) {
  const bool halves = precision == Precision::kFloat16;
  if (IsEmbedding(node)) return node.inputs[0];
  if (IsRecurrent(node)) return node.inputs[1];
  if (precision == Precision::kInt8) return nullptr;  // its layers are judged by the samples
  if (node.op == &ops::kLinear) return node.inputs[1];
  if (node.op == &ops::kConvolution && precision == Precision::kInt8Dynamic &&
      IsWorthRoundingDynamically(node))
    return node.inputs[1];
  return halves && node.Has(kTakesHalfWeights) ? node.inputs[1] : nullptr;
}

bool HasUnlikeParts(const Node& concat, const Activations& activations) {
  // The smallest part would be left with at most 16 levels.
  constexpr double kMostRatio = 16;
  double least = HUGE_VAL;
  double most = 0;
  for (const Value* part : concat.inputs) {
    const std::optional<Scale>& scale = activations.at(part).scale;
    if (!scale) return true;
    least = std::min(least, scale->scale);
    most = std::max(most, scale->scale);
  }
  return most > kMostRatio * least;
}

// Each channel of a result may be a quantity of its own, as boxes and scores are. A small one would
// be lost, and no measure of the whole result would show it.
void SpareResults(Module& module, const Method& method, const Placement& placement,
                  Activations& activations) {
  const Graph& graph = method.graph;
  ValueSet results(graph.outputs.begin(), graph.outputs.end());
  for (auto at = graph.nodes.rbegin(); at != graph.nodes.rend(); ++at) {
    const Node& node = **at;
    if (node.outputs.size() != 1 || node.op == nullptr || results.count(node.output()) == 0)
      continue;
    if (placement.IsInteger(node) && activations.at(node.output()).has_faint_channel) {
      activations.at(node.output()).scale.reset();
      std::string& why = module.origins[node.debug_handle].why_float;
      if (why.empty()) why = "the channels of its result differ too much in size for one scale";
    }
    const auto varying = std::count_if(node.inputs.begin(), node.inputs.end(),
                                       [](const Value* x) { return !x->constant; });
    if (OnlyMoves(node) || node.op == &ops::kConcat || (node.Has(kElementwise) && varying == 1))
      results.insert(node.inputs.begin(), node.inputs.end());
  }
}

}  // namespace

void KeepInFloat(Module& module, uint32_t debug_handle, std::string reason) {
  Origin& origin = module.origins[debug_handle];
  if (!std::exchange(origin.keeps_precision, true)) origin.why_float = std::move(reason);
}

void SpareFragileLayers(Module& module, Precision precision) {
  // bfloat16 has the range of float32.
  if (precision == Precision::kFull || precision == Precision::kBFloat16) return;
  for (const Method& method : module.methods) {
    ForEachGraph(method.graph, [&](const Graph& graph) {
      const ValueSet unnormalized = FindUnnormalized(graph);
      ValueSet wide;
      FindWideRanges(graph, wide);
      for (const Node* node : graph.nodes) {
        // Trials may miss that the quiet inputs are lost.
        const bool is_doomed = precision == Precision::kInt8 && IsQuantizableLayer(module, *node) &&
                               wide.count(node->output()) != 0;
        const Value* weight = is_doomed ? node->inputs[1] : WeightsToRound(*node, precision);
        if (weight == nullptr || KeepsPrecision(module, *node) || !IsFiniteConstant(*weight))
          continue;
        const bool has_bytes = weight == node->inputs[0] || IsRecurrent(*node);
        const char* hazard =
            wide.count(node->outputs[0]) != 0
                ? "its result goes into a logarithm or a divisor, where the smallest values matter"
                : FindWeightHazard(
                      *weight,
                      has_bytes && precision == Precision::kInt4 ? Precision::kInt8 : precision,
                      unnormalized.count(node->inputs[0]) != 0);
        if (hazard != nullptr) KeepInFloat(module, node->debug_handle, hazard);
      }
    });
  }
}

void SpareFragileActivations(Module& module, const Quantization& quantization,
                             Activations& activations) {
  for (const Method& method : module.methods) {
    const Placement placement(module, method, quantization);
    // Flat values, and those that follow from flat ones alone, show nothing of their real range.
    ValueSet unknown;
    const auto is_unknown = [&](const Value* x) {
      const auto found = activations.find(x);
      return unknown.count(x) != 0 || (found != activations.end() && found->second.is_flat);
    };
    for (const Node* node : method.graph.nodes) {
      const std::vector<Value*>& inputs = node->inputs;
      if (std::any_of(inputs.begin(), inputs.end(), is_unknown) &&
          std::all_of(inputs.begin(), inputs.end(),
                      [&](const Value* x) { return x->constant || is_unknown(x); }))
        unknown.insert(node->outputs.begin(), node->outputs.end());
      if (!placement.IsInteger(*node)) continue;
      if (IsQuantizableLayer(module, *node) && is_unknown(inputs[0])) {
        KeepInFloat(module, node->debug_handle, "its input did not vary in the calibration data");
      } else if (node->op == &ops::kConcat && HasUnlikeParts(*node, activations)) {
        KeepInFloat(module, node->debug_handle, "its parts differ too much in size for one scale");
      }
    }
    if (!quantization.int8_io)
      SpareResults(module, method, Placement(module, method, quantization), activations);
  }
}

}  // namespace tallow::compiler
