// The arithmetic and the operands of the static int8 operators. An element q of a tensor with a
// scale and a zero point stands for (q - zero_point) * scale.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/portable/window.h"

namespace tallow::ops {

// Ratios of scales are int32 numbers with this many bits after the point.
inline constexpr int kFractionBits = 24;

inline float RatioOf(int32_t fixed) { return static_cast<float>(fixed) / (1 << kFractionBits); }

// The last three integers of each operator that gives int8.
struct Int8Range {
  static constexpr int kInts = 3;

  explicit Int8Range(const Call& call)
      : zero_point(static_cast<int32_t>(call.integer(call.int_count() - 3))),
        min(static_cast<int32_t>(call.integer(call.int_count() - 2))),
        max(static_cast<int32_t>(call.integer(call.int_count() - 1))) {}

  // Of a number with kFractionBits. Halves round up.
  int8_t Round(int64_t fixed) const {
    const int64_t whole = (fixed + (int64_t{1} << (kFractionBits - 1))) >> kFractionBits;
    return static_cast<int8_t>(std::clamp<int64_t>(whole + zero_point, min, max));
  }

  int32_t zero_point;
  int32_t min;
  int32_t max;
};

// An int8 operand's zero point, and its scale over the result's: two integers of the call.
struct Int8Term {
  static constexpr int kInts = 2;

  Int8Term(const Call& call, size_t first)
      : zero_point(static_cast<int32_t>(call.integer(first))),
        ratio(static_cast<int32_t>(call.integer(first + 1))) {}

  int64_t Of(int8_t element) const { return int64_t{element - zero_point} * ratio; }

  int32_t zero_point;
  int32_t ratio;
};

inline bool IsInt8(int64_t number) { return number >= INT8_MIN && number <= INT8_MAX; }

Status CheckInt8Range(const Call& call);
Status CheckInt8Term(const Call& call, size_t first);

// The call, without some integers at the end.
inline Call WithoutLastInts(Call call, size_t count) {
  call.int_ids = {call.int_ids.data(), call.int_count() - count};
  return call;
}

// A call of kQuantizedConvolution, or of kQuantizedLinear, whose window has no axes.
struct QuantizedLayer {
  // After the window: the Winograd tile as in Fusion, the input's zero point, the residual's
  // Int8Term, and the Int8Range.
  static constexpr int kOwnInts = 2 + Int8Term::kInts + Int8Range::kInts;
  // Input 2 has these rows, with a column for each filter. A sum, with the bias added, is scaled by
  // multiplier / 2^shift.
  enum Row : uint8_t { kBias, kMultiplier, kShift, kRowCount };
  static constexpr int32_t kMostShift = 86;

  explicit QuantizedLayer(const Call& call);

  int32_t Parameter(Row row, int64_t filter) const { return parameters[row * filters + filter]; }
  int Shift(int64_t filter) const {
    return std::clamp<int32_t>(Parameter(kShift, filter), kFractionBits, kMostShift);
  }
  float Scale(int64_t filter) const {
    return std::ldexp(static_cast<float>(Parameter(kMultiplier, filter)), -Shift(filter));
  }

  // Turns a filter's sum, with its bias, into the output's element `at`.
  void Store(const Tensor& output, int64_t at, int64_t filter, int32_t sum) const;

  Window window;
  int64_t groups;
  int64_t filters;
  int64_t depth;  // of one filter
  const int32_t* parameters;
  const int8_t* residual;  // or null
  int64_t winograd_tile;
  int32_t input_zero_point;
  Int8Term residual_term;
  Int8Range range;
};

// For a kernel that meets NaN where it must give an int8.
Status RefuseNan(const Call& call);

}  // namespace tallow::ops
