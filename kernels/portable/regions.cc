// Pools regions of interest into bins, as torchvision's RoIAlign, RoIPool and their
// position-sensitive forms do. Positions are computed in the tensor's own precision, as there.
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/operators.h"
#include "kernels/ops/resampling.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

constexpr int kRegionNumbers = 5;

// Positions are cut to this, so that they fit an integer and NaN is a number.
template <typename T>
int64_t WholePart(T x) {
  constexpr T kFar = 1 << 30;
  return x > -kFar ? static_cast<int64_t>(std::min(x, kFar)) : -static_cast<int64_t>(kFar);
}

// One side of a region.
template <typename T>
struct RegionSide {
  RegionSide(const RegionAttrs& attrs, T from, T to, int64_t pixels, int64_t bins)
      : pixels(pixels) {
    const auto scale = static_cast<T>(attrs.scale);
    if (attrs.samples == RegionAttrs::kNoSamples) {
      start = std::round(from * scale);
      const T length = std::round(to * scale) - start + (attrs.is_position_sensitive ? 0 : 1);
      step = std::max<T>(length, 1) / static_cast<T>(bins);
      return;
    }
    const T shift = attrs.is_aligned ? 0.5 : 0;
    start = from * scale - shift;
    const T length = to * scale - shift - start;
    step = (attrs.is_aligned ? length : std::max<T>(length, 1)) / static_cast<T>(bins);
    samples = attrs.samples > 0 ? attrs.samples : WholePart(std::ceil(step));
  }

  // The pixel at which a bin begins or, with `is_end`, before which it ends.
  int64_t Edge(int64_t bin, bool is_end, int64_t last) const {
    const T at = static_cast<T>(bin + (is_end ? 1 : 0)) * step;
    return std::clamp<int64_t>(
        WholePart(is_end ? std::ceil(at) : std::floor(at)) + WholePart(start), 0, last);
  }

  // Calls visit(first pixel, second pixel, the second's weight) for each sample within the image.
  template <typename Function>
  void ForEachSample(int64_t bin, const Function& visit) const {
    const T first = start + static_cast<T>(bin) * step;
    // A huge region has its samples a pixel apart, so most need no look.
    const T apart = step / static_cast<T>(samples);
    const bool skips = samples > 2 * pixels + 8 && apart > T(0.5);
    const int64_t begin = skips ? std::max<int64_t>(WholePart((-3 - first) / apart), 0) : 0;
    const int64_t end = skips ? std::min(samples, begin + 2 * pixels + 16) : samples;
    for (int64_t i = begin; i < end; ++i) {
      const T at = first + (static_cast<T>(i) + T(0.5)) * step / static_cast<T>(samples);
      if (!(at >= -1 && at <= static_cast<T>(pixels))) continue;
      const int64_t low = std::min(WholePart(std::max<T>(at, 0)), pixels - 1);
      const int64_t high = std::min(low + 1, pixels - 1);
      visit(low, high, low == high ? T(0) : std::max<T>(at, 0) - static_cast<T>(low));
    }
  }

  int64_t pixels;
  T start = 0;
  T step = 0;
  int64_t samples = 0;
};

template <typename T>
struct RegionPooler {
  const T* Pixel(int64_t y, int64_t x) const {
    return image + (y * columns.pixels + x) * pixel_size;
  }

