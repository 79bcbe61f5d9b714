// The attributes of the operators that fold, normalize, order or transform along axes.
#pragma once

#include "kernels/ops/codec.h"

namespace tallow::ops {

// The axes from `first` to before `end` stay, with size 1.
struct ReduceAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(first, end);
  }

  template <typename Dims>
  Dims ResultShape(Dims shape) const {
    for (int i = first; i < end; ++i) shape[i] = 1;
    return shape;
  }

  int first = 0;
  int end = 0;
};

struct NormAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(epsilon);
  }

  double epsilon = 0;
};

template <typename Int = int64_t>
struct GroupNormAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(groups, epsilon);
  }

  Int groups = 1;
  double epsilon = 0;
};

struct ArgSortAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, descending);
  }

  int axis = 0;
  bool descending = false;
};

struct SearchAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(right);
  }

  bool right = false;  // whether an equal bound comes before a value
};

struct DistanceAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(order);
  }

  double order = 2;  // of the norm
};

struct FftAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(axis, inverse);
  }

  int axis = 0;
  bool inverse = false;
};

struct SuppressBoxesAttrs {
  template <typename Codec>
  constexpr void Fields(Codec& c) {
    c(most_overlap);
  }

  double most_overlap = 0;  // as intersection over union
};

}  // namespace tallow::ops
