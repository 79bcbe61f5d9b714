// macOS and iOS.
#ifdef __APPLE__

#include <malloc/malloc.h>
#include <sys/mman.h>
#include <sys/sysctl.h>

#include "pthreadpool.h"
#include "runtime/platform/system.h"

namespace tallow::os {

void Advise(Bytes pages, Advice advice) {
  if (advice == Advice::kHugePages) return;
  madvise(const_cast<uint8_t*>(pages.data()), pages.size(),
          advice == Advice::kPopulate ? MADV_WILLNEED : MADV_DONTNEED);
}

bool ReplaceWithZeroPages(Span<uint8_t> pages) {
  return mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
              MAP_FIXED | MAP_PRIVATE | MAP_ANON, -1, 0) == pages.data();
}

void ReturnFreeMemory() { malloc_zone_pressure_relief(nullptr, 0); }

int DefaultThreadCount() {
  // Before iOS 15 and macOS 12, the system does not tell the kinds of core apart.
  for (const char* name : {"hw.perflevel0.physicalcpu", "hw.physicalcpu"}) {
    int count = 0;
    size_t bytes = sizeof(count);
    if (sysctlbyname(name, &count, &bytes, nullptr, 0) == 0 && count > 0) return count;
  }
  return 1;
}

pthreadpool* CreateThreadPool(int count) { return pthreadpool_create(count); }
void DestroyThreadPool(pthreadpool* pool) { pthreadpool_destroy(pool); }
bool MayUseTiles() { return false; }

}  // namespace tallow::os

#endif
