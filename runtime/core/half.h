// Conversions for the 16-bit floats, which round to nearest even.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "runtime/core/tensor.h"

namespace tallow {

inline float FloatOfBits(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

inline uint32_t BitsOfFloat(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

inline uint32_t ShiftRounded(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

struct BFloat16 {
  explicit BFloat16(float value)
      : bits(std::isnan(value) ? 0x7fc0 : ShiftRounded(BitsOfFloat(value), 16)) {}
  explicit operator float() const { return FloatOfBits(uint32_t{bits} << 16); }

  uint16_t bits;
};

struct Float16 {
  // The difference between the exponent biases, where a float has its exponent.
  static constexpr uint32_t kRebias = (127 - 15) << 23;

  explicit Float16(float value) : bits(BitsOfFloat(value) >> 16 & 0x8000) {
    const float magnitude = std::fabs(value);
    if (std::isnan(value)) {
      bits |= 0x7e00;
    } else if (magnitude >= 65536) {
      bits |= 0x7c00;
    } else if (magnitude < 0x1p-14F) {
      bits |= static_cast<uint16_t>(std::nearbyint(magnitude * 0x1p24F));
    } else {
      bits |= ShiftRounded(BitsOfFloat(magnitude) - kRebias, 13);
    }
  }

  explicit operator float() const {
    const uint32_t rest = bits & 0x7fff;
    const float magnitude = rest < 0x400    ? static_cast<float>(rest) * 0x1p-24F
                            : rest < 0x7c00 ? FloatOfBits((rest << 13) + kRebias)
                                            : FloatOfBits(rest << 13 | 0x7f800000);
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  uint16_t bits;
};

// Some elements of a float16 or bfloat16 tensor, as floats.
inline void Widen(const Tensor& halves, int64_t first, int64_t count, float* floats) {
  for (int64_t i = 0; i < count; ++i) {
    floats[i] = halves.type == DType::kFloat16
                    ? static_cast<float>(halves.as<Float16>()[first + i])
                    : static_cast<float>(halves.as<BFloat16>()[first + i]);
  }
}

}  // namespace tallow
