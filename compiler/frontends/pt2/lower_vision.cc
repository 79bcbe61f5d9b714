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

Results LowerDeformableConvolution(AtenCall& call) {
  const Expr weight = call.promoted("weight");
  Window window;
  for (const std::string suffix : {"_h", "_w"}) {
    const SymInt padding = call.size("pad" + suffix);
    window.push_back({weight.size(2 + static_cast<int>(window.size())),
                      call.size("stride" + suffix), call.size("dilation" + suffix), padding,
                      padding});
  }
  call.ignore({"mask"});
  const Deformation deformation = {call.promoted("offset"),
                                   call.flag("use_mask") ? call.promoted("mask") : Expr(),
                                   call.size("offset_groups")};
  return DeformableConvolution(call.promoted("input"), weight, call.promoted("bias"),
                               call.size("groups"), window, deformation);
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
