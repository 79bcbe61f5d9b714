// One cell of an integer LSTM or GRU. Gates and the LSTM's cell have 16 bits after the point, and
// the hidden state has 15.
#pragma once

#include "kernels/bare/base.h"

namespace tallow_bare {

constexpr int kGateBits = 16;
constexpr int kHiddenBits = 15;
// The logistic function from 0 to 12, in steps of 1/16 and with kHiddenBits, as uint16.
constexpr int kLogisticEntries = 193;
// Sums of a few such numbers cannot overflow.
constexpr int kMostGate = 1 << 29;

// x * multiplier / 2^shift, for a shift from 1 to 62. Halves round up.
inline int64_t Scaled(int x, int multiplier, int shift) {
  return ((static_cast<int64_t>(x) * multiplier >> (shift - 1)) + 1) >> 1;
}

inline int Limited(int64_t x) {
  return static_cast<int>(Clamped<int64_t>(x, -kMostGate, kMostGate));
}

// For a share with kHiddenBits, of any other number.
TALLOW_BARE_INLINE int ShareOf(int share, int x) {
  return static_cast<int>((static_cast<int64_t>(share) * x + (1 << 14)) >> kHiddenBits);
}

struct Cells {
  int Logistic(int x) const {
    const int size = Least(x < 0 ? -x : x, ((kLogisticEntries - 1) << 12) - 1);
    const uint16_t* at = table + (size >> 12);
    const int y = at[0] + (((at[1] - at[0]) * (size & 0xfff) + 0x800) >> 12);
    return x < 0 ? (1 << kHiddenBits) - y : y;
  }
  int Tanh(int x) const { return 2 * Logistic(2 * Limited(x)) - (1 << kHiddenBits); }

  // What the input and the hidden state add to a gate.
  int Outer(int gate) const { return Limited(Scaled(outer[gate], multiplier, shift)); }
  int Inner(int gate) const {
    const int32_t* own = parameters + gate;
    const int own_shift = Clamped<int>(own[2 * gates], 1, 62);
    return Limited(Scaled(sums[gate], own[gates], own_shift) + own[0]);
  }
  int Both(int gate) const { return Outer(gate) + Inner(gate); }

  static int16_t Hidden(int x) { return static_cast<int16_t>(Clamped(x, -32767, 32767)); }

  void StepLstm(int16_t* hidden, int32_t* cells) const {
    const int width = gates / 4;
    for (int i = 0; i < width; ++i) {
      const int fresh = ShareOf(Logistic(Both(i)), 2 * Tanh(Both(2 * width + i)));
      cells[i] = Limited(ShareOf(Logistic(Both(width + i)), Limited(cells[i])) + fresh);
      hidden[i] = Hidden(ShareOf(Logistic(Both(3 * width + i)), Tanh(cells[i])));
    }
  }

  void StepGru(int16_t* hidden) const {
    const int width = gates / 3;
    for (int i = 0; i < width; ++i) {
      const int last = 2 * width + i;
      const int fresh = Tanh(Outer(last) + ShareOf(Logistic(Both(i)), Inner(last)));
      hidden[i] = Hidden(fresh + ShareOf(Logistic(Both(width + i)), hidden[i] - fresh));
    }
  }

  const uint16_t* table;
  const int32_t* parameters;  // of the hidden state's gates: biases, multipliers, shifts
  int gates;
  int multiplier, shift;  // of `outer`
  const int16_t* outer;
  const int* sums;  // of the hidden state times the weights
};

}  // namespace tallow_bare
