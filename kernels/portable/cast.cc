// Elements pass through the widest float or integer, so the code grows with the number of types and
// not with its square.
#include "kernels/portable/cast.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/types.h"
#include "runtime/core/half.h"

namespace tallow::ops {
namespace {

struct Bool {
  uint8_t byte;
};

template <typename T>
constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

template <DType kType, typename T, typename Function>
void VisitIf(const Tensor& tensor, const Function& function) {
  if constexpr (Contains(kBuiltTypes, kType)) {
    if (tensor.type == kType) function(tensor.as<T>());
  }
}

template <typename Function>
void VisitData(const Tensor& tensor, const Function& function) {
  VisitIf<DType::kFloat32, float>(tensor, function);
  VisitIf<DType::kFloat64, double>(tensor, function);
  VisitIf<DType::kFloat16, Float16>(tensor, function);
  VisitIf<DType::kBFloat16, BFloat16>(tensor, function);
  VisitIf<DType::kInt64, int64_t>(tensor, function);
  VisitIf<DType::kInt32, int32_t>(tensor, function);
  VisitIf<DType::kInt16, int16_t>(tensor, function);
  VisitIf<DType::kInt8, int8_t>(tensor, function);
  VisitIf<DType::kUInt8, uint8_t>(tensor, function);
  VisitIf<DType::kBool, Bool>(tensor, function);
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (std::is_same_v<From, Bool>) {
    return value.byte != 0;
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (kIsHalf<From> || kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // C++ and PyTorch leave what is out of range undefined. This is what x86 gives.
    return static_cast<To>(std::fabs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

template <typename Wide>
void CastThrough(const Tensor& input, const Tensor& output) {
  constexpr int64_t kChunk = 64;
  Wide chunk[kChunk] = {};
  const int64_t total = input.count();
  for (int64_t start = 0; start < total; start += kChunk) {
    const int64_t count = std::min(kChunk, total - start);
    VisitData(input, [&](const auto* from) {
      for (int64_t i = 0; i < count; ++i) chunk[i] = Convert<Wide>(from[start + i]);
    });
    VisitData(output, [&](auto* to) {
      using To = std::remove_pointer_t<decltype(to)>;
      for (int64_t i = 0; i < count; ++i) to[start + i] = Convert<To>(chunk[i]);
    });
  }
}

Status CheckCast(const KernelContext& call) {
  TALLOW_REQUIRE(call, Contains(kBuiltTypes, call.output().type));
  return call.ExpectOutput(call.output().type, call.input(0).shape);
}

Status RunCast(const KernelContext& call) {
  ConvertPortably({call.input(0).data, call.input(0).type, call.output().data, call.output().type,
                   call.output().count()});
  return {};
}

}  // namespace

void ConvertPortably(const Conversion& conversion) {
  const Tensor from = {
      const_cast<void*>(conversion.from), conversion.from_type, {conversion.count}};
  (IsFloat(from.type)
       ? CastThrough<double>
       : CastThrough<int64_t>)(from, {conversion.to, conversion.to_type, from.shape});
}

const Operator kCast = {"cast", kAnyType, {1}, CheckCast, RunCast, kElementwise | kKeepsRange};

}  // namespace tallow::ops
