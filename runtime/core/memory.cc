#include "runtime/core/memory.h"

namespace tallow {

void* Arena::Allocate(size_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(block_.data()) + used_;
  const size_t start = used_ + (0 - address) % kDataAlignment;
  if (!FitsWithin(start, bytes, block_.size())) return nullptr;
  used_ = start + bytes;
  return block_.data() + start;
}

Status AllocateElements(Allocator& allocator, uint64_t count, size_t element_bytes,
                        Diagnostic& diagnostic, void** memory) {
  const bool too_large = count > static_cast<size_t>(kMaxTensorBytes) / element_bytes;
  *memory = too_large ? nullptr : allocator.Allocate(static_cast<size_t>(count) * element_bytes);
  if (*memory != nullptr) return {};
  return TALLOW_FAIL(diagnostic, kOutOfMemory, "cannot allocate {} bytes", count * element_bytes);
}

}  // namespace tallow
