// How kernels split their work among threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/executor/operator.h"

namespace tallow::simd {

// Unlike sizeof, it has 64 bits on every target, so a size that it multiplies is never narrowed.
inline constexpr uint64_t kFloatBytes = sizeof(float);

constexpr int64_t DivideUp(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }

// Rounds a count of floats up, so that what follows them begins a cache line.
constexpr int64_t WholeLines(int64_t floats) { return DivideUp(floats, 16) * 16; }

// One of `parts` runs that cover `count` things and differ in length by at most 1.
struct Share {
  Share(int64_t count, int64_t parts, int64_t part)
      : first(count / parts * part + std::min(part, count % parts)),
        count(count / parts + (part < count % parts ? 1 : 0)) {}
  int64_t end() const { return first + count; }

  int64_t first;
  int64_t count;
};

// Calls visit(thread, Share) so as to cover `count` things, which each touch this many elements.
template <typename Function>
void InShares(const KernelContext& call, int64_t count, int64_t elements_each,
              const Function& visit) {
  // Less than this is not worth handing to another thread.
  constexpr int64_t kElementsPerTask = 8192;
  // More tasks than threads let a fast core take over from a slow one.
  const int64_t most =
      call.thread_count() == 1 ? 1 : std::min<int64_t>(count, 8 * call.thread_count());
  const int64_t least_count = DivideUp(kElementsPerTask, std::max<int64_t>(elements_each, 1));
  const int64_t tasks = std::max<int64_t>(std::min(count / least_count, most), 1);
  call.ParallelFor(tasks,
                   [&](int thread, int64_t task) { visit(thread, Share(count, tasks, task)); });
}

}  // namespace tallow::simd
