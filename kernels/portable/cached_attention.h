// The operands of attention over a KV cache, as the portable and the SIMD kernels see them.
#pragma once

#include <cstdint>

#include "kernels/portable/attention.h"

namespace tallow::ops {

// Each input is [1, rows, heads, width], so a cache fills from its start.
struct CachedOperands : AttentionOperands {
  enum Input : uint8_t { kLastKeys = 3, kBias, kKeyScales, kValueScales, kInputCount };
  // So many elements of an int8 row share a scale.
  static constexpr int64_t kGroup = 32;

  // The call must have passed its shape function.
  explicit CachedOperands(const KernelContext& call);

  int64_t FirstVisible(int64_t row) const {
    return window > 0 ? std::max<int64_t>(Visible(row) - window, 0) : 0;
  }
  // Of the keys or the values.
  const Heads& Cache(int operand) const { return operand == kKey ? key : value; }
  const Heads& Scales(int operand) const { return operand == kKey ? key_scales : value_scales; }
  void WidenRow(int operand, int64_t head, int64_t row, float* floats) const;

  Heads key_scales, value_scales;
  DType type;  // of the cache
  int64_t window;
  float soft_cap;
};

}  // namespace tallow::ops
