// Casts, through float32 or int32.
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cast.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

using Words = hn::RebindToSigned<D>;
using VWords = hn::Vec<Words>;

// A bool's byte may be any.
struct Truth {
  uint8_t byte;
};

template <typename T>
constexpr bool kIsWhole = !hwy::IsFloat3264<T>() && !hwy::IsSpecialFloat<T>();

template <typename T>
HWY_INLINE VWords LoadWords(const T* from) {
  if constexpr (std::is_same_v<T, Truth>) {
    return hn::Min(LoadWords(&from->byte), hn::Set(Words(), 1));
  } else if constexpr (sizeof(T) == 8) {
    const auto* halves = reinterpret_cast<const int32_t*>(from);
    return hn::ConcatEven(Words(), hn::LoadU(Words(), halves + kLanes), hn::LoadU(Words(), halves));
  } else if constexpr (sizeof(T) == 4) {
    return hn::LoadU(Words(), from);
  } else {
    return hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

template <typename T>
HWY_INLINE V LoadFloats(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return WholeVector::Load(from);
  } else if constexpr (kIsWhole<T>) {
    return hn::ConvertTo(D(), LoadWords(from));
  } else {
    return hn::PromoteTo(D(), hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

// Four vectors, as narrowing them together takes fewer steps.
constexpr int64_t kAtOnce = 4 * kLanes;

template <typename T, typename Function>
HWY_INLINE void StoreWords(const Function& words, T* to) {
  const hn::Repartition<int16_t, D> shorts;
  if constexpr (sizeof(T) == 1) {
    const auto narrow = [&](int i) TALLOW_LAMBDA {
      if constexpr (std::is_same_v<T, Truth>) return words(i);
      return hn::And(words(i), hn::Set(Words(), 0xff));
    };
    const auto low = hn::OrderedDemote2To(shorts, narrow(0), narrow(1));
    const auto high = hn::OrderedDemote2To(shorts, narrow(2), narrow(3));
    const hn::Repartition<uint8_t, D> bytes;
    if constexpr (std::is_same_v<T, Truth>) {
      const auto all = hn::OrderedDemote2To(hn::RebindToSigned<decltype(bytes)>(), low, high);
      hn::StoreU(hn::Min(hn::BitCast(bytes, all), hn::Set(bytes, 1)), bytes, &to->byte);
    } else {
      hn::StoreU(hn::OrderedDemote2To(bytes, low, high), bytes, reinterpret_cast<uint8_t*>(to));
    }
  } else {
    Unrolled<4>([&](int i) TALLOW_LAMBDA {
      if constexpr (sizeof(T) == 8) {
        const hn::Repartition<int64_t, D> longs;
        const VWords both = words(i);
        hn::StoreU(hn::PromoteLowerTo(longs, both), longs, to + i * kLanes);
        hn::StoreU(hn::PromoteUpperTo(longs, both), longs, to + i * kLanes + kLanes / 2);
      } else {
        hn::StoreU(words(i), Words(), to + i * kLanes);
      }
    });
  }
}

// Whether float32, or int64 that is cast to more than its low bits, can go by way of int32.
template <typename From, typename To>
HWY_INLINE bool FitsWords(const From* from) {
  if constexpr (std::is_same_v<From, int64_t> && !kIsWhole<To>) {
    const hn::Repartition<int64_t, D> longs;
    auto excess = hn::Zero(longs);
    Unrolled<8>([&](int i) TALLOW_LAMBDA {
      excess = hn::Or(excess, hn::Add(hn::LoadU(longs, from + i * kLanes / 2),
                                      hn::Set(longs, int64_t{1} << 31)));
    });
    const hn::RebindToUnsigned<decltype(longs)> bits;
    return hn::AllTrue(bits, hn::Eq(hn::ShiftRight<32>(hn::BitCast(bits, excess)), hn::Zero(bits)));
  } else if constexpr (!kIsWhole<From> && std::is_integral_v<To>) {
    auto fits = hn::FirstN(D(), kLanes);
    Unrolled<4>([&](int i) TALLOW_LAMBDA {
      fits = hn::And(fits, hn::Lt(hn::Abs(LoadFloats(from + i * kLanes)), Splat(0x1p31F)));
    });
    return hn::AllTrue(D(), fits);
  }
  return true;
}

template <typename From, typename To>
HWY_INLINE void ConvertVectors(const From* from, To* to) {
  if constexpr (kIsWhole<To>) {
    constexpr bool kTests = std::is_same_v<To, Truth>;
    StoreWords(
        [&](int i) TALLOW_LAMBDA {
          const From* at = from + i * kLanes;
          if constexpr (!kIsWhole<From>) {
            if (!kTests) return hn::ConvertInRangeTo(Words(), LoadFloats(at));
            return hn::BitCast(Words(), hn::Abs(LoadFloats(at)));
          } else if constexpr (kTests && sizeof(From) == 8) {
            const auto* halves = reinterpret_cast<const int32_t*>(at);
            return hn::Or(LoadWords(at), hn::ConcatOdd(Words(), hn::LoadU(Words(), halves + kLanes),
                                                       hn::LoadU(Words(), halves)));
          } else {
            return LoadWords(at);
          }
        },
        to);
    return;
  } else {
    Unrolled<4>([&](int i) TALLOW_LAMBDA {
      const V value = LoadFloats(from + i * kLanes);
      if constexpr (std::is_same_v<To, float>) {
        WholeVector::Store(value, to + i * kLanes);
      } else {
        const hn::Rebind<To, D> halves;
        hn::StoreU(hn::DemoteTo(halves, value), halves, to + i * kLanes);
      }
    });
  }
}

template <typename From, typename To>
void ConvertAll(const ops::Conversion& conversion) {
  const auto* from = static_cast<const From*>(conversion.from);
  auto* to = static_cast<To*>(conversion.to);
  for (int64_t i = 0, count = conversion.count; i < count; i += kAtOnce) {
    if (HWY_LIKELY(i + kAtOnce <= count && (FitsWords<From, To>(from + i)))) {
      ConvertVectors(from + i, to + i);
    } else {
      ops::ConvertPortably({from + i, conversion.from_type, to + i, conversion.to_type,
                            std::min(kAtOnce, count - i)});
    }
  }
}

using ConvertFunction = void (*)(const ops::Conversion&);

// The other types are rare, and take the portable kernel.
template <typename Function>
ConvertFunction ForType(DType type, const Function& function) {
  switch (type) {
    case DType::kFloat32:
      return function(float{});
      // Without the CPU's instructions, Highway's own rounding ignores NaN and infinity.
#if HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)
    case DType::kFloat16:
      return function(hwy::float16_t{});
#endif
    case DType::kBFloat16:
      return function(hwy::bfloat16_t{});
    case DType::kInt64:
      return function(int64_t{});
    case DType::kInt32:
      return function(int32_t{});
    case DType::kInt8:
      return function(int8_t{});
    case DType::kUInt8:
      return function(uint8_t{});
    case DType::kBool:
      return function(Truth{});
    default:
      return ops::ConvertPortably;
  }
}

void ConvertElements(const ops::Conversion& conversion) {
  ForType(conversion.from_type, [&](auto from) {
    return ForType(conversion.to_type, [](auto to) -> ConvertFunction {
      using From = decltype(from);
      using To = decltype(to);
      constexpr bool kIsRare =
          std::is_same_v<From, To> ||
          (std::is_same_v<From, hwy::bfloat16_t> && !std::is_same_v<To, float>) ||
          (std::is_same_v<To, hwy::bfloat16_t> && !std::is_same_v<From, float>);
      if constexpr (kIsRare) {
        return ops::ConvertPortably;
      } else {
        return ConvertAll<From, To>;
      }
    });
  })(conversion);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ConvertElements);

Status Run(const KernelContext& call) {
  const Tensor& from = call.input(0);
  const Tensor& to = call.output();
  InShares(call, to.count(), 1, [&](int, Share share) {
    Convert({from.as<uint8_t>() + share.first * ElementBytes(from.type), from.type,
             to.as<uint8_t>() + share.first * ElementBytes(to.type), to.type, share.count});
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kCast};

}  // namespace

void Convert(const ops::Conversion& conversion) {
  HWY_DYNAMIC_DISPATCH(ConvertElements)(conversion);
}

const FastKernel kCast = {
    "cast",  kOperators, [](const KernelContext& call) { return call.output().count() >= 32; },
    Run,     nullptr,    nullptr,
    kAnyType};

}  // namespace tallow::simd
#endif
