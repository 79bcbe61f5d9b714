// Joins a depthwise convolution with its neighbours, where the tensors between them would not fit
// in the cache.
#include "compiler/passes/fused_layer.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

SymInt GroupsOf(const Node& node) { return Decode<ops::ConvolutionAttrs>(node).groups; }

bool IsConvolution(const Node* node) {
  return Layer::CanFuse(node) && node->Has(kIsLayer) && node->Has(kHasWindow) &&
         node->output()->rank() == 4 && node->inputs[1]->constant &&
         Layer(*node).attrs.winograd_tile == 0;
}

bool IsDepthwise(const Node* node) {
  return IsConvolution(node) && node->inputs[1]->shape.back() == 1 && GroupsOf(*node) != 1 &&
         GroupsOf(*node) == node->inputs[1]->shape[0] && Layer(*node).attrs.window[0].dilation == 1;
}

// Each line reads all the weights, so they must stay in the cache too.
bool IsNeighbour(const Node* node) {
  constexpr int64_t kMostWeightBytes = 64 << 10;
  return IsConvolution(node) && GroupsOf(*node) == 1 &&
         node->inputs[1]->bytes().hint() <= kMostWeightBytes;
}

bool IsPointwise(const Node& node) {
  const auto window = Decode<ops::ConvolutionAttrs>(node).window;
  return window[0].IsPointwise() && window[1].IsPointwise();
}

bool IsLarge(const Value* value) {
  constexpr int64_t kImageBytes = 512 << 10;
  return Count(value->shape, 1).hint() >= kImageBytes / 4;
}

// The layer that makes the node's input, for it alone and without a residual.
const Node* Before(const Node& node) {
  const Node* layer = node.inputs[0]->producer;
  return node.inputs[0]->uses == 1 && IsConvolution(layer) && layer->inputs.size() <= kResidual
             ? layer
             : nullptr;
}

// The operands of a stack.
struct Stack {
  Stack(Builder& b, const Node& node) : input(b(node.inputs[0])) {
    b.set_debug_handle(node.debug_handle);
    if (node.op != &ops::kConvolutionStack) {
      Append(b, node);
      return;
    }
    weights = {b(node.inputs[1]), b(node.inputs[2])};
    biases = {b(node.inputs[3]), b(node.inputs[4])};
    attributes = AttributesOf(node);
  }

  Stack& Append(Builder& b, const Node& node) {
    const Layer layer(node);
    b.module().JoinOrigins(b.debug_handle(), node.debug_handle);
    shape = node.output()->shape;
    weights.push_back(b(node.inputs[1]));
    biases.push_back(layer.Bias(b));
    residual = b(layer.residual);
    attributes = Encode(ops::kConvolutionStack,
                        ops::StackedLayer<SymInt>{layer.attrs, shape[1], shape[2]}, attributes);
    return *this;
  }

  Expr Emit(Builder& b) const {
    std::vector<Expr> inputs = {input};
    inputs.insert(inputs.end(), weights.begin(), weights.end());
    inputs.insert(inputs.end(), biases.begin(), biases.end());
    inputs.push_back(residual);
    return b.Emit(ops::kConvolutionStack, inputs, DType::kFloat32, shape, attributes);
  }

  Expr input;
  std::vector<Expr> weights;
  std::vector<Expr> biases;
  Expr residual;
  Attributes attributes;
  Dims shape;
};

bool ShareAPrecision(Builder& b, const Node& first, const Node& second) {
  return KeepsPrecision(b.module(), first) == KeepsPrecision(b.module(), second);
}

// depthwise(convolution(x)) -> stack(x)
Expr JoinExpansion(Builder& b, const Node& node) {
  if (!IsDepthwise(&node) || !IsNeighbour(Before(node)) || !IsLarge(node.inputs[0])) return {};
  if (!ShareAPrecision(b, node, *Before(node))) return {};
  return Stack(b, *Before(node)).Append(b, node).Emit(b);
}

// pointwise(depthwise(x)) -> stack(x), also where the depthwise one ends a stack already
Expr JoinProjection(Builder& b, const Node& node) {
  if (!IsNeighbour(&node) || !IsPointwise(node) || node.inputs[0]->uses > 1) return {};
  const Node* before = node.inputs[0]->producer;
  // The input, two weights and two biases, of which the first layer is the plain one.
  const bool extends = MadeBy(node.inputs[0], ops::kConvolutionStack) != nullptr &&
                       before->inputs.size() == 5 && GroupsOf(*before) == 1;
  if (!extends && !(IsDepthwise(Before(node)) && IsLarge(node.inputs[0]))) return {};
  if (!ShareAPrecision(b, node, *before)) return {};
  return Stack(b, *before).Append(b, node).Emit(b);
}

}  // namespace

Rules StackRules() {
  return {{"join_expansion", nullptr, JoinExpansion}, {"join_projection", nullptr, JoinProjection}};
}

}  // namespace tallow::compiler
