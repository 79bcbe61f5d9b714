// The operators that are made of strided copies, for a fast kernel with its own way to copy.
#pragma once

#include "kernels/operators.h"
#include "kernels/portable/strided.h"

namespace tallow::ops {

// Of elements of the output's type. The two do not overlap.
using CopyFunction = void (*)(const KernelContext& call, const Shape& shape, const Strided& to,
                              const Strided& from);

#define TALLOW_COPYING_OPS(X) \
  X(AsStrided) X(Concat) X(Expand) X(Pad) X(PadEdges) X(Permute) X(Slice) X(SliceScatter)

// Takes a call of one of those.
void RunCopies(const KernelContext& call, CopyFunction copy);

}  // namespace tallow::ops
