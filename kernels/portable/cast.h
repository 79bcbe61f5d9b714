#pragma once

#include "runtime/core/tensor.h"

namespace tallow::ops {

// Contiguous elements of one type, as those of another. They may lie in the same place.
struct Conversion {
  const void* from;
  DType from_type;
  void* to;
  DType to_type;
  int64_t count;
};

void ConvertPortably(const Conversion& conversion);

}  // namespace tallow::ops
