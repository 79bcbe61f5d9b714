#include "kernels/portable/quantization.h"

#include "kernels/portable/layers.h"

namespace tallow::ops {

QuantizedLayer::QuantizedLayer(const KernelContext& call)
    : attrs(Decode<QuantizedLayerAttrs>(call)),
      window(call),
      filters(call.input(1).shape[0]),
      depth(call.input(1).shape.Count(1, call.input(1).rank())),
      parameters(call.input(2).as<int32_t>()),
      residual(ResidualOf<int8_t>(call)) {}

void QuantizedLayer::Store(const Tensor& output, int64_t at, int64_t filter, int32_t sum) const {
  if (Contains(kBuiltTypes, DType::kFloat32) && output.type == DType::kFloat32) {
    output.as<float>()[at] = static_cast<float>(sum) * Scale(filter);
    return;
  }
  int64_t fixed = Fixed(filter, sum);
  if (residual != nullptr) fixed += attrs.residual.Of(residual[at]);
  output.as<int8_t>()[at] = attrs.range.Round(fixed);
}

Status RefuseNan([[maybe_unused]] const KernelContext& call) {
  return TALLOW_FAIL(
      call.diagnostic(), kBadData,
      "NaN cannot be quantized"  //
      TALLOW_CAUSE("an input holds NaN, or the model computes one, and no int8 stands for it")
          TALLOW_FIX("replace it with a number, or quantize with int8-dynamic"));
}

}  // namespace tallow::ops
