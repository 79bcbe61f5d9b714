// Linux and Android.
#ifdef __linux__

#include <malloc.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pthreadpool.h"
#include "runtime/platform/linux_cores.h"
#include "runtime/platform/system.h"

namespace tallow::os {

void Advise(Bytes pages, Advice advice) {
  // MADV_POPULATE_READ, which the headers of a build for older systems lack.
  constexpr int kPopulateRead = 22;
  constexpr int kNumbers[] = {MADV_HUGEPAGE, kPopulateRead, MADV_DONTNEED};
  madvise(const_cast<uint8_t*>(pages.data()), pages.size(), kNumbers[static_cast<int>(advice)]);
}

bool ReplaceWithZeroPages(Span<uint8_t> pages) {
  // One row of a cache would otherwise take a whole huge page.
  madvise(pages.data(), pages.size(), MADV_NOHUGEPAGE);
  return madvise(pages.data(), pages.size(), MADV_DONTNEED) == 0;
}

void ReturnFreeMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

int DefaultThreadCount() { return CountThreadsFor(ProcessCores(), ""); }

// New threads inherit the caller's cores, and it may be bound to one.
pthreadpool* CreateThreadPool(int count) {
  cpu_set_t own;
  if (sched_getaffinity(0, sizeof(own), &own) != 0 || CPU_COUNT(&own) != 1)
    return pthreadpool_create(count);
  const CoreSet cores = ProcessCores();
  cpu_set_t all = own;
  for (size_t i = 0; i < cores.size(); ++i) {
    if (cores[i]) CPU_SET(i, &all);
  }
  sched_setaffinity(0, sizeof(all), &all);
  pthreadpool* pool = pthreadpool_create(count);
  sched_setaffinity(0, sizeof(own), &own);
  return pool;
}

void DestroyThreadPool(pthreadpool* pool) { pthreadpool_destroy(pool); }

// Linux saves the tiles only for a process that has asked. It refuses if a signal's stack is too
// small.
bool MayUseTiles() {
#if defined(__x86_64__) && !defined(__ANDROID__)
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace tallow::os

#endif
