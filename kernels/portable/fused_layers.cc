// activation(clamp(layer(x) + residual)), as one operator.
#include "kernels/portable/fused_layers.h"

#include "kernels/portable/window.h"

namespace tallow::ops {
namespace {

template <const Operator& kLayer>
Status CheckFused(const Call& call) {
  Call layer = call;
  layer.int_ids = {call.int_ids.data(), call.int_count() - Fusion::kInts};
  TALLOW_TRY(kLayer.check(layer));
  TALLOW_REQUIRE(
      call, call.input_count() <= kResidual || call.input(kResidual).shape == call.output().shape);
  TALLOW_REQUIRE(call, IsActivation(Fusion(call).activation));
  return {};
}

template <const Operator& kLayer>
Status RunFused(const Call& call) {
  TALLOW_TRY(kLayer.run(call));
  ActivatePortably(Fusion(call).activation, call.output());
  return {};
}

}  // namespace

bool IsActivation(int64_t number) {
  const Operator* op = ElementOperator(number);
  return number == Fusion::kNoActivation ||
         (op != nullptr && op->signature.inputs.min == 1 && op->signature.floats.min == 0);
}

void ActivatePortably(int64_t activation, const Tensor& tensor) {
  if (activation == Fusion::kNoActivation) return;
  auto* data = tensor.as<float>();
  TakePortableStep({static_cast<ElementOp>(activation), data, data, data, tensor.count(), {}});
}

Fusion::Fusion(const Call& call) {
  if (call.op->trait != kAddsResidual) return;
  activation = call.integer(call.int_count() - 2);
  winograd_tile = call.integer(call.int_count() - 1);
}

// Inputs: tensor, weight, bias, optional residual. Ints: the layer's, then a Fusion. Floats: the
// clamp's min and max.
const Operator kFusedLinear = {
    "fused_linear",      SetOf(DType::kFloat32), {{3, 4}, Fusion::kInts, 2},
    CheckFused<kLinear>, RunFused<kLinear>,      kAddsResidual};
const Operator kFusedConvolution = {
    "fused_convolution",
    SetOf(DType::kFloat32),
    {{3, 4}, {kWindowInts.min + Fusion::kInts, kWindowInts.max + Fusion::kInts}, 2},
    CheckFused<kConvolution>,
    RunFused<kConvolution>,
    kAddsResidual};

}  // namespace tallow::ops
