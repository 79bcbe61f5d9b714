// The parts of the convolution kernels that the kernel for stacks shares.
#pragma once

#include "kernels/portable/window.h"
#include "kernels/simd/gemm.h"

namespace tallow::simd {

// Whether the input's pixels are the rows of the matrix product already.
bool IsPointwise(const ops::Window& window);

// Copies one group's part of the input under the windows of `count` output pixels, each into a row.
void Gather(const Call& call, const ops::Window& window, int64_t group, int64_t pixel,
            int64_t count, Rows<float> rows);

// The lines of one image. Line y is at y % count, so a few of them can serve as a ring.
struct ImageLines {
  const float* data;
  int64_t count;
};

// Gives line y of a depthwise convolution. The rows of `line` are its pixels.
void ConvolveDepthwise(const Product& line, const ops::Window& window, ImageLines input, int64_t y);

}  // namespace tallow::simd
