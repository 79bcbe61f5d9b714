#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckSearchSorted(const KernelContext& call) {
  const Shape& bounds = call.input(0).shape;
  const Shape& values = call.input(1).shape;
  TALLOW_REQUIRE(call, HaveOneType(call) && bounds.rank == 2 && values.rank == 2);
  TALLOW_REQUIRE(call, bounds[0] == values[0]);
  return call.ExpectOutput(DType::kInt64, values);
}

// It looks where PyTorch does, so that the two agree on bounds with NaN too. Several searches go
// together, as each step waits for memory.
template <typename T>
void Search(const T* bounds, int64_t length, const T* values, int count, bool right,
            int64_t* starts) {
  int64_t lengths[8];
  std::fill_n(starts, count, 0);
  std::fill_n(lengths, count, length);
  for (int64_t longest = length; longest > 0; longest /= 2) {
    for (int i = 0; i < count; ++i) {
      if (lengths[i] == 0) continue;
      const int64_t half = lengths[i] / 2;
      const T middle = bounds[starts[i] + half];
      const int64_t goes_on = (right ? middle > values[i] : middle >= values[i]) ? 0 : 1;
      starts[i] += -goes_on & (half + 1);
      lengths[i] = (lengths[i] - goes_on) / 2;
    }
  }
}

Status RunSearchSorted(const KernelContext& call) {
  constexpr int64_t kTogether = 8;
  constexpr int64_t kPerTask = 1024;
  const bool right = Decode<SearchAttrs>(call).right;
  const int64_t length = call.input(0).shape[1];
  const Shape& shape = call.output().shape;
  const int64_t tasks = (shape[1] + kPerTask - 1) / kPerTask;
  return Dispatch<kNumbers>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    call.ParallelFor(shape[0] * tasks, [&](int /*thread*/, int64_t task) {
      const int64_t row = task / tasks;
      const int64_t first = row * shape[1] + task % tasks * kPerTask;
      const int64_t end = std::min(first + kPerTask, (row + 1) * shape[1]);
      for (int64_t at = first; at < end; at += kTogether) {
        Search(call.input(0).as<T>() + row * length, length, call.input(1).as<T>() + at,
               static_cast<int>(std::min(kTogether, end - at)), right,
               call.output().as<int64_t>() + at);
      }
    });
  });
}

}  // namespace

// Inputs: rows of sorted bounds, a row of values for each. Gives how many bounds come before each.
const Operator kSearchSorted =
    Define<SearchAttrs>("search_sorted", kNumbers, {2}, CheckSearchSorted, RunSearchSorted);

}  // namespace tallow::ops
