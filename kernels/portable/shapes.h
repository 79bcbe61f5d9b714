// What the shape functions share.
#pragma once

#include <cstdint>

#include "kernels/ops/movement.h"
#include "kernels/ops/reduction.h"
#include "runtime/executor/operator.h"

namespace tallow::ops {

inline bool IsAxis(int64_t axis, const Tensor& tensor) { return axis >= 0 && axis < tensor.rank(); }

inline Shape WithSize(Shape shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

// Widens `shape` so that `other` broadcasts to it. False if the two conflict.
bool BroadcastInto(const Shape& other, Shape* shape);

bool BroadcastsTo(const Shape& from, const Shape& to);

// Whether the inputs from `first` on have the type of input 0.
bool HaveOneType(const KernelContext& call, size_t first = 1);

// The shape function of an operator whose output is like its input.
Status CheckSameShape(const KernelContext& call);

// The same, for an operator with AxisAttrs.
Status CheckAlongAxis(const KernelContext& call);

inline int AxisOf(const KernelContext& call) { return Decode<AxisAttrs>(call).axis; }

inline double CostOfSums(int64_t sums, int64_t products_each) {
  return 2.0 * static_cast<double>(sums) * static_cast<double>(products_each);
}

// Where each element of the output takes in one row of input 0.
inline double CostPerRow(const KernelContext& call) {
  return CostOfSums(call.output().count(), call.input(0).shape.back());
}

// A tensor as [outer, length, inner], where `length` spans the dimensions [first, last).
struct Lanes {
  Lanes(const Shape& shape, int first, int last)
      : outer(shape.Count(0, first)),
        length(shape.Count(first, last)),
        inner(shape.Count(last, shape.rank)) {}
  Lanes(const Shape& shape, int axis) : Lanes(shape, axis, axis + 1) {}

  int64_t count() const { return outer * inner; }
  // Where a lane starts in a tensor like this one whose lanes have `lane_length` elements.
  int64_t Start(int64_t lane, int64_t lane_length) const {
    return lane / inner * lane_length * inner + lane % inner;
  }
  int64_t Start(int64_t lane) const { return Start(lane, length); }

  int64_t outer;
  int64_t length;
  int64_t inner;  // also the distance between the elements of a lane
};

inline Lanes ReducedLanes(const KernelContext& call) {
  const auto attrs = Decode<ReduceAttrs>(call);
  return {call.input(0).shape, attrs.first, attrs.end};
}

}  // namespace tallow::ops
