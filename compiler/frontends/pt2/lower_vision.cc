// torchvision's operators.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Results LowerSuppression(AtenCall& call) {
  constexpr int kFewBoxes = 1000;
  Expr boxes = call.self();
  Expr groups = call.tensor("groups");
  if (groups) {
    // Where they are few, torchvision moves each group's boxes apart. That rounds them, which can
    // decide a close case.
    const Expr are_few = call.builder().Integer(boxes.size(0)) <= kFewBoxes;
    const Expr largest =
        Reduce(ops::kMax, WithLength(Flatten(boxes), 0, Max(Count(boxes.shape()), 1)), {0});
    boxes = Where(are_few, boxes + Unsqueeze(Cast(groups, boxes.type()) * (largest + 1), 1), boxes);
    groups = Where(are_few, Like(groups, 0), groups);
  }
  const Expr kept = SuppressBoxes(boxes, call.tensor("scores"), call.real("iou_threshold"), groups);
  if (!groups) call.scope().symbols.assumed_plural.push_back(kept.size(0));
  return kept;
}

Results LowerRegions(AtenCall& call) {
  ops::RegionAttrs attrs;
  attrs.is_position_sensitive = call.name_has("ps_");
  attrs.is_aligned = call.flag("aligned", attrs.is_position_sensitive);
  attrs.samples =
      call.name_has("pool")
          ? ops::RegionAttrs::kNoSamples
          : static_cast<int>(std::clamp<int64_t>(call.integer("sampling_ratio"), 0, INT32_MAX));
  attrs.scale = call.real("spatial_scale");
  const Expr x = call.promoted("input");
  return PoolRegions(x, call.promoted("rois"), call.size("pooled_height"),
                     call.size("pooled_width"), attrs);
}

// Samples [images, height, width, channels] at points [images, count], with zeros around it. Unlike
// a grid sample it takes whole pixels, which scaling to [-1, 1] would round.
Expr Sampled(Expr images, Expr rows, Expr columns, Expr weights) {
  const SymInt height = images.size(1);
  const SymInt width = images.size(2);
  const Expr padded = Pad(images, {0, 0, 1, 2, 1, 2, 0, 0}, Like(images, 0));
  const auto split = [](Expr at, const SymInt& size) {
    const Expr within = Where((at > -1) & (at < size), at, Like(at, -1));
    const Expr whole = Apply(ops::kFloor, within);
    return std::pair{Cast(whole, DType::kInt64) + 1, within - whole};
  };
  const auto [top, down] = split(rows, height);
  const auto [left, across] = split(columns, width);
  const Expr image = Unsqueeze(images.builder().Iota(images.size(0)), 1);
  const Expr corner = (image * (height + 3) + top) * (width + 3) + left;
  const Expr pixels = Reshape(padded, {Count(padded.shape(), 0, 3), images.size(3)});
  Expr sum;
  for (int i = 0; i < 4; ++i) {
    const Expr vertical = i < 2 ? 1 - down : down;
    Expr share = vertical * (i % 2 == 0 ? 1 - across : across);
    if (weights) share = share * weights;
    const Expr term =
        Index(pixels, {corner + ((width + 3) * (i / 2) + i % 2)}, 0) * Unsqueeze(share, 2);
    sum = sum ? sum + term : term;
  }
  return sum;
}

// Gathers each window's samples, which a pointwise convolution then weighs.
Results LowerDeformableConvolution(AtenCall& call) {
  Builder& builder = call.builder();
  const Expr x = call.promoted("input");
  const Expr weight = call.promoted("weight");
  const Dims shape = call.shape();
  const SymInt groups = call.size("groups");
  const SymInt parts = call.size("offset_groups");
  const SymInt images = x.size(0) * parts;
  const SymInt taps = weight.size(2) * weight.size(3);
  const SymInt pixels = shape.at(2) * shape.at(3);
  // Points are ordered [pixel, tap].
  const auto points = [&](Expr by_tap) {
    return Reshape(Transpose(Reshape(by_tap, {images, taps, pixels}), 1, 2),
                   {images, pixels * taps});
  };
  const Expr offsets = Reshape(call.promoted("offset"), {images, taps, 2, pixels});
  const auto places = [&](int axis, const std::string& suffix) {
    const Expr window = AlongAxis(
        builder.Iota(shape[2 + axis]) * call.size("stride" + suffix) - call.size("pad" + suffix),
        axis, 4);
    const Expr tap = AlongAxis(builder.Iota(weight.size(2 + axis)) * call.size("dilation" + suffix),
                               2 + axis, 4);
    const Expr plain = Expand(window + tap, {shape[2], shape[3], weight.size(2), weight.size(3)});
    return Cast(Flatten(plain), x.type()) + points(Select(offsets, 2, axis));
  };
  call.ignore({"mask"});
  const Expr mask = call.flag("use_mask") ? points(call.promoted("mask")) : Expr();
  const Expr planes = ToChannelsLast(Reshape(x, {images, x.size(1) / parts, x.size(2), x.size(3)}));
  const Expr rows = places(0, "_h");
  const Expr samples = Sampled(planes, rows, places(1, "_w"), mask);
  const Expr by_pixel =
      Permute(Reshape(samples, {x.size(0), parts, pixels * taps, planes.size(3)}), {0, 2, 1, 3});
  const Expr by_group =
      Transpose(Reshape(by_pixel, {x.size(0) * pixels, taps, groups, weight.size(1)}), 1, 2);
  const Expr filters =
      Reshape(ToChannelsLast(weight), {weight.size(0), 1, 1, taps * weight.size(1)});
  const Expr windows = Reshape(by_group, {x.size(0), shape[2], shape[3], taps * x.size(1)});
  return ToChannelsFirst(Convolution(windows, filters, call.promoted("bias"), groups,
                                     {{1, 1, 1, 0, 0}, {1, 1, 1, 0, 0}}),
                         2);
}

Results LowerRotatedOverlaps(AtenCall& call) {
  const Expr first = call.operand("boxes1", DType::kFloat32);
  return call.builder().Emit(ops::kRotatedOverlaps,
                             {first, call.operand("boxes2", DType::kFloat32)}, DType::kFloat32,
                             call.shape());
}

}  // namespace

Lowerings VisionLowerings() {
  return {
      {"torchvision.nms tallow.batched_nms", LowerSuppression},
      {"torchvision.roi_align torchvision.roi_pool torchvision.ps_roi_align "
       "torchvision.ps_roi_pool",
       LowerRegions},
      {"torchvision.deform_conv2d", LowerDeformableConvolution},
      {"torchvision.box_iou_rotated", LowerRotatedOverlaps},
  };
}

}  // namespace tallow::compiler
