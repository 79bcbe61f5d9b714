// The attributes of the static int8 operators. An element q of a tensor with a scale and a zero
// point stands for (q - zero_point) * scale.
#pragma once

#include <cmath>

#include "kernels/ops/codec.h"
#include "kernels/ops/window.h"

namespace tallow::ops {

// Ratios of scales are int32 numbers with this many bits after the point.
inline constexpr int kFractionBits = 24;

constexpr bool IsInt8(int64_t number) { return number >= INT8_MIN && number <= INT8_MAX; }

// Of an int8 result. The operators with wider results have wider bounds in it.
struct Int8Range {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(zero_point, min, max);
  }

  bool IsValid() const { return IsInt8(zero_point) && IsInt8(min) && IsInt8(max) && min <= max; }

  bool Fits(DType type) const {
    const int most = type == DType::kInt8 ? INT8_MAX : type == DType::kInt16 ? INT16_MAX : 1 << 29;
    return IsInt8(zero_point) && -most - 1 <= min && min <= max && max <= most;
  }

  // Of a number with kFractionBits. Halves round up.
  template <typename T = int8_t>
  T Round(int64_t fixed) const {
    const int64_t whole = (fixed + (int64_t{1} << (kFractionBits - 1))) >> kFractionBits;
    return static_cast<T>(std::clamp<int64_t>(whole + zero_point, min, max));
  }

  int zero_point = 0;
  int min = INT8_MIN;
  int max = INT8_MAX;
};

// Of an int8 operand.
struct Int8Term {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(zero_point, ratio);
  }

  bool IsValid() const { return IsInt8(zero_point); }
  int64_t Of(int8_t element) const { return int64_t{element - zero_point} * ratio; }

  int zero_point = 0;
  int ratio = 0;  // its scale over the result's
};

struct QuantizeAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(range, scale);
  }

  Int8Range range = {};
  double scale = 1;
};

struct DequantizeAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(zero_point, scale);
  }

  int zero_point = 0;
  double scale = 1;
};

// The result is (x - input_zero_point) * multiplier / 2^shift + range.zero_point.
struct RescaleAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(input_zero_point, range, multiplier, shift);
  }

  float Factor() const { return std::ldexp(static_cast<float>(multiplier), -shift); }

  int input_zero_point = 0;
  Int8Range range = {};  // a float result has none
  int multiplier = 0;
  int shift = 0;
};

// multiplier / 2^shift gives the input's gates the scale of kernels/bare/cells.h.
struct QuantizedRecurrentAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(runs_backwards, multiplier, shift);
  }

  bool runs_backwards = false;
  int multiplier = 0;
  int shift = 0;
};

// Of a sum or a product. In a product, the left ratio has both scales.
struct QuantizedPairAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(left, right, range);
  }

  Int8Term left = {};
  Int8Term right = {};
  Int8Range range = {};
};

template <typename Int = int64_t>
struct QuantizedLayerAttrs : ConvolutionAttrs<Int> {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c.Has(kHasWindow) ? ConvolutionAttrs<Int>::Fields(c) : c(this->groups);
    c(winograd_tile, input_zero_point, residual, range);
  }

  int winograd_tile = 0;  // as in LayerAttrs
  int input_zero_point = 0;
  Int8Term residual = {};
  Int8Range range = {};
};

template <typename Int = int64_t>
struct QuantizedPoolAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(pool, input, range);
  }

  PoolAttrs<Int> pool = {};
  Int8Term input = {};
  Int8Range range = {};
};

}  // namespace tallow::ops
