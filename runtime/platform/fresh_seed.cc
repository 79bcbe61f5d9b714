#include "runtime/platform/fresh_seed.h"

#include <unistd.h>

#include <atomic>
#include <ctime>

#include "runtime/platform/packed_file.h"

namespace tallow {

// Unlike std::random_device, none of this can fail.
uint64_t FreshSeed() {
  static std::atomic<uint32_t> calls{0};
  timespec date = {};
  timespec uptime = {};
  clock_gettime(CLOCK_REALTIME, &date);
  clock_gettime(CLOCK_MONOTONIC, &uptime);
  const int64_t facts[] = {date.tv_sec,    date.tv_nsec, uptime.tv_sec,
                           uptime.tv_nsec, getpid(),     reinterpret_cast<intptr_t>(&calls),
                           ++calls};
  return QuickChecksum(BytesOf(&facts));
}

}  // namespace tallow
