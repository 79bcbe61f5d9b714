#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler::onnx {
namespace {

Sampling SamplingOf(Call& call) {
  constexpr Sampling::Filter kFilters[] = {Sampling::kNearest, Sampling::kLinear, Sampling::kLinear,
                                           Sampling::kCubic};
  Sampling sampling = {kFilters[call.choice("mode", {"nearest", "linear", "bilinear", "cubic"})]};
  if (call.name() == "Upsample" || call.version() < 11) {
    sampling.grid = Sampling::kAsymmetric;
    sampling.rounding = Sampling::kDown;
    return sampling;
  }
  const int grid =
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric",
                   "tf_half_pixel_for_nn", "asymmetric", "align_corners", "tf_crop_and_resize"});
  sampling.grid = static_cast<Sampling::Grid>(std::min<int>(grid, Sampling::kCorners));
  const double outside = call.real("extrapolation_value");
  if (grid > Sampling::kCorners) sampling.crop = {0, 1, outside};
  sampling.rounding = static_cast<Sampling::Rounding>(
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  sampling.cubic_slope = call.real("cubic_coeff_a", -0.75);
  sampling.excludes_outside = call.flag("exclude_outside");
  sampling.antialiases = call.flag("antialias");
  return sampling;
}

// What is done along one axis.
struct Step {
  int axis;
  SymInt size;
  Sampling sampling;
};

SymInt Scaled(Call& call, const SymInt& size, double scale) {
  if (!(scale > 0 && scale < INT32_MAX)) Unsupported("one of its scales is not a positive number");
  const Expr product = call.builder().Integer(size, DType::kFloat32) * scale;
  return call.known().Read(Cast(product, DType::kInt64), {0, kUnbounded})[0];
}

void KeepAspectRatio(Expr x, bool is_inside, List<Step>& steps) {
  std::vector<double> ratios;
  const auto real = [](const SymInt& size) { return static_cast<double>(FixedValue(size)); };
  for (const Step& step : steps)
    ratios.push_back(real(step.size) / std::max(real(x.size(step.axis)), 1.0));
  std::sort(ratios.begin(), ratios.end());
  for (Step& step : steps) {
    const double scale = is_inside ? ratios.front() : ratios.back();
    step.sampling.scale = scale;
    step.size = std::llround(scale * real(x.size(step.axis)));
  }
}

List<Step> StepsOf(Call& call, Expr x) {
  const bool is_old = call.name() == "Upsample" || call.version() < 11;
  const auto is_given = [&](size_t index) {
    return call.has(index) && Count(call.input(index).shape()) != 0;
  };
  List<int> axes = call.axes(4, x.rank());
  for (int axis = 0; !call.has("axes") && axis < x.rank(); ++axis) axes.push_back(axis);
  List<Step> steps;
  for (const int axis : axes) steps.push_back({axis, 0, SamplingOf(call)});
  call.item(1);
  call.item(2);
  const int policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (is_given(3)) {
    const Dims sizes = call.sizes(3, {0, kUnbounded});
    for (size_t i = 0; i < steps.size(); ++i) steps[i].size = sizes[i];
    if (policy != 0) KeepAspectRatio(x, policy == 1, steps);
  } else if (call.has("scales") || call.known().Reals(call.input(is_old ? 1 : 2))) {
    const List<double> scales =
        call.has("scales") ? call.find("scales")->reals : call.numbers(is_old ? 1 : 2);
    for (size_t i = 0; i < steps.size(); ++i) {
      steps[i].size = Scaled(call, x.size(steps[i].axis), scales[i]);
      steps[i].sampling.scale = scales[i];
      // In those opsets, it shrinks by taking the next element.
      if (is_old && scales[i] < 1) steps[i].sampling.rounding = Sampling::kUp;
    }
  } else {
    // Exporters compute such scales as a wanted size over the present one.
    const Expr scales = call.input(is_old ? 1 : 2);
    for (size_t i = 0; i < steps.size(); ++i) {
      const Expr scale = Select(scales, 0, static_cast<int64_t>(i));
      const SymInt& input = x.size(steps[i].axis);
      const Expr exact = scale * input;
      const std::optional<Dims> whole = call.known().Sizes(scale);
      steps[i].size = whole ? (*whole)[0] * input
                            : call.known().Read(Cast(exact, DType::kInt64), {0, kUnbounded})[0];
      if (!whole) steps[i].sampling.varying_scale = scale;
    }
  }
  for (size_t i = 0; i < steps.size() && steps[i].sampling.crop && is_given(1); ++i) {
    const List<double> region = call.numbers(1);
    steps[i].sampling.crop = {region[i], region[steps.size() + i],
                              call.real("extrapolation_value")};
  }
  return steps;
}

