#pragma once

#include "runtime/executor/operator.h"

namespace tallow::ops {

#define TALLOW_OPERATOR(name) extern const Operator k##name;
#include "kernels/operators.def"
#undef TALLOW_OPERATOR

// Firmware lists only the operators that it needs, and the linker drops the rest.
Span<const Operator* const> All();

// How kScatter and kIndexPut merge a new element with the old one. Stored in files.
enum Combine : uint8_t { kReplace, kCombineAdd, kCombineMultiply, kCombineMax, kCombineMin };

// What kAveragePool divides by, unless a positive number is given. Stored in files.
inline constexpr int64_t kCountInside = 0;
inline constexpr int64_t kCountWithPadding = -1;

// How kResize and kGridSample interpolate. Stored in files.
enum Interpolation : uint8_t {
  kBilinear,
  kNearest,
  kBicubic,
  kNearestExact,
  kBilinearAntialiased,
  kBicubicAntialiased,
};

}  // namespace tallow::ops
