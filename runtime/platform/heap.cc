#include "runtime/platform/heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#if defined(__GLIBC__)
#include <malloc.h>
#elif defined(__APPLE__)
#include <malloc/malloc.h>
#endif

namespace tallow {
namespace {

class HeapAllocator final : public Allocator {
 public:
  explicit constexpr HeapAllocator(size_t least_huge) : least_huge_(least_huge) {}

  void* Allocate(size_t bytes) override {
    void* memory = nullptr;
    const size_t huge_bytes = bytes < least_huge_ ? 0 : bytes - bytes % kHugePageBytes;
    if (posix_memalign(&memory, huge_bytes > 0 ? kHugePageBytes : kDataAlignment, bytes) != 0)
      return nullptr;
#ifdef MADV_HUGEPAGE
    // Fewer page faults and TLB misses. Only whole pages ask, so that no memory is wasted.
    if (huge_bytes > 0) madvise(memory, huge_bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }
  void Free(void* memory) override { std::free(memory); }

 private:
  size_t least_huge_;
};

HeapAllocator heap(kHugePageBytes);
// glibc maps a block with such an alignment anew each time, and Linux then zeroes it. It reuses
// others, up to this size.
HeapAllocator result_heap(size_t{32} << 20);

bool ReplaceWithZeroPages(void* pages, size_t bytes) {
#ifdef __linux__
  // One row of a cache would otherwise take a whole huge page.
  madvise(pages, bytes, MADV_NOHUGEPAGE);
  return madvise(pages, bytes, MADV_DONTNEED) == 0;
#else
  return mmap(pages, bytes, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANON, -1, 0) ==
         pages;
#endif
}

}  // namespace

Allocator& Heap() { return heap; }
Allocator& ResultHeap() { return result_heap; }

void ZeroLazily(Span<uint8_t> memory) {
  // For less, the page faults would cost more than the memory is worth.
  constexpr size_t kLeastBytes = size_t{256} << 10;
  uint8_t* rest = memory.data();
  if (memory.size() >= kLeastBytes) {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const size_t head = -reinterpret_cast<uintptr_t>(rest) % page;
    const size_t whole = (memory.size() - head) / page * page;
    std::memset(rest, 0, head);
    rest += ReplaceWithZeroPages(rest + head, whole) ? head + whole : head;
  }
  std::memset(rest, 0, static_cast<size_t>(memory.end() - rest));
}

void ReturnFreeMemory() {
#if defined(__GLIBC__)
  malloc_trim(0);
#elif defined(__APPLE__)
  malloc_zone_pressure_relief(nullptr, 0);
#endif
}

}  // namespace tallow
