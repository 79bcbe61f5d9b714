// The geometry of convolution and pooling. Their tensors are [batch, spatial..., channels], with 2
// or 3 spatial dimensions.
#pragma once

#include <cstdint>

#include "kernels/ops/window.h"
#include "runtime/executor/operator.h"

namespace tallow::ops {

struct WindowAxis : SlidingAxis<> {
  // The input position that a tap of the kernel joins to an output position, or -1.
  int64_t Source(bool transposed, int64_t position, int64_t tap) const {
    int64_t source = position * stride - before + tap * dilation;
    if (transposed) {
      source = position + before - tap * dilation;
      if (source % stride != 0) return -1;
      source /= stride;
    }
    return source >= 0 && source < input ? source : -1;
  }

  int64_t input = 1;
  int64_t output = 1;
};

// Always three axes: a 2-D window has depth 1.
struct Window {
  // The call must have passed CheckWindow.
  explicit Window(const KernelContext& call);

  int64_t input_pixels() const { return axes[0].input * axes[1].input * axes[2].input; }
  int64_t output_pixels() const { return axes[0].output * axes[1].output * axes[2].output; }

  // From a flat output pixel to its position on each axis. Returns the image's number.
  int64_t Locate(int64_t pixel, int64_t position[3]) const {
    for (int i = 2; i >= 0; --i) {
      position[i] = pixel % axes[i].output;
      pixel /= axes[i].output;
    }
    return pixel;
  }

  // Calls visit(tap, input pixel) for each tap of the kernel that joins this output pixel to one.
  template <typename Function>
  void ForEachTap(bool transposed, int64_t pixel, const Function& visit) const {
    int64_t position[3];
    const int64_t image = Locate(pixel, position);
    for (int64_t k = 0, tap = 0; k < axes[0].kernel; ++k) {
      const int64_t z = axes[0].Source(transposed, position[0], k);
      for (int64_t j = 0; j < axes[1].kernel; ++j) {
        const int64_t y = axes[1].Source(transposed, position[1], j);
        for (int64_t i = 0; i < axes[2].kernel; ++i, ++tap) {
          const int64_t x = axes[2].Source(transposed, position[2], i);
          if (z >= 0 && y >= 0 && x >= 0)
            visit(tap, ((image * axes[0].input + z) * axes[1].input + y) * axes[2].input + x);
        }
      }
    }
  }

  WindowAxis axes[3];
};

// The ranks, and that the integers are small enough to compute with.
Status CheckWindow(const KernelContext& call, int64_t groups_or_divisor,
                   const WindowAttrs<>& window);

// That the output's size on this axis is the number of steps that the window can take.
Status CheckSliding(const KernelContext& call, const WindowAxis& axis);

}  // namespace tallow::ops
