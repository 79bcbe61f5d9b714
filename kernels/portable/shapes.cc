#include "kernels/portable/shapes.h"

namespace tallow::ops {

bool BroadcastInto(const Shape& other, Shape* shape) {
  const bool other_is_longer = other.rank > shape->rank;
  const Shape shorter = other_is_longer ? *shape : other;
  if (other_is_longer) *shape = other;
  for (int i = 0; i < shorter.rank; ++i) {
    int64_t& size = (*shape)[shape->rank - shorter.rank + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != size && shorter[i] != 1) return false;
  }
  return true;
}

bool BroadcastsTo(const Shape& from, const Shape& to) {
  Shape result = to;
  return BroadcastInto(from, &result) && result == to;
}

bool HaveOneType(const KernelContext& call, size_t first) {
  for (size_t i = first; i < call.input_count(); ++i) {
    if (call.input(i).type != call.input(0).type) return false;
  }
  return true;
}

Status CheckSameShape(const KernelContext& call) {
  return call.ExpectOutput(call.input(0).type, call.input(0).shape);
}

Status CheckAlongAxis(const KernelContext& call) {
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), call.input(0)));
  return CheckSameShape(call);
}

}  // namespace tallow::ops
