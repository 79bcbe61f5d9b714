#include "runtime/platform/heap.h"

#include <cstdlib>

namespace tallow {
namespace {

class HeapAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes) override {
    void* memory = nullptr;
    return posix_memalign(&memory, kDataAlignment, bytes) == 0 ? memory : nullptr;
  }
  void Free(void* memory) override { std::free(memory); }
};

HeapAllocator heap;

}  // namespace

Allocator& Heap() { return heap; }

}  // namespace tallow
