#include "delegates/xnnpack/preprocess/slow_spots.h"

namespace tallow::xnnpack {

bool IsHeavy(const compiler::Node& node) { return node.op->cost != nullptr; }

const char* FindSlowSpot(const compiler::Node& node) {
  // XNNPACK reads all the weights for every few rows, and does not fetch them ahead.
  constexpr int64_t kMostWeightBytes = 128 << 10;
  // Below this, a layer takes too little time for its kernel to matter.
  constexpr int64_t kManyProducts = 1 << 18;
  constexpr int64_t kManyElements = 1 << 12;
  constexpr int64_t kFewestOutputs = 32;
  if (node.op == &ops::kDynamicLinear) return "XNNPACK would round its input more coarsely";
  if (node.inputs[0]->type == DType::kInt8) return "XNNPACK is slower on int8";
  if (node.Has(kMovesElements) && Count(node.output()->shape).hint() >= kManyElements)
    return "XNNPACK is slower at moving elements";
  if (node.Has(kReducesAxes) && Count(node.inputs[0]->shape).hint() >= kManyElements)
    return "XNNPACK is slower at reductions";
  if (!IsHeavy(node)) return nullptr;
  const compiler::Dims& weight = node.inputs[1]->shape;
  const int64_t outputs = std::max<int64_t>(node.output()->shape.back().hint(), 1);
  const bool is_convolution = node.op == &ops::kConvolution;
  const int64_t groups =
      node.Has(kHasWindow) ? ops::Decode<ops::ConvolutionAttrs>(node).groups.hint() : 1;
  if (node.op == &ops::kTransposedConvolution) return "XNNPACK is slow on transposed convolutions";
  if (is_convolution ? weight.back() == 1 && groups == outputs
                     : node.op == &ops::kMatmul && node.inputs[1]->constant) {
    return "XNNPACK would pack these weights again for each executor";
  }
  if (node.op == &ops::kMatmul && node.output()->rank() == 2 &&
      node.output()->shape[0].bounds().min <= 1)
    return "XNNPACK would pack a matrix for one row";
  const int64_t weights = Count(weight, node.op == &ops::kMatmul ? weight.size() - 2 : 0).hint();
  if (weights > kMostWeightBytes / 4) return "XNNPACK is slow on weights that outgrow the cache";
  if (Count(node.output()->shape).hint() / outputs * weights < kManyProducts) return nullptr;
  if (groups > 1) return "XNNPACK is slow on groups";
  if (node.op == &ops::kMatmul && node.inputs[0]->shape.back().hint() < kFewestOutputs)
    return "XNNPACK is slow on shallow products";
  if (outputs < kFewestOutputs) return "XNNPACK is slow on narrow outputs";
  return is_convolution && weight.back().hint() <= 4 ? "XNNPACK is slow on few channels" : nullptr;
}

}  // namespace tallow::xnnpack
