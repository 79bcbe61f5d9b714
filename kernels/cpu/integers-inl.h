// Vectors of integers, and how sums become int8 again.
#if defined(TALLOW_SIMD_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_INTEGERS_INL_H
#undef TALLOW_SIMD_INTEGERS_INL_H
#else
#define TALLOW_SIMD_INTEGERS_INL_H
#endif

#include <array>

#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/cpu/vectors-inl.h"
#include "kernels/portable/quantization.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

using DI = hn::RebindToSigned<D>;
using DS = hn::Repartition<int16_t, D>;
using DB = hn::Repartition<int8_t, D>;
using DU = hn::Repartition<uint8_t, D>;
using VI = hn::Vec<DI>;

inline constexpr int64_t kVectorPair = 2 * kLanes;

// These two move at most as many int8 numbers as a vector has floats.
HWY_INLINE VI LoadBytes(const int8_t* from, int64_t count) {
  const hn::Rebind<int8_t, D> bytes;
  return hn::PromoteTo(
      DI(), HWY_LIKELY(count >= kLanes) ? hn::LoadU(bytes, from) : hn::LoadN(bytes, from, count));
}

HWY_INLINE void StoreBytes(VI value, int64_t count, int8_t* to) {
  const hn::Rebind<int8_t, D> bytes;
  if (HWY_LIKELY(count >= kLanes)) return hn::StoreU(hn::DemoteTo(bytes, value), bytes, to);
  hn::StoreN(hn::DemoteTo(bytes, value), bytes, to, count);
}

HWY_INLINE V SplatOf(int32_t number) { return Splat(static_cast<float>(number)); }

// To the nearest integer, for numbers that fit. NaN gives anything.
HWY_INLINE VI Nearest(V x) {
  const V rounder = Splat(0x1.8p23F);
  return hn::Sub(hn::BitCast(DI(), hn::Add(x, rounder)), hn::BitCast(DI(), rounder));
}

HWY_INLINE V StepsOf(const int8_t* from, int64_t count, int32_t zero_point) {
  return hn::ConvertTo(D(), hn::Sub(LoadBytes(from, count), hn::Set(DI(), zero_point)));
}

#if HWY_ARCH_ARM_A64
// NEON widens and narrows 16 at once in far fewer instructions.
HWY_INLINE std::array<V, 4> SixteenSteps(const int8_t* from, int32_t zero_point) {
  const int8x16_t bytes = vld1q_s8(from);
  const int8x16_t zero = vdupq_n_s8(static_cast<int8_t>(zero_point));
  const int16x8_t low = vsubl_s8(vget_low_s8(bytes), vget_low_s8(zero));
  const int16x8_t high = vsubl_high_s8(bytes, zero);
  return {V(vcvtq_f32_s32(vmovl_s16(vget_low_s16(low)))), V(vcvtq_f32_s32(vmovl_high_s16(low))),
          V(vcvtq_f32_s32(vmovl_s16(vget_low_s16(high)))), V(vcvtq_f32_s32(vmovl_high_s16(high)))};
}

// steps(v) gives each of the four vectors.
template <typename Function>
HWY_INLINE void StoreSixteen(const ops::Int8Range& range, int8_t* to, const Function& steps) {
  const auto shorts = [&](int v) TALLOW_LAMBDA {
    const int16x4_t low = vqmovn_s32(vcvtnq_s32_f32(steps(v).raw));
    return vqaddq_s16(vqmovn_high_s32(low, vcvtnq_s32_f32(steps(v + 1).raw)),
                      vdupq_n_s16(static_cast<int16_t>(range.zero_point)));
  };
  const int8x16_t bytes = vqmovn_high_s16(vqmovn_s16(shorts(0)), shorts(2));
  vst1q_s8(to, vminq_s8(vmaxq_s8(bytes, vdupq_n_s8(static_cast<int8_t>(range.min))),
                        vdupq_n_s8(static_cast<int8_t>(range.max))));
}
#endif