Results LowerResize(Call& call) {
  Expr x = call.input();
  List<Step> steps = StepsOf(call, x);
  const auto gathers = [&](const Step& step) {
    return step.size != x.size(step.axis) &&
           !HasResizeKernel(x.size(step.axis), step.size, step.sampling);
  };
  // Then it gathers whole pixels, and stays in the layout of the convolutions around it.
  const bool moves_channels =
      x.rank() > 2 && x.size(1).hint() >= 8 && std::any_of(steps.begin(), steps.end(), gathers);
  if (moves_channels) x = MoveAxis(x, 1, x.rank() - 1);
  // The last axis costs most for each element, so it goes when there are fewest.
  const auto grows = [&](const Step& step) {
    return step.size.hint() > call.input().size(step.axis).hint();
  };
  if (std::any_of(steps.begin(), steps.end(), grows)) std::reverse(steps.begin(), steps.end());
  for (const auto& [axis, size, sampling] : steps) {
    const int place = !moves_channels || axis == 0 ? axis : axis == 1 ? x.rank() - 1 : axis - 1;
    x = Resample(x, place, size, sampling);
  }
  return Cast(moves_channels ? MoveAxis(x, x.rank() - 1, 1) : x, call.input().type());
}

Results LowerGridSample(Call& call) {
  constexpr int kModes[] = {ops::kBilinear, ops::kBilinear, ops::kNearest, ops::kBicubic,
                            ops::kBicubic};
  const int mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const int border = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const Expr x = call.input();
  return GridSample(x, call.input(1, x.type()), {kModes[mode], border, call.flag("align_corners")});
}

Results LowerAffineGrid(Call& call) {
  const Dims sizes = call.sizes(1, {0, kUnbounded});
  return AffineGrid(call.input(), {sizes.position(2), sizes.end()}, call.flag("align_corners"));
}

Results LowerRoiAlign(Call& call) {
  const Expr x = call.input();
  call.choice("mode", {"avg"});
  ops::RegionAttrs attrs;
  attrs.samples =
      static_cast<int>(std::clamp<int64_t>(call.integer("sampling_ratio"), 0, INT32_MAX));
  attrs.is_aligned = call.text("coordinate_transformation_mode",
                               call.version() < 16 ? "" : "half_pixel") == "half_pixel";
  attrs.scale = call.real("spatial_scale", 1);
  return PoolRegions(x, Concat({Unsqueeze(call.input(2, x.type()), 1), call.input(1)}, 1),
                     call.integer("output_height", 1), call.integer("output_width", 1), attrs);
}

Results LowerRoiPool(Call& call) {
  const Dims sizes = call.integers("pooled_shape");
  return PoolRegions(call.input(), call.input(1), sizes[0], sizes[1],
                     {ops::RegionAttrs::kNoSamples, false, false, call.real("spatial_scale", 1)});
}

}  // namespace

Lowerings ResamplingLowerings() {
  return {
      {"Resize Upsample", LowerResize}, {"GridSample com.microsoft.GridSample", LowerGridSample},
      {"AffineGrid", LowerAffineGrid},  {"RoiAlign", LowerRoiAlign},
      {"MaxRoiPool", LowerRoiPool},
  };
}

}  // namespace tallow::compiler::onnx
