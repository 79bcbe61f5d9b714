// Into and out of int8, and its sums, products and tables.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_elementwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// False if it meets NaN.
bool Quantize(const KernelContext& call, Share share) {
  const auto attrs = ops::Decode<ops::QuantizeAttrs>(call);
  const Rounder rounder(attrs.range);
  const V factor = Splat(static_cast<float>(1 / attrs.scale));
  const float* input = call.input(0).as<float>() + share.first;
  int8_t* output = call.output().as<int8_t>() + share.first;
  auto is_nan = hn::MaskFalse(D());
#if HWY_ARCH_ARM_A64
  float32x4_t largest = vdupq_n_f32(0);  // which keeps NaN
  for (; share.count >= 16; share.count -= 16, input += 16, output += 16) {
    StoreSixteen(attrs.range, output, [&](int v) TALLOW_LAMBDA {
      const V steps = hn::Mul(WholeVector::Load(input + v * kLanes), factor);
      largest = vmaxq_f32(largest, steps.raw);
      return steps;
    });
  }
  is_nan = hn::IsNaN(V(largest));
#endif
  rounder.StoreRun(share.count, output, [&](int64_t i, int64_t count) TALLOW_LAMBDA {
    const V x = count >= kLanes ? WholeVector::Load(input + i) : hn::LoadN(D(), input + i, count);
    const V steps = hn::Mul(x, factor);
    is_nan = hn::Or(is_nan, hn::IsNaN(steps));
    return steps;
  });
  return hn::AllFalse(D(), is_nan);
}

void Dequantize(const KernelContext& call, Share share) {
  const auto attrs = ops::Decode<ops::DequantizeAttrs>(call);
  const V scale = Splat(static_cast<float>(attrs.scale));
  const int8_t* input = call.input(0).as<int8_t>() + share.first;
  float* output = call.output().as<float>() + share.first;
#if HWY_ARCH_ARM_A64
  for (; share.count >= 16; share.count -= 16, input += 16, output += 16) {
    const auto steps = SixteenSteps(input, attrs.zero_point);
    Unrolled<4>([&](int v) TALLOW_LAMBDA {
      WholeVector::Store(hn::Mul(steps[v], scale), output + v * kLanes);
    });
  }
#endif
  ForEachVector(share.count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    lanes.Store(hn::Mul(StepsOf(input + i, share.count - i, attrs.zero_point), scale), output + i);
  });
}

void Combine(const ops::QuantizedPairAttrs& shared, bool adds, const ops::ElementBlock& block) {
  const auto [left, right, range] = shared;
  const Rounder rounder(range);
  const V ratios[] = {Splat(ops::RatioOf(left.ratio)), Splat(ops::RatioOf(right.ratio))};
  const int32_t zero_points[] = {left.zero_point, right.zero_point};
  const auto* a = static_cast<const int8_t*>(block.inputs[0]);
  const auto* b = static_cast<const int8_t*>(block.inputs[1]);
  auto* output = static_cast<int8_t*>(block.output);
  int64_t rest = block.count;
  const auto combine = [&](V first, V second) TALLOW_LAMBDA {
    first = hn::Mul(first, ratios[0]);
    return adds ? hn::MulAdd(second, ratios[1], first) : hn::Mul(first, second);
  };
#if HWY_ARCH_ARM_A64
  for (; rest >= 16; rest -= 16, a += 16, b += 16, output += 16) {
    const auto first = SixteenSteps(a, zero_points[0]);
    const auto second = SixteenSteps(b, zero_points[1]);
    StoreSixteen(range, output, [&](int v) TALLOW_LAMBDA { return combine(first[v], second[v]); });
  }
#endif
  rounder.StoreRun(rest, output, [&](int64_t i, int64_t count) TALLOW_LAMBDA {
    return combine(StepsOf(a + i, count, zero_points[0]), StepsOf(b + i, count, zero_points[1]));
  });
}

