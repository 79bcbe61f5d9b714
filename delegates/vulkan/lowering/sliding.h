// The input pixels that some of a window's output pixels read.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/ops/window.h"

namespace tallow::vulkan {

// Position i reads i * stride + origin + tap * dilation.
struct Sliding {
  int64_t extent = 1;
  int64_t size = 1;  // of the input
  int64_t stride = 1;
  int64_t origin = 0;
  int64_t dilation = 1;  // may be negative
  int64_t taps = 1;
};

// From the innermost axis out.
using Slidings = std::array<Sliding, 3>;

// The first and the last input pixel, by whole lines or planes.
inline std::pair<int64_t, int64_t> PixelsRead(const Slidings& axes, int64_t first, int64_t last) {
  int top = 2;
  while (top > 0 && axes[top].size == 1 && axes[top].extent == 1) --top;
  int64_t outputs = 1;
  int64_t inputs = 1;
  for (int i = 0; i < top; ++i) {
    outputs *= axes[i].extent;
    inputs *= axes[i].size;
  }
  const Sliding& axis = axes[top];
  if (inputs * axis.size == 0) return {0, -1};
  const auto line = [&](int64_t pixel, int64_t reach) {
    const int64_t position = pixel / outputs % axis.extent * axis.stride + axis.origin + reach;
    return pixel / outputs / axis.extent * axis.size +
           std::clamp<int64_t>(position, 0, axis.size - 1);
  };
  const int64_t span = std::max<int64_t>(axis.taps - 1, 0) * axis.dilation;
  return {line(first, std::min<int64_t>(span, 0)) * inputs,
          (line(last, std::max<int64_t>(span, 0)) + 1) * inputs - 1};
}

// For a probe: makes a window small, and keeps whether it is pointwise.
inline void Shrink(ops::SlidingAxis<>& axis) {
  axis.kernel = std::min<int64_t>(axis.kernel, 3);
  axis.stride = std::min<int64_t>(axis.stride, 2);
  axis.dilation = std::min<int64_t>(axis.dilation, 2);
  axis.before = axis.before != 0 ? 1 : 0;
  axis.after = axis.after != 0 ? 1 : 0;
}

}  // namespace tallow::vulkan
