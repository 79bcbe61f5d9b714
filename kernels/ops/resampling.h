// The attributes of the operators that interpolate.
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

// Stored in files.
enum Interpolation : uint8_t {
  kBilinear,
  kNearest,
  kBicubic,
  kNearestExact,
  kBilinearAntialiased,
  kBicubicAntialiased,
};

template <typename Int = int64_t>
struct ResizeAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, interpolation, align_corners, is_general, scale_factor);
  }

  int axis = 0;
  int interpolation = kBilinear;
  bool align_corners = false;
  // Unless 0, the nearest element is that of PyTorch's general kernel.
  std::optional<Int> is_general = {};
  std::optional<double> scale_factor = {};  // by default, the ratio of the sizes
};

// What lies outside the input. Stored in files.
enum Border : uint8_t { kZeros, kEdge, kReflection };

struct GridSampleAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(interpolation, border, align_corners);
  }

  int interpolation = kBilinear;
  int border = kZeros;
  bool align_corners = false;
};

// As in torchvision. With samples, a bin is the mean of that many points along each side, where 0
// means one for each pixel. Without, it is the maximum of its pixels or, if position-sensitive,
// their mean.
struct RegionAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(samples, is_aligned, is_position_sensitive, scale);
  }

  static constexpr int kNoSamples = -1;

  int samples = 0;
  bool is_aligned = false;             // a pixel's centre lies at a half
  bool is_position_sensitive = false;  // each bin has channels of its own
  double scale = 1;
};

}  // namespace tallow::ops