// Rounds steps from the zero point to a range. NaN becomes the least number.
class Rounder {
 public:
  explicit HWY_INLINE Rounder(const ops::Int8Range& range)
      : least_(SplatOf(range.min - range.zero_point)),
        most_(SplatOf(range.max - range.zero_point)),
        offset_(hn::Sub(hn::Set(DI(), range.zero_point), hn::BitCast(DI(), Splat(kRounder)))),
        least_bits_(hn::BitCast(DI(), hn::Add(least_, Splat(kRounder)))),
        max_(static_cast<int8_t>(range.max)) {}

  HWY_INLINE void Store(V steps, int64_t count, int8_t* to) const {
    const V bounded = AtMost(AtLeast(least_, steps), most_);
    StoreBytes(hn::Add(hn::BitCast(DI(), hn::Add(bounded, Splat(kRounder))), offset_), count, to);
  }

  // Calls steps(i, count) for the vectors of a run, and stores what it gives, which is no NaN.
  template <typename Function>
  HWY_INLINE void StoreRun(int64_t count, int8_t* to, const Function& steps) const {
    int64_t i = 0;
    for (; i + kVectorPair <= count; i += kVectorPair) {
      StorePair({hn::Add(steps(i, kLanes), Splat(kRounder)),
                 hn::Add(steps(i + kLanes, kLanes), Splat(kRounder))},
                to + i);
    }
    for (; i < count; i += kLanes) Store(steps(i, count - i), count - i, to + i);
  }

  // Two vectors of steps, to which kRounder has been added. Narrowing saturates, so this is
  // quicker.
  HWY_INLINE void StorePair(const V (&rounded)[2], int8_t* to) const {
    const hn::Rebind<int8_t, DS> bytes;
    const auto whole = [&](V x) TALLOW_LAMBDA {
      return hn::Add(hn::Max(hn::BitCast(DI(), x), least_bits_), offset_);
    };
    const auto both = hn::OrderedDemote2To(DS(), whole(rounded[0]), whole(rounded[1]));
    hn::StoreU(hn::Min(hn::DemoteTo(bytes, both), hn::Set(bytes, max_)), bytes, to);
  }

  static constexpr float kRounder = 0x1.8p23F;  // adding it leaves a whole number in the low bits

 private:
  V least_;
  V most_;
  VI offset_;
  VI least_bits_;
  int8_t max_;
};

// Finishes the sums of a quantized layer, for one vector of filters. It scales in float32, so a
// result that lies near a half may differ by 1 from the portable kernel's.
class Requantizer {
 public:
  // For the filters from `first` on, of which the output has `columns`.
  HWY_INLINE Requantizer(const Tensor& output, const ops::QuantizedLayer& layer, Requantization own,
                         int64_t first, int64_t columns)
      : rounder_(layer.attrs.range),
        bias_(hn::LoadU(DI(), own.biases)),
        scale_(WholeVector::Load(own.scales)),
        residual_zero_point_(hn::Set(DI(), layer.attrs.residual.zero_point)),
        residual_ratio_(Splat(ops::RatioOf(layer.attrs.residual.ratio))),
        output_(output.data),
        residual_(layer.residual),
        gives_floats_(output.type == DType::kFloat32),
        filters_(layer.filters),
        first_(first),
        count_(columns) {}

  HWY_INLINE void Store(VI sum, int64_t pixel) const {
    const int64_t at = pixel * filters_ + first_;
    V steps = hn::Mul(hn::ConvertTo(D(), hn::Add(sum, bias_)), scale_);
    if (HWY_UNLIKELY(gives_floats_))
      return hn::StoreN(steps, D(), static_cast<float*>(output_) + at, count_);
    if (residual_ != nullptr) {
      const VI residual = hn::Sub(LoadBytes(residual_ + at, count_), residual_zero_point_);
      steps = hn::MulAdd(hn::ConvertTo(D(), residual), residual_ratio_, steps);
    }
    rounder_.Store(steps, count_, static_cast<int8_t*>(output_) + at);
  }

