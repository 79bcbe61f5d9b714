// Lays out the weights of float layers as kernels/bare reads them.
#include "compiler/ir/failure.h"
#include "kernels/bare/float_layers.h"
#include "kernels/portable/arithmetic.h"
#include "tools/bundle/direct/geometry.h"

namespace tallow::bundle {
namespace {

using compiler::Text;
namespace bare = tallow_bare;

static_assert(bare::kMostProductsInARow == ops::kMostProductsInARow);

// Narrows the block to the channels where some weight is not 0. Of a mel filter bank, that is few.
void SkipZeros(const float* weights, int depth, bare::FloatBlock& block) {
  int first = depth - 1;
  int last = 0;
  for (int i = 0; i < block.filters * depth; ++i) {
    if (weights[i] == 0) continue;
    first = std::min(first, i % depth);
    last = std::max(last, i % depth);
  }
  block.first_channel += first;
  block.channels = std::max(last - first + 1, 1);
}

std::vector<uint8_t> InBlocks(const Call& call, int groups, bool is_depthwise, bool skips_zeros) {
  const Operand& weight = call.input(1);
  const auto count = static_cast<int>(weight.shape[0]);
  const auto depth = static_cast<int>(weight.shape.back());
  const auto taps = static_cast<int>(weight.count() / count / depth);
  const int group_filters = is_depthwise ? count : count / groups;
  std::vector<uint8_t> packed;
  const auto append = [&](const auto& object) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&object);
    packed.insert(packed.end(), bytes, bytes + sizeof(object));
  };
  for (int f = 0; f < count;) {
    const int first = is_depthwise ? f : f / group_filters * depth;
    bare::FloatBlock block = {
        first, depth, std::min(bare::kFloatFilters, group_filters - f % group_filters), {}};
    const float* weights = weight.as<float>() + int64_t{f} * taps * depth;
    if (skips_zeros && taps == 1 && !is_depthwise) SkipZeros(weights, depth, block);
    if (call.inputs.size() > 2)
      std::copy_n(call.input(2).as<float>() + f, block.filters, block.biases);
    append(block);
    for (int k = 0; k < taps * block.channels; ++k) {
      float lanes[bare::kFloatFilters] = {};
      for (int i = 0; i < block.filters; ++i)
        lanes[i] = weights[i * taps * depth + block.first_channel - first + k];
      append(lanes);
    }
    f += block.filters;
  }
  return packed;
}

}  // namespace

bool LowerFloatLayer(Lowering& lowering, const Call& given) {
  const auto is_one_of = [&](auto*... all) { return ((given.op == all) || ...); };
  if (!is_one_of(&ops::kConvolution, &ops::kFusedConvolution, &ops::kLinear, &ops::kFusedLinear) ||
      given.input(1).type != DType::kFloat32 || !given.input(1).is_constant() ||
      (given.inputs.size() > 2 && !given.input(2).is_constant()))
    return false;
  const std::optional<Geometry> geometry = Geometry::Of(lowering, given);
  if (!geometry) return false;
  const auto attrs = ops::Decode<ops::LayerAttrs>(given);
  const int64_t count = given.input(1).shape[0];
  const int64_t depth = given.input(1).shape.back();
  const bool is_depthwise = attrs.groups > 1 && depth == 1 && count == attrs.groups;
  Call call = given;
  if ((is_depthwise ? count : count / attrs.groups) % bare::kFloatFilters != 0) {
    if (is_depthwise) call.inputs[0] = lowering.WithOverrun(call, call.input(0));
    if (call.inputs.size() > kResidual)
      call.inputs[kResidual] = lowering.WithOverrun(call, call.input(kResidual));
  }
  Layer& layer = geometry->Begin(lowering, call);
  const char* tap = is_depthwise                        ? "DepthwiseTap"
                    : depth < bare::kDotLanes           ? "ShortTap"
                    : depth > bare::kMostProductsInARow ? "HalvedTap"
                                                        : "LongTap";
  const std::string kernel = lowering.Use("float_layers", Text("ConvolveFloats<", tap, ">"),
                                          depth < bare::kDotLanes ? 1200 : 1800);
  const std::vector<uint8_t> blocks =
      InBlocks(call, static_cast<int>(attrs.groups), is_depthwise,
               lowering.list.storages[call.output().storage].is_inexact);
  layer.code = Text("static const FloatLayer layer = {", geometry->Initializer(), ",\n    ",
                    lowering.Constant("FloatBlock", blocks), ", ", count, ", ",
                    Literal(attrs.epilogue.bounds.min), ", ", Literal(attrs.epilogue.bounds.max),
                    "};\n", geometry->ForEachImage(call, kernel + "(layer, images, "));
  return true;
}

}  // namespace tallow::bundle
