#include "delegates/xnnpack/backend/allocation.h"

#include <cstdlib>
#include <cstring>

namespace tallow::xnnpack {
namespace {

thread_local AllocationScope* current = nullptr;

// Lies just before each block.
struct Header {
  Allocator* source;  // null for malloc
  void* start;
  size_t bytes;
};

Header& HeaderOf(void* block) { return static_cast<Header*>(block)[-1]; }

void* AllocateAligned(void* /*context*/, size_t alignment, size_t bytes) {
  size_t room = sizeof(Header) + alignment + std::min(bytes, SIZE_MAX / 2);
  void* start = current != nullptr ? current->Allocate(room) : std::malloc(room);
  if (start == nullptr) return nullptr;
  void* block = static_cast<Header*>(start) + 1;
  std::align(alignment, bytes, block, room);
  HeaderOf(block) = {current != nullptr ? &current->source() : nullptr, start, bytes};
  return block;
}

void* Allocate(void* context, size_t bytes) {
  return AllocateAligned(context, alignof(std::max_align_t), bytes);
}

void Free(void* /*context*/, void* block) {
  if (block == nullptr) return;
  const Header header = HeaderOf(block);
  if (header.source != nullptr) return header.source->Free(header.start);
  std::free(header.start);
}

void* Reallocate(void* context, void* block, size_t bytes) {
  void* moved = Allocate(context, bytes);
  if (moved == nullptr || block == nullptr) return moved;
  std::memcpy(moved, block, std::min(bytes, HeaderOf(block).bytes));
  Free(context, block);
  return moved;
}

}  // namespace

const xnn_allocator kAllocator = {nullptr, Allocate, Reallocate, Free, AllocateAligned, Free};

AllocationScope::AllocationScope(Allocator& source)
    : source_(source), outer_(std::exchange(current, this)) {}
AllocationScope::~AllocationScope() { current = outer_; }

void* AllocationScope::Allocate(size_t bytes) {
  void* memory = bytes <= static_cast<size_t>(kMaxTensorBytes) ? source_.Allocate(bytes) : nullptr;
  has_failed_ |= memory == nullptr;
  return memory;
}

}  // namespace tallow::xnnpack
