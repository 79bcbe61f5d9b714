// Picks the convolutions for Winograd's algorithm, and their tiles.
#include "compiler/passes/fused_layer.h"
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/sensitivity.h"
#include "kernels/portable/quantization.h"

namespace tallow::compiler {
namespace {

// The time of a 3x3 convolution at the example's sizes, in multiply-adds. A tile of 0 is the direct
// way.
double Cost(const Node& node, int64_t tile) {
  // What it takes to read one weight from memory, to transform one number and one weight, to start
  // one sum, and to start one matrix product.
  constexpr double kRead = 12;
  constexpr double kTransform = 10;
  constexpr double kTransformWeight = 3;
  constexpr double kStart = 6;
  constexpr double kCall = 1000;
  const Dims& output = node.output()->shape;
  const auto channels = static_cast<double>(node.inputs[0]->shape[3].hint());
  const auto depth = static_cast<double>(node.inputs[1]->shape[3].hint());
  const auto filters = static_cast<double>(output[3].hint());
  const int64_t side = std::max<int64_t>(tile, 1);
  const auto window = Decode<ops::ConvolutionAttrs>(node).window;
  const auto along = [&](int axis) {
    const int64_t dilation = window[axis - 1].dilation.hint();
    const int64_t size = output[axis].hint();
    const int64_t whole = size / (side * dilation) * dilation;
    return static_cast<double>(whole + std::min(size % (side * dilation), dilation));
  };
  const double tiles = static_cast<double>(output[0].hint()) * along(1) * along(2);
  const double reading = kRead * 9 * depth * filters;
  // Narrow groups leave the direct way short of the CPU's peak.
  if (tile == 0)
    return std::max(reading, tiles * 9 * (depth + (depth < channels ? kStart : 0)) * filters);
  // Each panel of filters takes a call for each point.
  const double calls = kCall * filters / std::min(filters * depth / channels, 16.0);
  return std::max(reading, static_cast<double>(ops::WinogradPoints(tile)) *
                               ((tiles + kTransformWeight) * (depth + kStart) * filters + calls +
                                tiles * kTransform * (channels + filters)));
}

// The best tile up to a limit, or 0.
int ChooseTile(const Node& node, int64_t largest) {
  // It is less exact, so it must win clearly.
  constexpr double kMargin = 0.85;
  if (node.output()->rank() != 4 || !node.inputs[1]->constant) return 0;
  const auto [groups, window] = Decode<ops::ConvolutionAttrs>(node);
  for (const auto& axis : window) {
    if (axis.kernel != 3 || axis.stride != 1 || !axis.dilation.is_constant()) return 0;
  }
  // The int8 kernel has neither groups nor dilation.
  if (node.Has(kIsQuantizedLayer) &&
      (groups != 1 || !window[0].IsDense(3) || !window[1].IsDense(3)))
    return 0;
  if (groups != 1 &&
      std::min(node.inputs[1]->shape[3].hint(), (node.inputs[1]->shape[0] / groups).hint()) < 16)
    return 0;
  int best = 0;
  for (int tile = 2; tile <= largest; tile += 2) {
    if (Cost(node, tile) < kMargin * Cost(node, best)) best = tile;
  }
  return best;
}

Expr ChooseWinograd(Builder& b, const Node& node, const ValueSet& insensitive) {
  const int tile = Layer::CanFuse(&node) ? ChooseTile(node, 4) : 0;
  if (tile == 0 || insensitive.count(node.output()) == 0 || HasHandMadeWeights(node) ||
      !IsFiniteConstant(*node.inputs[1]))
    return {};
  Layer layer(node);
  layer.attrs.winograd_tile = tile;
  return layer.Emit(b);
}

// The largest tile on which the sums cannot overflow, whatever the input is. Its transforms scale
// them by 64 or by 4, apart from an odd factor that does no harm.
int64_t LargestExactTile(const Value& weight) {
  const Bytes bytes = weight.constant.value_or(Data()).bytes;
  const auto depth = static_cast<size_t>(Count(weight.shape, 1).hint());
  int64_t most = 0;
  for (size_t first = 0; first < bytes.size(); first += depth) {
    int64_t sum = 0;
    for (size_t i = first; i < first + depth; ++i)
      sum += int64_t{-INT8_MIN} * std::abs(static_cast<int8_t>(bytes[i]));
    most = std::max(most, sum);
  }
  return most <= INT32_MAX / 64 ? 4 : most <= INT32_MAX / 4 ? 2 : 0;
}

Expr ChooseIntegerWinograd(Builder& b, const Node& node) {
  auto attrs = Decode<ops::QuantizedLayerAttrs>(node);
  int& tile = attrs.winograd_tile;
  if (tile != 0 || ChooseTile(node, 4) == 0) return {};
  tile = ChooseTile(node, LargestExactTile(*node.inputs[1]));
  return tile == 0 ? Expr() : Rebuild(b, node, InputsOf(b, node), node.output()->shape, attrs);
}

}  // namespace

Rules WinogradRules(const Module& module) {
  // Only those that are there now, as nothing is known of a value that a rule makes.
  ValueSet insensitive;
  for (const Method& method : module.methods) {
    ValueSet sensitive;
    FindSensitiveValues(method.graph, method.output_names.size(), sensitive);
    ForEachGraph(method.graph, [&](const Graph& graph) {
      for (const Node* node : graph.nodes) {
        if (node->op == &ops::kConvolution && sensitive.count(node->output()) == 0)
          insensitive.insert(node->output());
      }
    });
  }
  const auto choose = [insensitive](Builder& b, const Node& node) {
    return ChooseWinograd(b, node, insensitive);
  };
  return {{"choose_winograd", &ops::kConvolution, choose},
          {"choose_winograd", &ops::kQuantizedConvolution, ChooseIntegerWinograd}};
}

}  // namespace tallow::compiler
