// The family of operators that map pairs of broadcast elements.
#pragma once

#include "kernels/portable/shapes.h"
#include "kernels/portable/strided.h"
#include "kernels/portable/types.h"

namespace tallow::ops {

Status CheckBroadcast(const KernelContext& call, DType result);
Status CheckArithmetic(const KernelContext& call);

template <typename T, typename Function>
void MapRow(const Row& shared, const Function& function) {
  using Value = decltype(function(T(), T()));
  using Result = std::conditional_t<std::is_same_v<Value, bool>, uint8_t, T>;
  const Row row = shared;  // the stores below could otherwise change it
  Result* output = row.start<Result>(0);
  const T* a = row.start<T>(1);
  const T* b = row.start<T>(2);
  if (row.steps[1] == sizeof(T) && row.steps[2] == sizeof(T)) {
    for (int64_t i = 0; i < row.count; ++i) output[i] = function(a[i], b[i]);
  } else if (row.steps[1] == sizeof(T)) {
    const T repeated = *b;
    for (int64_t i = 0; i < row.count; ++i) output[i] = function(a[i], repeated);
  } else {
    for (int64_t i = 0; i < row.count; ++i) output[i] = function(*a, row.at<T>(2, i));
  }
}

void ForEachBroadcastRow(const KernelContext& call, FunctionRef<void(const Row&)> visit);

template <TypeSet kTypes, typename Function>
Status MapPairs(const KernelContext& call, const Function& function) {
  return Dispatch<kTypes>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    if constexpr (std::is_same_v<T, uint8_t>) {
      // Any byte but 0 is a true bool.
      const auto on_bools = [&](T a, T b) { return function(T{a != 0}, T{b != 0}) != 0; };
      if (call.input(0).type == DType::kBool)
        return ForEachBroadcastRow(call, [&](const Row& row) { MapRow<T>(row, on_bools); });
    }
    ForEachBroadcastRow(call, [&](const Row& row) { MapRow<T>(row, function); });
  });
}

}  // namespace tallow::ops

// The expression sees the elements `a` and `b`.
#define TALLOW_BINARY_KERNEL(types, ...)                                      \
  [](const KernelContext& call) {                                             \
    return MapPairs<types>(call, [](auto a, auto b) { return __VA_ARGS__; }); \
  }

#define TALLOW_BINARY(id, name, types, traits, ...)                 \
  const Operator k##id = {name,                                     \
                          types,                                    \
                          {2},                                      \
                          CheckArithmetic,                          \
                          TALLOW_BINARY_KERNEL(types, __VA_ARGS__), \
                          kElementwise | (traits)}
