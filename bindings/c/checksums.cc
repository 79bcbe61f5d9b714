// For the Python package, and in no header. It tells whether PyTorch's weights have changed.
#include "bindings/c/handles.h"

// Each run of memory is two words: its address and its bytes. The executor, which may be null,
// lends its threads.
extern "C" TALLOW_API void tallow_private_checksums(tallow_executor* executor,
                                                    const uintptr_t* runs, size_t count,
                                                    uint64_t* checksums) {
  const auto sum = [&](int /*thread*/, int64_t i) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    checksums[i] =
        tallow::QuickChecksum({reinterpret_cast<const uint8_t*>(runs[2 * i]), runs[2 * i + 1]});
  };
  tallow::Threads threads;
  tallow::Diagnostic ignored;
  if (executor != nullptr) threads.Share(executor->session.threads());
  if (threads.Revive(ignored).ok()) return threads.ParallelFor(static_cast<int64_t>(count), sum);
  tallow::Threads().ParallelFor(static_cast<int64_t>(count), sum);
}
