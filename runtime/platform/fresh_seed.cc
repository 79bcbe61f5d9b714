#include "runtime/platform/fresh_seed.h"

#include <atomic>
#include <chrono>

#include "runtime/platform/packed_file.h"
#include "runtime/platform/system.h"

namespace tallow {

// Unlike std::random_device, none of this can fail.
uint64_t FreshSeed() {
  static std::atomic<uint32_t> calls{0};
  const int64_t facts[] = {std::chrono::system_clock::now().time_since_epoch().count(),
                           std::chrono::steady_clock::now().time_since_epoch().count(),
                           os::ProcessId(), reinterpret_cast<intptr_t>(&calls), ++calls};
  return QuickChecksum(BytesOf(&facts));
}

}  // namespace tallow
