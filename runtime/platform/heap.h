#pragma once

#include "runtime/core/memory.h"

namespace tallow {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// The process's heap. Any thread may use it.
Allocator& Heap();
// For blocks that come and go with each run. Either heap frees the other's.
Allocator& ResultHeap();

// Zeroes memory from these heaps. A large block then takes memory only where it is written again.
void ZeroLazily(Span<uint8_t> memory);

}  // namespace tallow
