// Loads of narrow weights as float32.
#if defined(TALLOW_SIMD_NARROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_SIMD_NARROW_INL_H
#undef TALLOW_SIMD_NARROW_INL_H
#else
#define TALLOW_SIMD_NARROW_INL_H
#endif

#include "kernels/cpu/gemm.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <typename T>
HWY_INLINE V LoadWeights(const T* from) {
  const auto narrow = hn::LoadU(hn::Rebind<T, D>(), from);
  if constexpr (std::is_same_v<T, float>) {
    return narrow;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return hn::ConvertTo(D(), hn::PromoteTo(hn::RebindToSigned<D>(), narrow));
  } else {
    return hn::PromoteTo(D(), narrow);
  }
}

// Calls the function with the address of float weights, as a pointer to their type.
template <typename Function>
HWY_INLINE auto WithFloatType(Weights weights, const Function& function) {
  if (weights.type == DType::kFloat16)
    return function(static_cast<const hwy::float16_t*>(weights.data));
  if (weights.type == DType::kBFloat16)
    return function(static_cast<const hwy::bfloat16_t*>(weights.data));
  return function(weights.floats());
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
