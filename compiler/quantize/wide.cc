#include "compiler/quantize/wide.h"

#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/quantize/hazards.h"
#include "compiler/quantize/integer_rules.h"
#include "kernels/bare/cells.h"
#include "kernels/portable/recurrent.h"

namespace tallow::compiler {
namespace {

using tallow_bare::kGateBits;
using tallow_bare::kHiddenBits;

// Other inputs will reach further than the few examples did, and there are bits to spare.
constexpr double kHeadroom = 2;

// The largest level at which no sum of products passes half of an int32.
int MostLevel(const Value& weight) {
  const ByteWeights bytes = ByteWeights::Rounded(weight);
  const auto* level = reinterpret_cast<const int8_t*>(bytes.weights.bytes.data());
  int64_t most = 1;
  for (size_t row = 0; row < bytes.scales.size(); ++row) {
    int64_t sum = 0;
    for (int64_t k = Count(weight.shape, 1).constant(); k > 0; --k) sum += std::abs(*level++);
    most = std::max(most, sum);
  }
  return static_cast<int>(std::min<int64_t>((1 << 30) / most, INT16_MAX));
}

float ReachOf(const Value* value, const Activations& activations) {
  if (value->constant) {
    float reach = 0;
    for (const float x : ElementsOf<float>(*value)) reach = std::max(reach, std::fabs(x));
    return reach;
  }
  const auto found = activations.find(value);
  return found != activations.end() ? found->second.reach : INFINITY;
}

bool Varies(const Value* value, const Activations& activations) {
  const auto found = activations.find(value);
  return found != activations.end() && !found->second.is_flat && found->second.reach > 0;
}

bool IsInt8Already(const Value* value) {
  while (value->producer != nullptr && OnlyMoves(*value->producer))
    value = value->producer->inputs[0];
  return MadeBy(value, ops::kDequantize) != nullptr;
}

bool HasIntegerCells(const Node& node, const Activations& activations) {
  // The cell state has 13 bits before the point.
  constexpr float kMostCell = 1000;
  if ((node.op != &ops::kLstm && node.op != &ops::kGru) || node.inputs.size() > ops::kProjection ||
      !IsFiniteConstant(*node.inputs[ops::kWeight]) || !IsFiniteConstant(*node.inputs[ops::kBias]))
    return false;
  return Varies(node.inputs[ops::kGates], activations) &&
         ReachOf(node.inputs[ops::kGates], activations) < kMostCell &&
         ReachOf(node.inputs[ops::kBias], activations) < kMostCell &&
         ReachOf(node.inputs[ops::kWeight], activations) < kMostCell &&
         ReachOf(node.inputs[ops::kHidden], activations) <= 1 &&
         (node.op == &ops::kGru || ReachOf(node.inputs[ops::kCell], activations) < kMostCell) &&
         MostLevel(*node.inputs[ops::kWeight]) > INT16_MAX / 2;
}

// For the cells, whose shifts end at 62.
ops::RescaleAttrs BoundedRescale(double factor) {
  const ops::RescaleAttrs attrs = RescaleBy(factor);
  return attrs.shift <= 62 ? attrs : ops::RescaleAttrs{0, {}, 0, 62};
}

Expr LogisticTable(Builder& b) {
  std::vector<uint16_t> table;
  for (int i = 0; i < tallow_bare::kLogisticEntries; ++i)
    table.push_back(
        static_cast<uint16_t>(std::lround((1 << kHiddenBits) / (1 + std::exp(-i / 16.0)))));
  return b.Constant(DType::kInt16, {tallow_bare::kLogisticEntries}, DataOf(table));
}

void ReplaceRecurrence(Builder& b, const Node& node, const Activations& activations) {
  const double hidden_step = std::ldexp(1, -kHiddenBits);
  const double cell_step = std::ldexp(1, -kGateBits);
  const Value& weight = *node.inputs[ops::kWeight];
  const ByteWeights bytes = ByteWeights::Rounded(weight);
  const size_t gates = bytes.scales.size();
  std::vector<int32_t> parameters(3 * gates);
  for (size_t i = 0; i < gates; ++i) {
    const ops::RescaleAttrs own = BoundedRescale(bytes.scales[i] * hidden_step / cell_step);
    parameters[i] = static_cast<int32_t>(
        std::lround(ElementsOf<float>(*node.inputs[ops::kBias])[i] / cell_step));
    parameters[gates + i] = own.multiplier;
    parameters[2 * gates + i] = own.shift;
  }
  const double step = kHeadroom * ReachOf(node.inputs[ops::kGates], activations) / INT16_MAX;
  std::vector<Expr> inputs = {
      RoundTo(b(node.inputs[ops::kGates]), DType::kInt16, step, INT16_MAX),
      b.Constant(DType::kInt8, weight.shape, bytes.weights),
      b.Constant(DType::kInt32, {3, weight.shape[0]}, DataOf(parameters)),
      RoundTo(b(node.inputs[ops::kHidden]), DType::kInt16, hidden_step, INT16_MAX)};
  std::vector<TensorType> types = {{DType::kInt16, node.outputs[0]->shape},
                                   {DType::kInt16, node.outputs[1]->shape}};
  const bool is_lstm = node.op == &ops::kLstm;
  if (is_lstm) {
    inputs.push_back(
        RoundTo(b(node.inputs[ops::kCell]), DType::kInt32, cell_step, tallow_bare::kMostGate));
    types.push_back({DType::kInt32, node.outputs[2]->shape});
  }
  inputs.push_back(LogisticTable(b));
  const Operator& op = is_lstm ? ops::kQuantizedLstm : ops::kQuantizedGru;
  const ops::RescaleAttrs outer = BoundedRescale(step / cell_step);
  const List<Expr> results = b.EmitAll(
      op, inputs, types,
      Encode(op, ops::QuantizedRecurrentAttrs{Decode<ops::RecurrentAttrs>(node).runs_backwards,
                                              outer.multiplier, outer.shift}));
  for (size_t i = 0; i < node.outputs.size(); ++i)
    DefineAsFloats(node.outputs[i], results[i], {i < 2 ? hidden_step : cell_step, 0});
}

}  // namespace

std::set<uint32_t> FindWideLayers(const Module& module, const Activations& activations) {
  // With fewer levels than this, it would gain little over int8.
  constexpr int kFewestLevels = 1024;
  std::set<uint32_t> handles;
  for (const Method& method : module.methods) {
    for (const Node* node : method.graph.nodes) {
      if (IsQuantizableLayer(module, *node) && Varies(node->inputs[0], activations) &&
          MostLevel(*node->inputs[1]) >= kFewestLevels)
        handles.insert(node->debug_handle);
    }
  }
  handles.erase(0);
  return handles;
}

void ChooseWideNodes(Module& module, const Quantization& quantization,
                     const Activations& activations) {
  std::set<uint32_t> handles;
  if (quantization.is_wide) handles = FindWideLayers(module, activations);
  for (const Method& method : module.methods) {
    for (const Node* node : method.graph.nodes) {
      if ((quantization.is_wide || quantization.is_for_firmware) && node->debug_handle != 0 &&
          !KeepsPrecision(module, *node) && HasIntegerCells(*node, activations))
        handles.insert(node->debug_handle);
    }
  }
  for (const uint32_t handle : handles)
    module.origins[handle].is_wide = module.origins[handle].keeps_precision = true;
  if (!quantization.is_wide) return;
  ForEachNode(module, [&](const Node& node) {
    if (IsQuantizableLayer(module, node))
      KeepInFloat(module, node.debug_handle, "16 bits are too few for its range or its depth");
  });
}

void RoundWideNodes(Module& module, Method& method, const Activations& activations) {
  Builder b(module, method.graph.nodes);
  for (Node* node : std::exchange(method.graph.nodes, {})) {
    const bool is_wide = module.origins[node->debug_handle].is_wide;
    b.set_debug_handle(node->debug_handle);
    if (is_wide && HasIntegerCells(*node, activations)) {
      ReplaceRecurrence(b, *node, activations);
      continue;
    }
    if (is_wide && HasIntegerForm(*node) && Varies(node->inputs[0], activations) &&
        !IsInt8Already(node->inputs[0])) {
      Value*& input = node->inputs[0];
      const int limit = MostLevel(*node->inputs[1]);
      const double step = kHeadroom * ReachOf(input, activations) / limit;
      const Expr levels = RoundTo(b(input), DType::kInt16, step, limit);
      input = module.NewValue(DType::kFloat32, input->shape);
      DefineAsFloats(input, levels, {step, 0});
    }
    method.graph.nodes.push_back(node);
  }
}

}  // namespace tallow::compiler
