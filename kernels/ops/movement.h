// The attributes of the operators that move, pick and place elements.
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

// Of an operator that works along one axis. Those with more attributes begin with it too.
struct AxisAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis);
  }

  int axis = 0;
};

struct PermuteAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(order);
  }

  template <typename Dims>
  Dims ResultShape(const Dims& input) const {
    Dims shape = input;
    for (int i = 0; i < order.size(); ++i) shape[i] = input[order[i]];
    return shape;
  }

  FixedList<int, kMaxRank> order = {};  // for each dimension of the output, that of the input
};

template <typename Int = int64_t>
struct SliceAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, start, step);
  }

  int axis = 0;
  Int start = 0;
  Int step = 1;  // may be negative
};

// In elements.
template <typename Int = int64_t>
struct AsStridedAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(offset, strides);
  }

  Int offset = 0;
  FixedList<Int, kMaxRank> strides = {};  // for each dimension of the output
};

template <typename Int = int64_t>
struct Padding {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(before, after);
  }

  Int before = 0;
  Int after = 0;
};

template <typename Int = int64_t>
struct PadAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(padding);
  }

  template <typename Dims>
  Dims ResultShape(Dims shape) const {
    for (int i = 0; i < padding.size(); ++i)
      shape[i] = shape[i] + padding[i].before + padding[i].after;
    return shape;
  }

  FixedList<Padding<Int>, kMaxRank> padding = {};  // for each dimension
};

// How a tensor goes on past its ends. Stored in files.
enum EdgeMode : uint8_t { kMirror, kRepeatEdge, kWrap };

template <typename Int = int64_t>
struct PadEdgesAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(mode, pad);
  }

  int mode = kMirror;
  PadAttrs<Int> pad = {};
};

struct IndexAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, wraps);
  }

  int axis = 0;        // the first of the dimensions that the indices address
  bool wraps = false;  // negative indices count from the end
};

// How a new element is merged with the old one. Stored in files.
enum Combine : uint8_t { kReplace, kCombineAdd, kCombineMultiply, kCombineMax, kCombineMin };

struct IndexPutAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(index, combine);
  }

  IndexAttrs index = {};
  int combine = kReplace;
};

struct ScatterAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, combine);
  }

  int axis = 0;
  int combine = kReplace;
};

template <typename Int = int64_t>
struct SizeValueAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(value);
  }

  Int value = 0;  // for a float64, its bits
};

}  // namespace tallow::ops