 private:
  Rounder rounder_;
  VI bias_;
  V scale_;
  VI residual_zero_point_;
  V residual_ratio_;
  void* output_;
  const int8_t* residual_;
  bool gives_floats_;
  int64_t filters_;
  int64_t first_;
  int64_t count_;
};

// Calls visit(store), where store(first, second, pixel) finishes two vectors of sums.
template <typename Function>
HWY_INLINE void WithPanelStore(const Tensor& output, const ops::QuantizedLayer& layer,
                               Requantization own, int64_t first, int64_t columns,
                               const Function& visit) {
#if HWY_ARCH_ARM_A64
  // Arm rounds and narrows with saturation, which takes a third of the instructions.
  if (columns >= kVectorPair && layer.residual == nullptr && output.type == DType::kInt8) {
    const int32x4x2_t biases = vld1q_s32_x2(own.biases);
    const float32x4x2_t scales = vld1q_f32_x2(own.scales);
    const int16x8_t zero_point = vdupq_n_s16(static_cast<int16_t>(layer.attrs.range.zero_point));
    const int8x8_t min = vdup_n_s8(static_cast<int8_t>(layer.attrs.range.min));
    const int8x8_t max = vdup_n_s8(static_cast<int8_t>(layer.attrs.range.max));
    int8_t* start = output.as<int8_t>() + first;
    const int64_t filters = layer.filters;
    const auto steps = [&](VI sum, int half) TALLOW_LAMBDA {
      return vcvtnq_s32_f32(
          vmulq_f32(vcvtq_f32_s32(vaddq_s32(sum.raw, biases.val[half])), scales.val[half]));
    };
    return visit([&](VI low, VI high, int64_t pixel) TALLOW_LAMBDA {
      const int16x8_t both = vqmovn_high_s32(vqmovn_s32(steps(low, 0)), steps(high, 1));
      vst1_s8(start + pixel * filters,
              vmin_s8(vmax_s8(vqmovn_s16(vqaddq_s16(both, zero_point)), min), max));
    });
  }
#else
  if (columns >= kVectorPair && output.type == DType::kInt8) {
    const Rounder rounder(layer.attrs.range);
    const VI biases[] = {hn::LoadU(DI(), own.biases), hn::LoadU(DI(), own.biases + kLanes)};
    const V scales[] = {WholeVector::Load(own.scales), WholeVector::Load(own.scales + kLanes)};
    const VI zero_point = hn::Set(DI(), layer.attrs.residual.zero_point);
    const V ratio = Splat(ops::RatioOf(layer.attrs.residual.ratio));
    const int8_t* residual = layer.residual != nullptr ? layer.residual + first : nullptr;
    int8_t* start = output.as<int8_t>() + first;
    const int64_t filters = layer.filters;
    return visit([&](VI low, VI high, int64_t pixel) TALLOW_LAMBDA {
      V rounded[2];
      Unrolled<2>([&](int v) TALLOW_LAMBDA {
        const V sum = hn::ConvertTo(D(), hn::Add(v == 0 ? low : high, biases[v]));
        if (residual == nullptr) {
          rounded[v] = hn::MulAdd(sum, scales[v], Splat(Rounder::kRounder));
          return;
        }
        const VI other =
            hn::Sub(LoadBytes(residual + pixel * filters + v * kLanes, kLanes), zero_point);
        rounded[v] = hn::Add(hn::MulAdd(hn::ConvertTo(D(), other), ratio, hn::Mul(sum, scales[v])),
                             Splat(Rounder::kRounder));
      });
      rounder.StorePair(rounded, start + pixel * filters);
    });
  }
#endif
  const Requantizer first_half(output, layer, own, first, columns);
  const Requantizer second_half(output, layer, own.From(kLanes), first + kLanes, columns - kLanes);
  visit([&](VI low, VI high, int64_t pixel) TALLOW_LAMBDA {
    first_half.Store(low, pixel);
    if (columns > kLanes) second_half.Store(high, pixel);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
