// What all SIMD kernels share. Highway includes it once for each instruction set.
#if defined(TALLOW_SIMD_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_VECTORS_INL_H
#undef TALLOW_SIMD_VECTORS_INL_H
#else
#define TALLOW_SIMD_VECTORS_INL_H
#endif

#include <cmath>
#include <cstdint>
#include <utility>

#include "hwy/highway.h"
#include "runtime/core/cpu_features.h"

// For lambdas that take or give vectors.
#define TALLOW_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
inline constexpr int64_t kLanes = hn::MaxLanes(D());

// For the row of a microkernel that is built for each target.
#undef TALLOW_TARGET_NAME
#if HWY_TARGET == HWY_STATIC_TARGET
#define TALLOW_TARGET_NAME "generic"
inline constexpr CpuFeatures kTargetNeeds = 0;
#elif HWY_TARGET == HWY_AVX3
#define TALLOW_TARGET_NAME "avx512"
inline constexpr CpuFeatures kTargetNeeds = kAvx2 | kAvx512;
#else
#define TALLOW_TARGET_NAME "avx2"
inline constexpr CpuFeatures kTargetNeeds = kAvx2;
#endif

HWY_INLINE V Splat(float value) { return hn::Set(D(), value); }

// sum += a * b, in the sum's own register. Left to choose among x86's three forms, GCC moves and
// spills the sums of a loop that needs nearly all registers.
HWY_INLINE void AddProduct(V a, V b, V& sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && HWY_COMPILER_GCC_ACTUAL
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

template <typename Function, int... kIndices>
HWY_INLINE void Unrolled(std::integer_sequence<int, kIndices...> /*indices*/,
                         const Function& visit) {
  (visit(std::integral_constant<int, kIndices>()), ...);
}

// Calls visit(0), visit(1) and so on. GCC unrolls a nest of loops too late to keep arrays in
// registers.
template <int kCount, typename Function>
HWY_INLINE void Unrolled(const Function& visit) {
  Unrolled(std::make_integer_sequence<int, kCount>(), visit);
}

// The same value, but the compiler cannot work out ahead what follows from it, and spill that.
template <typename T>
HWY_INLINE T Opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

struct WholeVector {
  static HWY_INLINE V Load(const float* from) { return hn::LoadU(D(), from); }
  static HWY_INLINE V LoadOr(V /*rest*/, const float* from) { return Load(from); }
  static HWY_INLINE void Store(V value, float* to) { hn::StoreU(value, D(), to); }
};

// The first lanes of a vector. The others load as zero.
struct PartVector {
  HWY_INLINE V Load(const float* from) const { return hn::LoadN(D(), from, count); }
  HWY_INLINE V LoadOr(V rest, const float* from) const {
    return hn::LoadNOr(rest, D(), from, count);
  }
  HWY_INLINE void Store(V value, float* to) const { hn::StoreN(value, D(), to, count); }

  size_t count;
};

// Calls visit(first element, WholeVector or PartVector) until `count` elements are covered.
template <typename Function>
HWY_INLINE void ForEachVector(int64_t count, const Function& visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, WholeVector());
  if (i < count) visit(i, PartVector{static_cast<size_t>(count - i)});
}

// Quicker than memcpy on short runs. The two must not overlap.
HWY_INLINE void CopyFloats(const float* from, int64_t count, float* to) {
  if (count < kLanes) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    return;
  }
  for (int64_t i = 0; i + kLanes < count; i += kLanes) {
    WholeVector::Store(WholeVector::Load(from + i), to + i);
  }
  WholeVector::Store(WholeVector::Load(from + count - kLanes), to + count - kLanes);
}

HWY_INLINE float Dot(const float* a, const float* b, int64_t count) {
  V sums[2] = {hn::Zero(D()), hn::Zero(D())};
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const V sum = hn::MulAdd(lanes.Load(a + i), lanes.Load(b + i), sums[0]);
    sums[0] = sums[1];
    sums[1] = sum;
  });
  return hn::ReduceSum(D(), hn::Add(sums[0], sums[1]));
}

// These two keep a NaN in x, and ignore one in the bound, as x86's own instructions do.
HWY_INLINE V AtLeast(V x, V bound) {
#if HWY_ARCH_X86
  return hn::Max(bound, x);
#elif HWY_ARCH_WASM
  return V{wasm_f32x4_pmax(x.raw, bound.raw)};
#else
  return hn::IfThenElse(hn::Lt(x, bound), bound, x);
#endif
}

HWY_INLINE V AtMost(V x, V bound) {
#if HWY_ARCH_X86
  return hn::Min(bound, x);
#elif HWY_ARCH_WASM
  return V{wasm_f32x4_pmin(x.raw, bound.raw)};
#else
  return hn::IfThenElse(hn::Gt(x, bound), bound, x);
#endif
}

// The same for one bound. Arm's own instructions give NaN if either is NaN.
HWY_INLINE V AtLeast(V x, float bound) {
#if HWY_ARCH_ARM_A64
  return V(vmaxq_f32(x.raw, vdupq_n_f32(std::fmax(bound, -INFINITY))));
#else
  return AtLeast(x, Splat(bound));
#endif
}

HWY_INLINE V AtMost(V x, float bound) {
#if HWY_ARCH_ARM_A64
  return V(vminq_f32(x.raw, vdupq_n_f32(std::fmin(bound, INFINITY))));
#else
  return AtMost(x, Splat(bound));
#endif
}

HWY_INLINE V Clamped(V x, float min, float max) { return AtMost(AtLeast(x, min), max); }

// These two give NaN if either is NaN.
HWY_INLINE V Larger(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b)); }
HWY_INLINE V Smaller(V a, V b) { return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b)); }

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
