// The attributes of the static int8 operators. An element q of a tensor with a scale and a zero
// point stands for (q - zero_point) * scale.
#pragma once

#include "kernels/ops/codec.h"
#include "kernels/ops/window.h"

namespace tallow::ops {

// Ratios of scales are int32 numbers with this many bits after the point.
inline constexpr int kFractionBits = 24;

constexpr bool IsInt8(int64_t number) { return number >= INT8_MIN && number <= INT8_MAX; }

// Of an int8 result.
struct Int8Range {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(zero_point, min, max);
  }

  bool IsValid() const { return IsInt8(zero_point) && IsInt8(min) && IsInt8(max) && min <= max; }

  // Of a number with kFractionBits. Halves round up.
  int8_t Round(int64_t fixed) const {
    const int64_t whole = (fixed + (int64_t{1} << (kFractionBits - 1))) >> kFractionBits;
    return static_cast<int8_t>(std::clamp<int64_t>(whole + zero_point, min, max));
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