  void Sample(int64_t row, int64_t column, T* __restrict bin) const {
    std::fill_n(bin, channels, T(0));
    rows.ForEachSample(row, [&](int64_t top, int64_t bottom, T down) {
      columns.ForEachSample(column, [&](int64_t left, int64_t right, T across) {
        const T *a = Pixel(top, left), *b = Pixel(top, right);
        const T *c = Pixel(bottom, left), *d = Pixel(bottom, right);
        const T w[] = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across),
                       down * across};
        for (int64_t i = 0; i < channels; ++i)
          bin[i] += w[0] * a[i] + w[1] * b[i] + w[2] * c[i] + w[3] * d[i];
      });
    });
    const T count = static_cast<T>(rows.samples) * static_cast<T>(columns.samples);
    const T divisor = is_position_sensitive ? count : std::max<T>(count, 1);
    for (int64_t i = 0; i < channels; ++i) bin[i] /= divisor;
  }

  void Pool(int64_t row, int64_t column, T* __restrict bin) const {
    const int64_t spared = is_position_sensitive ? 1 : 0;  // that form never reads the last pixels
    const int64_t top = rows.Edge(row, false, rows.pixels - spared);
    const int64_t bottom = rows.Edge(row, true, rows.pixels - spared);
    const int64_t left = columns.Edge(column, false, columns.pixels - spared);
    const int64_t right = columns.Edge(column, true, columns.pixels - spared);
    const bool is_empty = bottom <= top || right <= left;
    std::fill_n(bin, channels,
                is_empty || is_position_sensitive ? T(0) : -std::numeric_limits<float>::max());
    if (is_empty) return;
    for (int64_t y = top; y < bottom; ++y) {
      for (int64_t x = left; x < right; ++x) {
        const T* pixel = Pixel(y, x);
        if (is_position_sensitive) {
          for (int64_t i = 0; i < channels; ++i) bin[i] += pixel[i];
        } else {
          for (int64_t i = 0; i < channels; ++i) bin[i] = pixel[i] > bin[i] ? pixel[i] : bin[i];
        }
      }
    }
    const auto area = static_cast<T>((bottom - top) * (right - left));
    for (int64_t i = 0; is_position_sensitive && i < channels; ++i) bin[i] /= area;
  }

  RegionSide<T> rows;
  RegionSide<T> columns;
  bool is_position_sensitive;
  int64_t channels;
  int64_t pixel_size;
  const T* image = nullptr;
};

Status CheckPoolRegions(const KernelContext& call) {
  constexpr int kMostSamples = 1024;
  const auto attrs = Decode<RegionAttrs>(call);
  const Shape& images = call.input(0).shape;
  const Shape& regions = call.input(1).shape;
  const Shape& bins = call.output().shape;
  TALLOW_REQUIRE(call,
                 HaveOneType(call) && images.rank == 4 && regions.rank == 2 && bins.rank == 4);
  TALLOW_REQUIRE(call, regions[1] == kRegionNumbers && images[1] > 0 && images[2] > 0);
  TALLOW_REQUIRE(call, attrs.samples >= RegionAttrs::kNoSamples && attrs.samples <= kMostSamples);
  TALLOW_REQUIRE(call, images[3] == bins.Count(attrs.is_position_sensitive ? 1 : 3, 4));
  return call.ExpectOutput(call.input(0).type, WithSize(bins, 0, regions[0]));
}

Status RunPoolRegions(const KernelContext& call) {
  const auto attrs = Decode<RegionAttrs>(call);
  const Shape& images = call.input(0).shape;
  const Shape& bins = call.output().shape;
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    const T* regions = call.input(1).as<T>();
    for (int64_t i = 0; i < bins[0]; ++i) {
      const int64_t image = WholePart(regions[i * kRegionNumbers]);
      if (image < 0 || image >= images[0]) {
        return TALLOW_FAIL(call.diagnostic(), kBadData,
                           "region {} is of image {}, and there are {}", i, image, images[0]);
      }
    }
    call.ParallelFor(bins[0], [&](int /*thread*/, int64_t index) {
      const T* region = regions + index * kRegionNumbers;
      RegionPooler<T> pooler = {{attrs, region[2], region[4], images[1], bins[1]},
                                {attrs, region[1], region[3], images[2], bins[2]},
                                attrs.is_position_sensitive,
                                bins[3],
                                images[3]};
      for (int64_t bin = 0; bin < bins[1] * bins[2] && !call.IsCancelled(); ++bin) {
        pooler.image = call.input(0).as<T>() + WholePart(region[0]) * images.Count(1, 4) +
                       (attrs.is_position_sensitive ? bin * bins[3] : 0);
        T* output = call.output().as<T>() + (index * bins[1] * bins[2] + bin) * bins[3];
        if (attrs.samples == RegionAttrs::kNoSamples) {
          pooler.Pool(bin / bins[2], bin % bins[2], output);
        } else {
          pooler.Sample(bin / bins[2], bin % bins[2], output);
        }
      }
    });
    return Status();
  });
}

}  // namespace

// Inputs: channels-last images, and rows of an image's number, left, top, right and bottom. Gives
// [regions, rows, columns, channels]. Position-sensitive channels are ordered [bin, channel].
const Operator kPoolRegions =
    Define<RegionAttrs>("pool_regions", kFloats, {2}, CheckPoolRegions, RunPoolRegions);

}  // namespace tallow::ops
