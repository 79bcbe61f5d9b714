#include "kernels/portable/layers.h"

#include "kernels/portable/shapes.h"
#include "kernels/portable/window.h"

namespace tallow::ops {

bool HaveLayerTypes(const KernelContext& call, size_t weights) {
  const DType type = call.input(0).type;
  for (size_t i = 1; i <= weights; ++i) {
    const DType own = call.input(i).type;
    if (own != type && !(type == DType::kFloat32 && IsHalf(own) && Contains(kBuiltTypes, own)))
      return false;
  }
  return HaveOneType(call, 1 + weights);
}

double CostPerOutput(const KernelContext& call) {
  return CostOfSums(call.output().count(), call.input(1).shape.Count(1, call.input(1).rank()));
}

double CostPerInput(const KernelContext& call) {
  return CostOfSums(call.input(0).shape.Count(0, call.input(0).rank() - 1), call.input(1).count());
}

Status ConvolvedShape(const KernelContext& call, const ConvolutionAttrs<>& attrs, bool transposed,
                      Shape* shape) {
  TALLOW_TRY(CheckWindow(call, attrs.groups, attrs.window));
  const Tensor& input = call.input(0);
  const Shape& weight = call.input(1).shape;
  const int64_t groups = attrs.groups;
  const int64_t channels = input.shape.back();
  TALLOW_REQUIRE(call, weight.rank == input.rank());
  TALLOW_REQUIRE(call, groups > 0 && weight[0] % groups == 0 && channels % groups == 0);
  TALLOW_REQUIRE(call, channels / groups == weight.back());
  const Window window(call);
  *shape = {input.shape[0]};
  for (int i = 1; i < input.rank() - 1; ++i) {
    const WindowAxis& axis = window.axes[4 - input.rank() + i];
    TALLOW_REQUIRE(call, axis.kernel == weight[i]);
    if (transposed) {
      TALLOW_REQUIRE(call, axis.output == axis.TransposedOutputSize(axis.input));
    } else {
      TALLOW_TRY(CheckSliding(call, axis));
    }
    shape->Append(axis.output);
  }
  shape->Append(weight[0]);
  return {};
}

}  // namespace tallow::ops
