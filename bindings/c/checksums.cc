// For the Python package, and in no header. It tells whether PyTorch's weights have changed.
#include "bindings/c/handles.h"

struct tallow_private_run {
  const uint8_t* start;
  size_t bytes;
};

// The executor, which may be null, lends its threads.
extern "C" TALLOW_API void tallow_private_checksums(tallow_executor* executor,
                                                    const tallow_private_run* runs, size_t count,
                                                    uint64_t* checksums) {
  const auto sum = [&](int /*thread*/, int64_t i) {
    checksums[i] = tallow::QuickChecksum({runs[i].start, runs[i].bytes});
  };
  tallow::Threads threads;
  tallow::Diagnostic ignored;
  if (executor != nullptr) threads.Share(executor->session.threads());
  if (threads.Revive(ignored).ok()) return threads.ParallelFor(static_cast<int64_t>(count), sum);
  tallow::Threads().ParallelFor(static_cast<int64_t>(count), sum);
}
