#include "delegates/xnnpack/preprocess/slow_spots.h"

namespace tallow::xnnpack {

bool IsHeavy(const compiler::Node& node) {
  return node.op == &ops::kLinear || node.op == &ops::kMatmul || node.op == &ops::kConvolution ||
         node.op == &ops::kTransposedConvolution;
}

const char* FindSlowSpot(const compiler::Node& node) {
  // XNNPACK reads all the weights for every few rows, and does not fetch them ahead.
  constexpr int64_t kMostWeightBytes = 128 << 10;
  // Below both of these, a layer takes too little time for its kernel to matter.
  constexpr int64_t kManyProducts = 1 << 18;
  constexpr int64_t kFewestOutputs = 32;
  if (!IsHeavy(node) || node.op == &ops::kTransposedConvolution) return nullptr;
  const compiler::Dims& weight = node.inputs[1]->shape;
  const size_t first = node.op == &ops::kMatmul ? weight.size() - 2 : 0;
  const int64_t weights = Count(weight, first).hint();
  if (weights > kMostWeightBytes / 4) return "XNNPACK is slow on weights that outgrow the cache";
  const int64_t outputs = std::max<int64_t>(node.output()->shape.back().hint(), 1);
  if (Count(node.output()->shape).hint() / outputs * weights < kManyProducts) return nullptr;
  if (node.op == &ops::kConvolution && weight.back() == 1 && node.ints[0] == outputs) {
    return "XNNPACK packs depthwise weights again for each executor";
  }
  return outputs < kFewestOutputs ? "XNNPACK is slow on narrow outputs" : nullptr;
}

}  // namespace tallow::xnnpack
