// The integers of a convolution's node, by name. kernels/portable/window.h has their order.
#pragma once

#include "compiler/ir/graph.h"
#include "kernels/portable/window.h"

namespace tallow::compiler {

inline const Size& GroupsOf(const Node& convolution) { return convolution.ints[0]; }

// Along one spatial axis, counted from 0.
struct WindowInts {
  WindowInts(const Node& node, size_t axis)
      : WindowInts(node.ints, 1 + axis * ops::kIntsPerWindowAxis) {}

  // Whether it has this size, and neither skips nor spreads.
  bool IsDense(int64_t size) const { return kernel == size && stride == 1 && dilation == 1; }
  bool IsPointwise() const { return IsDense(1) && before == 0 && after == 0; }

  const Size& kernel;
  const Size& stride;
  const Size& dilation;
  const Size& before;  // padding
  const Size& after;

 private:
  WindowInts(const Dims& ints, size_t first)
      : kernel(ints[first]),
        stride(ints[first + 1]),
        dilation(ints[first + 2]),
        before(ints[first + 3]),
        after(ints[first + 4]) {}
};

}  // namespace tallow::compiler
