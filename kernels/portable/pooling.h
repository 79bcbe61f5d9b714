// The geometry of pooling, as the portable and the SIMD kernels see it.
#pragma once

#include "kernels/operators.h"
#include "kernels/portable/window.h"

namespace tallow::ops {

// The input positions under a window, on one axis.
struct Reach {
  Reach(const WindowAxis& axis, int64_t position) : step(axis.kernel == 0 ? 1 : axis.dilation) {
    if (axis.kernel == 0) {
      begin = position * axis.input / axis.output;
      end = ((position + 1) * axis.input + axis.output - 1) / axis.output;
      padded_length = end - begin;
      return;
    }
    begin = position * axis.stride - axis.before;
    // Padding beyond `before` comes from ceil_mode, and PyTorch does not count it.
    end = std::min(begin + axis.extent(), axis.input + std::min(axis.before, axis.after));
    padded_length = end - begin;
    end = std::min(end, axis.input);
    if (begin < 0) begin += (step - 1 - begin) / step * step;
  }

  int64_t step;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t padded_length = 0;
};

struct Patch {
  Patch(const Window& window, const int64_t position[3])
      : window(window),
        z(window.axes[0], position[0]),
        y(window.axes[1], position[1]),
        x(window.axes[2], position[2]) {}

  template <typename Function>
  void ForEachPixel(const Function& visit) const {
    for (int64_t k = z.begin; k < z.end; k += z.step) {
      for (int64_t j = y.begin; j < y.end; j += y.step) {
        const int64_t line = (k * window.axes[1].input + j) * window.axes[2].input;
        for (int64_t i = x.begin; i < x.end; i += x.step) visit(line + i);
      }
    }
  }

  // For an average of `count` pixels, given the divisor of PoolAttrs.
  template <typename T>
  T Divisor(int64_t rule, int64_t count) const {
    if (rule != kCountWithPadding) return static_cast<T>(rule == kCountInside ? count : rule);
    return static_cast<T>(z.padded_length * y.padded_length) * static_cast<T>(x.padded_length);
  }

  const Window& window;
  Reach z, y, x;
};

Status CheckPool(const KernelContext& call, const PoolAttrs<>& attrs);

// Is given each output pixel's patch, and where the pixel and its image start, in elements.
using PatchVisitor = FunctionRef<void(int thread, const Patch&, int64_t target, int64_t image)>;
void ForEachPatch(const KernelContext& call, PatchVisitor visit);

}  // namespace tallow::ops
