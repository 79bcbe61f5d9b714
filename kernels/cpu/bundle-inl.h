// Arithmetic on one vector or on several.
#if defined(TALLOW_SIMD_BUNDLE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_BUNDLE_INL_H
#undef TALLOW_SIMD_BUNDLE_INL_H
#else
#define TALLOW_SIMD_BUNDLE_INL_H
#endif

#include <type_traits>

#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Elementary functions are long chains of steps that each wait for the one before. On a Bundle they
// take each step for several vectors, which keeps the CPU's units busy.
inline constexpr int64_t kBundled = 4;
struct Bundle {
  static HWY_INLINE Bundle Load(const float* from) {
    return {{WholeVector::Load(from), WholeVector::Load(from + kLanes),
             WholeVector::Load(from + 2 * kLanes), WholeVector::Load(from + 3 * kLanes)}};
  }
  static HWY_INLINE Bundle LoadOr(V /*rest*/, const float* from) { return Load(from); }
  static HWY_INLINE void Store(const Bundle& value, float* to) {
    HWY_UNROLL(4)
    for (int i = 0; i < kBundled; ++i) WholeVector::Store(value.parts[i], to + i * kLanes);
  }

  V parts[kBundled];
};

HWY_INLINE V PartOf(V x, int /*part*/) { return x; }
HWY_INLINE V PartOf(const Bundle& x, int part) { return x.parts[part]; }

HWY_INLINE V SelectIfLess(V a, V b, V yes, V no) { return hn::IfThenElse(hn::Lt(a, b), yes, no); }

HWY_INLINE V SelectIfEqual(V a, V b, V yes, V no) { return hn::IfThenElse(hn::Eq(a, b), yes, no); }
HWY_INLINE V SelectIfAtMost(V a, V b, V yes, V no) { return hn::IfThenElse(hn::Le(a, b), yes, no); }

// All bits of the lanes that are NaN, which is a NaN itself.
HWY_INLINE V BitsIfNan(V x) { return hn::VecFromMask(D(), hn::IsNaN(x)); }

// 2^n, given n + 127 in the lowest bits. It is 0 for n = -127, and infinite for n = 128.
HWY_INLINE V ShiftIntoExponent(V rounded) {
  return hn::BitCast(D(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<D>(), rounded)));
}

// Defines a function of vectors and bundles alike.
#define TALLOW_BUNDLED(name, function)                                       \
  template <typename... Operands>                                            \
  HWY_INLINE auto name(const Operands&... x) {                               \
    if constexpr ((std::is_same_v<Operands, Bundle> || ...)) {               \
      return Bundle{{function(PartOf(x, 0)...), function(PartOf(x, 1)...),   \
                     function(PartOf(x, 2)...), function(PartOf(x, 3)...)}}; \
    } else {                                                                 \
      return function(x...);                                                 \
    }                                                                        \
  }
TALLOW_BUNDLED(Plus, hn::Add)
TALLOW_BUNDLED(Minus, hn::Sub)
TALLOW_BUNDLED(Times, hn::Mul)
TALLOW_BUNDLED(Div, hn::Div)
TALLOW_BUNDLED(TimesPlus, hn::MulAdd)
TALLOW_BUNDLED(Abs, hn::Abs)
TALLOW_BUNDLED(Negated, hn::Neg)
TALLOW_BUNDLED(WithSignOf, hn::CopySignToAbs)
TALLOW_BUNDLED(Root, hn::Sqrt)
TALLOW_BUNDLED(LargerOf, Larger)
TALLOW_BUNDLED(SmallerOf, Smaller)
TALLOW_BUNDLED(ClampMin, AtLeast)
TALLOW_BUNDLED(ClampMax, AtMost)
TALLOW_BUNDLED(IfLess, SelectIfLess)
TALLOW_BUNDLED(IfEqual, SelectIfEqual)
TALLOW_BUNDLED(IfAtMost, SelectIfAtMost)
TALLOW_BUNDLED(CopySign, hn::CopySign)
TALLOW_BUNDLED(NanMask, BitsIfNan)
TALLOW_BUNDLED(Or, hn::Or)
TALLOW_BUNDLED(Ceil, hn::Ceil)
TALLOW_BUNDLED(Floor, hn::Floor)
TALLOW_BUNDLED(Round, hn::Round)
TALLOW_BUNDLED(Truncate, hn::Trunc)
TALLOW_BUNDLED(PowerOfTwo, ShiftIntoExponent)
#undef TALLOW_BUNDLED

HWY_INLINE Bundle Clamped(const Bundle& x, float min, float max) {
  return ClampMax(ClampMin(x, Splat(min)), Splat(max));
}

// As ForEachVector, but begins with bundles.
template <typename Function>
HWY_INLINE void ForEachBundle(int64_t count, const Function& visit) {
  int64_t i = 0;
  for (; i + kBundled * kLanes <= count; i += kBundled * kLanes) visit(i, Bundle());
  ForEachVector(count - i, [&](int64_t j, auto lanes) TALLOW_LAMBDA { visit(i + j, lanes); });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
