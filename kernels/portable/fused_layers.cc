// activation(clamp(layer(x) + residual)), as one operator.
#include "kernels/portable/fused_layers.h"

#include "kernels/portable/layers.h"
#include "kernels/portable/window.h"

namespace tallow::ops {
namespace {

template <const Operator& kLayer>
Status CheckFused(const KernelContext& call) {
  TALLOW_TRY(kLayer.check(call));
  TALLOW_REQUIRE(
      call, call.input_count() <= kResidual || call.input(kResidual).shape == call.output().shape);
  TALLOW_REQUIRE(call, IsActivation(Decode<LayerAttrs>(call).epilogue.activation));
  return {};
}

template <const Operator& kLayer>
Status RunFused(const KernelContext& call) {
  TALLOW_TRY(kLayer.run(call));
  ActivatePortably(Decode<LayerAttrs>(call).epilogue.activation, call.output());
  return {};
}

}  // namespace

bool IsActivation(int64_t number) {
  const Operator* op = ElementOperator(number);
  return number == kNoActivation ||
         (op != nullptr && op->signature.inputs.min == 1 && op->signature.floats.min == 0);
}

void ActivatePortably(int64_t activation, const Tensor& tensor) {
  if (activation == kNoActivation) return;
  auto* data = tensor.as<float>();
  TakePortableStep({static_cast<ElementOp>(activation), data, data, data, tensor.count(), {}});
}

// Inputs: tensor, weight, bias, optional residual.
const Operator kFusedLinear =
    Define<LayerAttrs<>>("fused_linear", SetOf(DType::kFloat32), {{3, 4}}, CheckFused<kLinear>,
                         RunFused<kLinear>, kLayerTraits | kIsFused | kAddsResidual, CostPerOutput);
const Operator kFusedConvolution = Define<LayerAttrs<>>(
    "fused_convolution", SetOf(DType::kFloat32), {{3, 4}}, CheckFused<kConvolution>,
    RunFused<kConvolution>, kLayerTraits | kIsFused | kAddsResidual | kHasWindow, CostPerOutput);

}  // namespace tallow::ops
