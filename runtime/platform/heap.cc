#include "runtime/platform/heap.h"

#include <sys/mman.h>

#include <cstdlib>

namespace tallow {
namespace {

class HeapAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    void* memory = nullptr;
    const size_t huge_bytes = bytes - bytes % kHugePageBytes;
    if (posix_memalign(&memory, huge_bytes > 0 ? kHugePageBytes : kDataAlignment, bytes) != 0)
      return nullptr;
#ifdef MADV_HUGEPAGE
    // Fewer page faults and TLB misses. Only whole pages ask, so that no memory is wasted.
    if (huge_bytes > 0) madvise(memory, huge_bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }
  void Free(void* memory) override { std::free(memory); }
};

HeapAllocator heap;

}  // namespace

Allocator& Heap() { return heap; }

}  // namespace tallow
