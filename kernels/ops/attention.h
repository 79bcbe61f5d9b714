// The attributes of attention. Its operands are [batch, heads, rows, width].
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

// Bit i of the flags says that operand i is [batch, rows, heads, width].
enum AttentionOperand : uint8_t { kQuery, kKey, kValue, kResult };
// A further bit: a row that is masked entirely gives NaN, as a plain softmax does, and not zeros.
inline constexpr int kMaskedRowsAreNan = 1 << 4;
// Another: a key is hidden by adding minus infinity to its score, so NaN in it is not hidden.
inline constexpr int kHidesByAdding = 1 << 5;
// Another: its two products may round their operands to bfloat16.
inline constexpr int kMayRound = 1 << 6;
// Another: where they do not, queries and keys may be rounded to int8.
inline constexpr int kMayScoreInBytes = 1 << 7;

struct AttentionAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(causal, flags, scale);
  }

  bool HasRowsFirst(int operand) const { return (flags >> operand & 1) != 0; }
  void SwapHeadsAndRows(int operand) { flags ^= 1 << operand; }

  bool causal = false;
  int flags = 0;
  std::optional<double> scale = {};  // by default, 1 over the root of the width
};

struct CachedAttentionAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(window, may_round, scale, soft_cap);
  }

  int64_t window = 0;      // unless it is 0, a query sees at most so many keys
  bool may_round = false;  // as kMayRound
  double scale = 1;
  double soft_cap = 0;  // unless it is 0, a score s becomes soft_cap * tanh(s / soft_cap)
};

// Where an operand lies within its input, in elements.
template <typename Int = int64_t>
struct AttentionView {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(offset, shape[0], shape[1], shape[2], shape[3], strides[0], strides[1], strides[2]);
  }

  Int offset = 0;
  Int shape[4] = {};
  Int strides[3] = {};  // the last is 1
};

template <typename Int = int64_t>
struct StridedAttentionAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(attention, views[kQuery], views[kKey], views[kValue]);
  }

  AttentionAttrs attention = {};
  AttentionView<Int> views[3] = {};
};

}  // namespace tallow::ops
