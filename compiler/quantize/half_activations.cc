// Where a CPU multiplies in 16 bits, a layer rounds its input to that type. So a tensor that only
// such layers read can be stored in it, and no result changes.
#include <unordered_map>

#include "compiler/passes/fused_layer.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {
namespace {

// Whether the kernels multiply it as a matrix of halves.
bool MultipliesHalves(const Node& node, HalfProducts products) {
  if (!node.Has(kIsLayer) || !Layer::CanFuse(&node) || !IsHalf(node.inputs[1]->type)) return false;
  if (!node.Has(kHasWindow)) return true;
  const auto attrs = Decode<ops::LayerAttrs>(node);
  return attrs.groups == 1 && Count(node.inputs[1]->shape, 1).hint() > ops::kMostDirectProducts &&
         (attrs.winograd_tile == 0 || products == HalfProducts::kAheadOfWinograd);
}

void MakeHalfLayer(Module& module, Node& node) {
  const auto attrs = Decode<ops::LayerAttrs>(node);
  node.op = node.Has(kHasWindow) ? &ops::kHalfConvolution : &ops::kHalfLinear;
  const Attributes encoded = Encode(*node.op, attrs);
  node.ints = encoded.ints;
  node.floats = encoded.floats;
  if (node.inputs.size() > 2) return;
  const SymInt filters = node.inputs[1]->shape[0];
  node.inputs.push_back(module.NewValue(DType::kFloat32, {filters}));
  node.inputs.back()->constant = DataOf(std::vector<float>(filters.hint()));
}

void HalveActivations(Module& module, Graph& graph, HalfProducts products) {
  // The type to which all of a value's readers round it, or float32.
  std::unordered_map<const Value*, DType> read_as;
  const auto read = [&](const Value* value, DType type) {
    DType& known = read_as.try_emplace(value, type).first->second;
    if (known != type) known = DType::kFloat32;
  };
  for (const Value* output : graph.outputs) read(output, DType::kFloat32);
  std::vector<Node*> layers;
  for (Node* node : graph.nodes) {
    const bool rounds = MultipliesHalves(*node, products) && node->inputs[1]->constant;
    if (rounds) layers.push_back(node);
    for (size_t i = 0; i < node->inputs.size(); ++i)
      read(node->inputs[i], rounds && i == 0 ? node->inputs[1]->type : DType::kFloat32);
  }
  for (Node* layer : layers) {
    const DType half = layer->inputs[1]->type;
    if (layer->inputs.size() <= kResidual && read_as[layer->output()] == half)
      layer->output()->type = half;
    // Only these operators multiply in float16.
    if (half == DType::kFloat16 || layer->inputs[0]->type == half || layer->output()->type == half)
      MakeHalfLayer(module, *layer);
  }
}

}  // namespace

void HalveActivations(Module& module, HalfProducts products) {
  for (Method& method : module.methods) {
    ForEachGraph(method.graph, [&](Graph& graph) { HalveActivations(module, graph, products); });
  }
}

}  // namespace tallow::compiler
