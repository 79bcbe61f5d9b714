// The weights of interpolation, as the portable and the SIMD kernel see them.
#pragma once

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"

namespace tallow::ops {

inline constexpr int64_t kCubicTaps = 4;

// Positions are computed in the tensor's own precision, as PyTorch does: it decides the ties.
template <typename T>
struct Resampler {
  // There must be room for as many weights as the input has positions, plus kCubicTaps.
  Resampler(const KernelContext& call, T* weights)
      : Resampler(call, Decode<ResizeAttrs>(call), weights) {}

  Resampler(const KernelContext& call, const ResizeAttrs<>& attrs, T* weights)
      : mode(attrs.interpolation),
        align_corners(attrs.align_corners),
        is_general(attrs.is_general.value_or(0) != 0),
        input(call.input(0).shape[attrs.axis]),
        output(call.output().shape[attrs.axis]),
        weights(weights) {
    if (align_corners) {
      scale = output > 1 ? static_cast<T>(input - 1) / static_cast<T>(output - 1) : 0;
    } else {
      scale = attrs.scale_factor ? static_cast<T>(1 / *attrs.scale_factor)
                                 : static_cast<T>(input) / static_cast<T>(output);
    }
    if (!is_general && (mode == kNearest || mode == kNearestExact))
      scale = static_cast<float>(scale);
  }

  // Sets `first`, `count` and the weights for one output position.
  void Aim(int64_t position) {
    const auto at = static_cast<T>(position);

    const T source = align_corners ? scale * at : std::fma(scale, at + T(0.5), T(-0.5));
    count = 1;
    weights[0] = 1;
    if (mode == kNearest || mode == kNearestExact) {
      first = Nearest(position);
    } else if (input == output && mode != kBicubic) {
      first = position;
      // PyTorch adds the same element with a weight of 0, which makes an infinity NaN.
      if (mode == kBilinear) weights[count++] = 0;
    } else if (mode == kBilinear) {
      first = Floor(std::max<T>(source, 0));
      weights[count++] = Clamped<T>(source - static_cast<T>(first), 0, 1);
      weights[0] = 1 - weights[1];
    } else if (mode == kBicubic) {
      first = Floor(source) - 1;
      const T fraction = Clamped<T>(source - static_cast<T>(first + 1), 0, 1);
      // Adding 1 and taking it away again would lose the fraction's last digits.
      const T distances[kCubicTaps] = {fraction + 1, fraction, 1 - fraction, (1 - fraction) + 1};
      for (count = 0; count < kCubicTaps; ++count)
        weights[count] = CubicWeight<T>(distances[count], -0.75);
    } else {
      AimAntialiased(scale * (at + T(0.5)));
    }
  }

  // The input position that a weight belongs to.
  int64_t Source(int64_t tap) const {
    if (mode == kBilinear && input == output) return first;
    return std::clamp<int64_t>(first + tap, 0, input - 1);
  }

  // PyTorch has a general kernel and one for small or channels-last images, which differ.
  int64_t Nearest(int64_t position) const {
    const auto at = static_cast<T>(position);
    if (mode == kNearest) {
      const bool is_whole = !is_general && (output == input || output == 2 * input);
      return is_whole ? position / (output / input) : Floor(static_cast<float>(scale * at));
    }
    if (!is_general) return Floor(static_cast<float>(scale * (at + T(0.5))));
    return Floor(static_cast<float>(std::max<T>(std::fma(scale, at + T(0.5), T(-0.5)), 0) + 0.5));
  }

  void AimAntialiased(T centre) {
    const bool cubic = mode == kBicubicAntialiased;
    const T stretch = std::max<T>(scale, 1);
    const T support = cubic ? 2 * stretch : stretch;
    first = Floor(std::max<T>(centre - support + T(0.5), 0));
    count = std::max<int64_t>(Floor(centre + support - T(0.5)) + 1 - first, 0);
    T total = 0;
    for (int64_t i = 0; i < count; ++i) {
      const T distance = (static_cast<T>(first + i) - centre + T(0.5)) / stretch;
      total += weights[i] =
          cubic ? CubicWeight<T>(distance, -0.5) : std::max<T>(1 - std::fabs(distance), 0);
    }
    for (int64_t i = 0; i < count && total != 0; ++i) weights[i] /= total;
  }

  // Kept from -1 to the last position, whatever the scale.
  int64_t Floor(T x) const {
    if (!(x >= 0)) return -1;
    return x < static_cast<T>(input) ? std::min(static_cast<int64_t>(x), input - 1) : input - 1;
  }

  int64_t mode;
  bool align_corners;
  bool is_general;
  int64_t input;
  int64_t output;
  T* weights;
  T scale = 0;
  int64_t first = 0;
  int64_t count = 0;
};

}  // namespace tallow::ops
