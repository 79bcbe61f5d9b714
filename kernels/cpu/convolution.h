// The parts of the convolution kernels that other kernels share.
#pragma once

#include "kernels/cpu/gemm.h"
#include "kernels/portable/window.h"

namespace tallow::simd {

inline int64_t GroupsOf(const KernelContext& call) {
  return ops::Decode<ops::ConvolutionAttrs>(call).groups;
}

// Whether the input's pixels are the rows of the matrix product already.
bool IsPointwise(const ops::Window& window);

struct Channels {
  int64_t first;
  int64_t count;
};

// Copies the input under the windows of `count` output pixels, each into a row.
void Gather(const Tensor& input, const ops::Window& window, bool transposed, Channels channels,
            int64_t pixel, int64_t count, Rows<float> rows);

// Those rows: the input's own if the window is pointwise, or else gathered into the scratch.
Rows<const float> WindowRows(const Tensor& input, const ops::Window& window, bool transposed,
                             Channels channels, int64_t pixel, int64_t count, Rows<float> scratch);

// The lines of one image. Line y is at y % count, so a few of them can serve as a ring.
struct ImageLines {
  static ImageLines Of(const Tensor& images, int64_t image) {
    return {images.as<float>() + image * images.shape.Count(1, 4), images.shape[1],
            images.shape[3]};
  }

  const float* data;
  int64_t count;
  int64_t channels;
};

// Whether ConvolveDirectly takes groups of so many channels and filters.
bool CanConvolveDirectly(const ops::WindowAxis& across, int64_t depth, int64_t group_filters);

// Gives line y of such a convolution, whose weights are float32 whatever `line` says. The rows of
// `line` are its pixels.
void ConvolveDirectly(const GemmArgs& line, const ops::Window& window, ImageLines input, int64_t y);

}  // namespace tallow::simd
