// activation(clamp(layer(x) + residual)), as one operator.
#include "kernels/portable/layers.h"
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
  const int64_t number = Fusion(call).activation;
  const Operator* activation = ElementOperator(number);
  TALLOW_REQUIRE(call, number == Fusion::kNoActivation ||
                           (activation != nullptr && activation->signature.inputs.min == 1 &&
                            activation->signature.floats.min == 0));
  return {};
}

template <const Operator& kLayer>
Status RunFused(const Call& call) {
  TALLOW_TRY(kLayer.run(call));
  if (const int64_t activation = Fusion(call).activation; activation != Fusion::kNoActivation) {
    auto* output = call.output().as<float>();
    TakePortableStep(
        {static_cast<ElementOp>(activation), output, output, output, call.output().count(), {}});
  }
  return {};
}

}  // namespace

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
