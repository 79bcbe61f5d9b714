#include "kernels/portable/quantization.h"

#include "kernels/portable/layers.h"

namespace tallow::ops {

Status CheckInt8Range(const Call& call) {
  const size_t first = call.int_count() - Int8Range::kInts;
  for (size_t i = first; i < call.int_count(); ++i) TALLOW_REQUIRE(call, IsInt8(call.integer(i)));
  TALLOW_REQUIRE(call, Int8Range(call).min <= Int8Range(call).max);
  return {};
}

Status CheckInt8Term(const Call& call, size_t first) {
  TALLOW_REQUIRE(call, IsInt8(call.integer(first)));
  TALLOW_REQUIRE(call, call.integer(first + 1) == Int8Term(call, first).ratio);
  return {};
}

QuantizedLayer::QuantizedLayer(const Call& call)
    : window(call),
      groups(call.integer(0)),
      filters(call.input(1).shape[0]),
      depth(call.input(1).shape.Count(1, call.input(1).rank())),
      parameters(call.input(2).as<int32_t>()),
      residual(ResidualOf<int8_t>(call)),
      winograd_tile(call.integer(call.int_count() - kOwnInts)),
      input_zero_point(static_cast<int32_t>(call.integer(call.int_count() - kOwnInts + 1))),
      residual_term(call, call.int_count() - kOwnInts + 2),
      range(call) {}

void QuantizedLayer::Store(const Tensor& output, int64_t at, int64_t filter, int32_t sum) const {
  if (Contains(kBuiltTypes, DType::kFloat32) && output.type == DType::kFloat32) {
    output.as<float>()[at] = static_cast<float>(sum) * Scale(filter);
    return;
  }
  int64_t fixed =
      (int64_t{sum} * Parameter(kMultiplier, filter)) >> (Shift(filter) - kFractionBits);
  if (residual != nullptr) fixed += residual_term.Of(residual[at]);
  output.as<int8_t>()[at] = range.Round(fixed);
}

Status RefuseNan([[maybe_unused]] const Call& call) {
  return TALLOW_FAIL(
      call.diagnostic(), kBadData,
      "NaN cannot be quantized"  //
      TALLOW_CAUSE("an input holds NaN, or the model computes one, and no int8 stands for it")
          TALLOW_FIX("replace it with a number, or quantize with int8-dynamic"));
}

}  // namespace tallow::ops