void LookUp(const KernelContext& call, Share share) {
  const int8_t* table = call.input(1).as<int8_t>();
  const int8_t* input = call.input(0).as<int8_t>() + share.first;
  int8_t* output = call.output().as<int8_t>() + share.first;
  int64_t i = 0;
#if HWY_ARCH_ARM_A64
  // An instruction picks from a quarter of the table, and leaves what lies outside that.
  int8x16x4_t quarters[4];
  Unrolled<4>([&](int q) TALLOW_LAMBDA { quarters[q] = vld1q_s8_x4(table + 64 * q); });
  for (; i + 16 <= share.count; i += 16) {
    const uint8x16_t x = vreinterpretq_u8_s8(vld1q_s8(input + i));
    int8x16_t found = vqtbl4q_s8(quarters[2], x);
    found = vqtbx4q_s8(found, quarters[3], veorq_u8(x, vdupq_n_u8(64)));
    found = vqtbx4q_s8(found, quarters[0], veorq_u8(x, vdupq_n_u8(128)));
    vst1q_s8(output + i, vqtbx4q_s8(found, quarters[1], veorq_u8(x, vdupq_n_u8(192))));
  }
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // The low half of a byte picks from each sixteenth of the table, and each bit of the high half
  // then halves the choice.
  for (; i + 4 * kLanes <= share.count; i += 4 * kLanes) {
    const auto x = hn::LoadU(DB(), input + i);
    const auto low = hn::And(x, hn::Set(DB(), 15));
    const auto choose = [&](auto shift, auto clear, auto set) TALLOW_LAMBDA {
      return hn::IfNegativeThenElse(
          hn::BitCast(DB(), hn::ShiftLeft<decltype(shift)::value>(hn::BitCast(DS(), x))), set,
          clear);
    };
    const auto part = [&](int at) TALLOW_LAMBDA {
      return hn::TableLookupBytes(hn::LoadDup128(DB(), table + at), low);
    };
    const auto pair = [&](int at) TALLOW_LAMBDA {
      return choose(std::integral_constant<int, 3>(), part(at), part(at + 16));
    };
    const auto quad = [&](int at) TALLOW_LAMBDA {
      return choose(std::integral_constant<int, 2>(), pair(at), pair(at + 32));
    };
    const auto half = [&](int at) TALLOW_LAMBDA {
      return choose(std::integral_constant<int, 1>(), quad(at), quad(at + 64));
    };
    hn::StoreU(hn::IfNegativeThenElse(x, half(0), half(128)), DB(), output + i);
  }
#endif
  for (; i < share.count; ++i) output[i] = table[input[i] - INT8_MIN];
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Quantize);
HWY_EXPORT(Dequantize);
HWY_EXPORT(Combine);
HWY_EXPORT(LookUp);

constexpr ops::BlockSizes kPairBlocks = {2048};

bool Accepts(const KernelContext& call) {
  if (call.op == &ops::kQuantizedAdd || call.op == &ops::kQuantizedMultiply)
    ops::ReserveBlockScratch(call, kPairBlocks);
  return true;
}

Status RunElementwise(const KernelContext& call) {
  const Tensor& output = call.output();
  if (call.op == &ops::kQuantize) {
    std::atomic<bool> has_nan{false};
    InShares(call, output.count(), 1, [&](int, Share share) {
      if (!HWY_DYNAMIC_DISPATCH(Quantize)(call, share)) has_nan = true;
    });
    if (has_nan) return ops::RefuseNan(call);
  } else if (call.op == &ops::kDequantize) {
    InShares(call, output.count(), 1,
             [&](int, Share share) { HWY_DYNAMIC_DISPATCH(Dequantize)(call, share); });
  } else if (call.op == &ops::kLookup) {
    InShares(call, output.count(), 1,
             [&](int, Share share) { HWY_DYNAMIC_DISPATCH(LookUp)(call, share); });
  } else {
    const auto attrs = ops::Decode<ops::QuantizedPairAttrs>(call);
    ops::ForEachBlock(call, kPairBlocks, [&](const ops::ElementBlock& block) {
      HWY_DYNAMIC_DISPATCH(Combine)(attrs, call.op == &ops::kQuantizedAdd, block);
    });
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantize, &ops::kDequantize, &ops::kQuantizedAdd,
                                          &ops::kQuantizedMultiply, &ops::kLookup};

}  // namespace

const FastKernel kInt8Elementwise = {"int8 elementwise",
                                     kOperators,
                                     Accepts,
                                     RunElementwise,
                                     nullptr,
                                     nullptr,
                                     SetOf(DType::kInt8) | SetOf(DType::kFloat32)};

}  // namespace tallow::simd
#endif
