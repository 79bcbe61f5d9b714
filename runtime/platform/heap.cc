#include "runtime/platform/heap.h"

#include <cstring>

#include "runtime/platform/system.h"

namespace tallow {
namespace {

class HeapAllocator final : public Allocator {
 public:
  explicit constexpr HeapAllocator(size_t least_huge) : least_huge_(least_huge) {}

  void* Allocate(size_t bytes) override {
    const size_t huge_bytes =
        !os::kHasHugePages || bytes < least_huge_ ? 0 : bytes - bytes % kHugePageBytes;
    void* memory = os::AllocateAligned(huge_bytes > 0 ? kHugePageBytes : kDataAlignment, bytes);
    // Fewer page faults and TLB misses. Only whole pages ask, so that no memory is wasted.
    if (memory != nullptr && huge_bytes > 0)
      os::Advise({static_cast<uint8_t*>(memory), huge_bytes}, os::Advice::kHugePages);
    return memory;
  }
  void Free(void* memory) override { os::FreeAligned(memory); }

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

void ZeroLazily(Span<uint8_t> memory) {
  // For less, the page faults would cost more than the memory is worth.
  constexpr size_t kLeastBytes = size_t{256} << 10;
  uint8_t* rest = memory.data();
  if (memory.size() >= kLeastBytes) {
    const size_t page = os::MappingUnit();
    const size_t head = -reinterpret_cast<uintptr_t>(rest) % page;
    const size_t whole = (memory.size() - head) / page * page;
    std::memset(rest, 0, head);
    rest += os::ReplaceWithZeroPages({rest + head, whole}) ? head + whole : head;
  }
  std::memset(rest, 0, static_cast<size_t>(memory.end() - rest));
}

}  // namespace tallow
