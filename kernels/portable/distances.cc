#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckDistances(const KernelContext& call) {
  const Shape& a = call.input(0).shape;
  const Shape& b = call.input(1).shape;
  TALLOW_REQUIRE(call, HaveOneType(call) && a.rank == 3 && b.rank == 3);
  TALLOW_REQUIRE(call, a[0] == b[0] && a[2] == b[2]);
  return call.ExpectOutput(call.input(0).type, {a[0], a[1], b[1]});
}

template <typename T>
T Distance(const T* a, const T* b, int64_t depth, double order) {
  double total = 0;
  for (int64_t k = 0; k < depth; ++k) {
    const double gap = std::fabs(a[k] - b[k]);
    if (order == HUGE_VAL) {
      total = Larger(gap, total);
    } else if (order == 0) {
      total += gap > 0 ? 1 : gap;
    } else {
      total += order == 1 ? gap : order == 2 ? gap * gap : std::pow(gap, order);
    }
  }
  return static_cast<T>(order == 0 || order == HUGE_VAL ? total : std::pow(total, 1 / order));
}

Status RunDistances(const KernelContext& call) {
  const double order = Decode<DistanceAttrs>(call).order;
  const Shape& shape = call.output().shape;
  const int64_t depth = call.input(0).shape[2];
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    call.ParallelFor(shape[0] * shape[1], [&](int /*thread*/, int64_t row) {
      const T* others = call.input(1).as<T>() + row / shape[1] * shape[2] * depth;
      for (int64_t i = 0; i < shape[2]; ++i) {
        call.output().as<T>()[row * shape[2] + i] =
            Distance(call.input(0).as<T>() + row * depth, others + i * depth, depth, order);
      }
    });
  });
}

}  // namespace

// Inputs: two [batch, points, coordinates]. Gives the norm of each pair's difference.
const Operator kDistances =
    Define<DistanceAttrs>("distances", kFloats, {2}, CheckDistances, RunDistances);

}  // namespace tallow::ops
