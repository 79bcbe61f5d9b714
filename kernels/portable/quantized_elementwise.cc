// Into and out of int8, and the int8 operators that work element by element.
#include "kernels/operators.h"
#include "kernels/portable/binary.h"
#include "kernels/portable/quantization.h"

namespace tallow::ops {
namespace {

Status CheckQuantize(const KernelContext& call) {
  TALLOW_REQUIRE(call, Decode<QuantizeAttrs>(call).range.IsValid());
  return call.ExpectOutput(DType::kInt8, call.input(0).shape);
}

Status RunQuantize(const KernelContext& call) {
  const auto [range, scale] = Decode<QuantizeAttrs>(call);
  const auto factor = static_cast<float>(1 / scale);
  const auto least = static_cast<float>(range.min - range.zero_point);
  const auto most = static_cast<float>(range.max - range.zero_point);
  const int64_t count = call.output().count();
  for (int64_t i = 0; i < count; ++i) {
    const float steps = call.input(0).as<float>()[i] * factor;
    if (std::isnan(steps)) return RefuseNan(call);
    const float rounded = std::nearbyint(steps > least ? std::min(steps, most) : least);
    call.output().as<int8_t>()[i] =
        static_cast<int8_t>(static_cast<int32_t>(rounded) + range.zero_point);
  }
  return {};
}

Status CheckDequantize(const KernelContext& call) {
  TALLOW_REQUIRE(call, IsInt8(Decode<DequantizeAttrs>(call).zero_point));
  return call.ExpectOutput(DType::kFloat32, call.input(0).shape);
}

Status RunDequantize(const KernelContext& call) {
  const auto attrs = Decode<DequantizeAttrs>(call);
  const auto scale = static_cast<float>(attrs.scale);
  const int8_t* input = call.input(0).as<int8_t>();
  std::transform(input, input + call.output().count(), call.output().as<float>(),
                 [&](int8_t q) { return static_cast<float>(q - attrs.zero_point) * scale; });
  return {};
}

Status CheckLookup(const KernelContext& call) {
  TALLOW_REQUIRE(call, HaveOneType(call) && call.input(1).count() == 256);
  return CheckSameShape(call);
}

Status RunLookup(const KernelContext& call) {
  const int8_t* middle = call.input(1).as<int8_t>() - INT8_MIN;
  const int8_t* input = call.input(0).as<int8_t>();
  std::transform(input, input + call.output().count(), call.output().as<int8_t>(),
                 [middle](int8_t q) { return middle[q]; });
  return {};
}

Status CheckPair(const KernelContext& call) {
  QuantizedPairAttrs attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  TALLOW_REQUIRE(call, attrs.left.IsValid() && attrs.right.IsValid() && attrs.range.IsValid());
  return CheckArithmetic(call);
}

template <bool kAdds>
Status RunPair(const KernelContext& call) {
  const auto attrs = Decode<QuantizedPairAttrs>(call);
  ForEachBroadcastRow(call, [&](const Row& row) {
    MapRow<int8_t>(row, [&](int8_t a, int8_t b) {
      const auto& [left, right, range] = attrs;
      return range.Round(kAdds ? left.Of(a) + right.Of(b) : left.Of(a) * (b - right.zero_point));
    });
  });
  return {};
}

constexpr TypeSet kInt8s = SetOf(DType::kInt8);

}  // namespace

const Operator kQuantize = Define<QuantizeAttrs>("quantize", SetOf(DType::kFloat32), {1},
                                                 CheckQuantize, RunQuantize, kElementwise);
const Operator kDequantize = Define<DequantizeAttrs>("dequantize", kInt8s, {1}, CheckDequantize,
                                                     RunDequantize, kElementwise);

// Inputs: tensor, and the results for -128 to 127.
const Operator kLookup = {"lookup", kInt8s, {2}, CheckLookup, RunLookup};

const Operator kQuantizedAdd = Define<QuantizedPairAttrs>("quantized_add", kInt8s, {2}, CheckPair,
                                                          RunPair<true>, kElementwise);
const Operator kQuantizedMultiply = Define<QuantizedPairAttrs>(
    "quantized_multiply", kInt8s, {2}, CheckPair, RunPair<false>, kElementwise);

}  // namespace tallow::ops
