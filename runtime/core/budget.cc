#include "runtime/core/budget.h"

namespace tallow {

// Each block's size lies in a header before it.
void* Budget::Allocate(size_t bytes) {
  if (bytes > SIZE_MAX - kDataAlignment || !Charge(bytes + kDataAlignment)) return nullptr;
  void* block = source_.Allocate(bytes + kDataAlignment);
  if (block == nullptr) {
    Refund(bytes + kDataAlignment);
    return nullptr;
  }
  *static_cast<size_t*>(block) = bytes + kDataAlignment;
  return static_cast<uint8_t*>(block) + kDataAlignment;
}

void Budget::Free(void* memory) {
  if (memory == nullptr) return;
  void* block = static_cast<uint8_t*>(memory) - kDataAlignment;
  Refund(*static_cast<size_t*>(block));
  source_.Free(block);
}

bool Budget::Charge(uint64_t bytes) {
  const bool fits = FitsWithin(used_, bytes, limit_);
  has_refused_ |= !fits;
  if (fits) used_ += bytes;
  return fits;
}

}  // namespace tallow
