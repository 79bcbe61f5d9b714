// Picks the convolutions for Winograd's algorithm, and their tiles.
#include "compiler/passes/fused_layer.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

// The time of a 3x3 convolution at the example's sizes, in multiply-adds. A tile of 0 is the direct
// way.
double Cost(const Node& node, int64_t tile) {
  // What it takes to read one weight from memory, to transform one number, and to start one sum.
  constexpr double kRead = 12;
  constexpr double kTransform = 10;
  constexpr double kStart = 6;
  const Dims& output = node.output()->shape;
  const auto channels = static_cast<double>(node.inputs[0]->shape[3].hint());
  const auto filters = static_cast<double>(output[3].hint());
  const int64_t side = std::max<int64_t>(tile, 1);
  const auto along = [&](int axis) {
    return static_cast<double>(((output[axis] + (side - 1)) / side).hint());
  };
  const double tiles = static_cast<double>(output[0].hint()) * along(1) * along(2);
  if (tile == 0) return std::max(tiles, kRead) * 9 * channels * filters;
  return static_cast<double>(ops::WinogradPoints(tile)) *
         (std::max(tiles, kRead) * (channels + kStart) * filters +
          tiles * kTransform * (channels + filters));
}

Expr ChooseWinograd(Builder& b, const Node& node) {
  // Its weights are larger, so it must win clearly.
  constexpr double kMargin = 0.85;
  if (!Layer::CanFuse(&node) || node.output()->rank() != 4 || !node.inputs[1]->constant) return {};
  const Dims& ints = node.ints;
  const Dims window = {ints[0], ints[1], ints[2], ints[3], ints[6], ints[7], ints[8]};
  if (window != Dims{1, 3, 1, 1, 3, 1, 1}) return {};  // one group, and no stride or dilation
  int64_t best = 0;
  for (const int64_t tile : {2, 4}) {
    if (Cost(node, tile) < kMargin * Cost(node, best)) best = tile;
  }
  if (best == 0) return {};
  Layer layer(node);
  layer.winograd_tile() = best;
  return layer.Emit(b);
}

}  // namespace

Rules WinogradRules() { return {{"choose_winograd", &ops::kConvolution, ChooseWinograd}}; }

}  // namespace tallow::compiler
