#pragma once

#include "runtime/core/memory.h"

namespace tallow {

// The process's heap. Any thread may use it.
Allocator& Heap();

}  // namespace tallow
