#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

ops::Interpolation ModeOf(const AtenCall& call) {
  if (call.name_has("nearest")) return call.name_has("exact") ? ops::kNearestExact : ops::kNearest;
  if (call.name_has("cubic"))
    return call.name_has("_aa") ? ops::kBicubicAntialiased : ops::kBicubic;
  return call.name_has("_aa") ? ops::kBilinearAntialiased : ops::kBilinear;
}

// The scale that the user gave for an axis, counted from the last.
std::optional<double> GivenScale(AtenCall& call, int from_last) {
  if (const Argument* factors = call.find("scale_factors"); factors != nullptr) {
    const Argument& factor = factors->items.at(factors->items.size() - 1 - from_last);
    if (factor.kind == Argument::kSymbolic) Unsupported("its scale factor is not fixed");
    return factor.real;
  }
  constexpr const char* kNames[] = {"scales_w", "scales_h", "scales_d"};
  const double scale = call.real(kNames[from_last], call.real("scales"));
  return scale > 0 ? std::optional(scale) : std::nullopt;
}

// Whether PyTorch finds the nearest elements with its general kernel.
SymInt UsesGeneralKernel(AtenCall& call) {
  const Dims shape = call.shape();
  if (shape.size() == 3) return 1;
  Symbols& symbols = call.scope().symbols;
  const TensorMeta& input = call.scope().Meta(call.get(call.argument_name(0)));
  const Dims sizes = symbols.Shape(input.sizes);
  const Dims strides = symbols.Shape(input.strides);
  bool is_channels_last = true;
  SymInt expected = 1;
  for (size_t i = sizes.size(); i > 0; --i) {
    const size_t axis = i == sizes.size() ? 1 : i == 1 ? 0 : i;
    is_channels_last &= sizes[axis].hint() == 1 || strides[axis].hint() == expected.hint();
    expected = expected * sizes[axis];
  }
  const SymInt is_large = shape.size() == 4 ? IsLess(128, shape[2] + shape[3]) : 1;
  return is_channels_last ? Min(is_large, IsLess(shape[1], 4)) : is_large;
}

Results LowerUpsample(AtenCall& call) {
  call.ignore({"output_size"});
  const ops::Interpolation mode = ModeOf(call);
  const bool mixes_bytes = !IsFloat(call.type()) && !call.name_has("nearest");
  if (mixes_bytes && (call.type() != DType::kUInt8 || !call.name_has("2d")))
    Unsupported("it interpolates integers that are no image of bytes");
  Expr x = call.self();
  const Dims shape = call.shape();
  ops::ResizeAttrs<SymInt> attrs = {0, mode, call.flag("align_corners")};
  if (call.name_has("nearest")) attrs.is_general = UsesGeneralKernel(call);
  List<int> axes;
  for (int axis = x.rank() - 1; axis >= 2; --axis) axes.push_back(axis);
  // The last axis costs most for each element, so it goes when there are fewest. Bytes are rounded
  // after each axis, so they keep PyTorch's order.
  if (!mixes_bytes && Count(shape).hint() < Count(x.shape()).hint())
    std::reverse(axes.begin(), axes.end());
  for (const int axis : axes) {
    attrs.axis = axis;
    attrs.scale_factor = GivenScale(call, std::min(x.rank() - 1 - axis, 2));
    if (!mixes_bytes) {
      x = Resize(x, shape.at(axis), attrs);
    } else if (shape.at(axis) != x.size(axis)) {
      x = ResizeBytes(x, shape.at(axis), attrs);
    }
  }
  return x;
}

Results LowerGridSample(AtenCall& call) {
  const Expr x = call.promoted("input");
  const auto choice = [&](const char* name) { return static_cast<int>(call.integer(name)); };
  return GridSample(
      x, call.promoted("grid"),
      {choice("interpolation_mode"), choice("padding_mode"), call.flag("align_corners")});
}

Results LowerAffineGrid(AtenCall& call) {
  call.ignore({"size"});
  const Expr theta = call.promoted("theta");
  const Dims shape = call.shape();
  return AffineGrid(theta, {shape.position(1), shape.position(shape.size() - 1)},
                    call.flag("align_corners"));
}

}  // namespace

Lowerings ResamplingLowerings() {
  return {
      {"upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d "
       "_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d "
       "upsample_trilinear3d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
       LowerUpsample},
      {"grid_sampler grid_sampler_2d grid_sampler_3d", LowerGridSample},
      {"affine_grid_generator", LowerAffineGrid},
  };
}

}  // namespace tallow::compiler
