#include "runtime/platform/heap.h"

#include <sys/mman.h>

#include <cstdlib>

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

}  // namespace

Allocator& Heap() { return heap; }
Allocator& ResultHeap() { return result_heap; }

void ReturnFreeMemory() {
#if defined(__GLIBC__)
  malloc_trim(0);
#elif defined(__APPLE__)
  malloc_zone_pressure_relief(nullptr, 0);
#endif
}

}  // namespace tallow
