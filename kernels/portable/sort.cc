#include <algorithm>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

// Sorting copies keeps the order consistent even if another thread writes to the input.
template <typename T>
struct Entry {
  T value;
  int64_t position;
};

Status CheckArgSort(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), input));
  const int64_t wanted = call.output().shape[AxisOf(call)];
  const int64_t length = input.shape[AxisOf(call)];
  TALLOW_REQUIRE(call, wanted <= length);
  call.ReserveScratch(length * sizeof(Entry<int64_t>));
  return call.ExpectOutput(DType::kInt64, WithSize(input.shape, AxisOf(call), wanted));
}

template <typename T>
bool IsBelow(T a, T b) {
  return a < b || (IsNan(b) && !IsNan(a));
}

Status RunArgSort(const KernelContext& call) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  const int64_t wanted = call.output().shape[AxisOf(call)];
  const bool descending = Decode<ArgSortAttrs>(call).descending;
  return Dispatch<kNumbers>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    const auto precedes = [&](const Entry<T>& a, const Entry<T>& b) {
      if (IsBelow(a.value, b.value)) return !descending;
      if (IsBelow(b.value, a.value)) return descending;
      return a.position < b.position;
    };
    Entry<T>* entries = call.scratch<Entry<T>>();
    for (int64_t lane = 0; lane < lanes.count() && !call.IsCancelled(); ++lane) {
      const T* values = call.input(0).as<T>() + lanes.Start(lane);
      int64_t* positions = call.output().as<int64_t>() + lanes.Start(lane, wanted);
      for (int64_t k = 0; k < lanes.length; ++k) entries[k] = {values[k * lanes.inner], k};
      std::partial_sort(entries, entries + wanted, entries + lanes.length, precedes);
      for (int64_t k = 0; k < wanted; ++k) positions[k * lanes.inner] = entries[k].position;
    }
  });
}

}  // namespace

// The first positions in a stable order where NaN is largest, as many as the output holds.
const Operator kArgSort = Define<ArgSortAttrs>("arg_sort", kNumbers, {1}, CheckArgSort, RunArgSort);

}  // namespace tallow::ops
