#include <algorithm>
#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/special.h"

namespace tallow::ops {
namespace {

// A box is its centre, its width and height, and its angle in degrees. The second is taken into
// the frame of the first, and cut by each side of that.
double OverlapOfRotated(const float* a, const float* b) {
  constexpr int kMostCorners = 32;  // 8, but for rounding
  const double areas[] = {double{a[2]} * a[3], double{b[2]} * b[3]};
  const double apart[] = {double{b[0]} - a[0], double{b[1]} - a[1]};
  const double reach = (std::fabs(a[2]) + std::fabs(a[3]) + std::fabs(b[2]) + std::fabs(b[3])) / 2;
  if (areas[0] < 1e-14 || areas[1] < 1e-14 ||
      std::max(std::fabs(apart[0]), std::fabs(apart[1])) > reach)
    return 0;
  const double own = a[4] * kPi / 180;
  const double turn = own - b[4] * kPi / 180;
  const double own_cos = std::cos(own), own_sin = std::sin(own);
  const double turn_cos = std::cos(turn), turn_sin = std::sin(turn);
  double corners[2][2 * kMostCorners][2];
  int count = 4;
  for (int i = 0; i < count; ++i) {
    const double x = (i == 0 || i == 3 ? 0.5 : -0.5) * b[2];
    const double y = (i < 2 ? 0.5 : -0.5) * b[3];
    corners[0][i][0] = apart[0] * own_cos - apart[1] * own_sin + x * turn_cos - y * turn_sin;
    corners[0][i][1] = apart[0] * own_sin + apart[1] * own_cos + x * turn_sin + y * turn_cos;
  }
  for (int side = 0; side < 4; ++side) {
    const auto* from = corners[side % 2];
    auto* to = corners[1 - side % 2];
    const auto depth = [&](const double* point) {
      return std::fabs(a[2 + side / 2]) / 2 - (side % 2 == 0 ? 1 : -1) * point[side / 2];
    };
    int kept = 0;
    for (int i = 0; i < count; ++i) {
      const double* p = from[i];
      const double* q = from[(i + 1) % count];
      if (depth(p) >= 0) std::copy_n(p, 2, to[kept++]);
      if ((depth(p) >= 0) == (depth(q) >= 0)) continue;
      const double share = depth(p) / (depth(p) - depth(q));
      for (int axis = 0; axis < 2; ++axis) to[kept][axis] = p[axis] + share * (q[axis] - p[axis]);
      ++kept;
    }
    count = std::min(kept, kMostCorners);
  }
  double twice = 0;
  for (int i = 0; i < count; ++i) {
    const double* q = corners[0][(i + 1) % count];
    twice += corners[0][i][0] * q[1] - corners[0][i][1] * q[0];
  }
  const double both = std::fabs(twice) / 2;
  return both / (areas[0] + areas[1] - both);
}

Status CheckRotatedOverlaps(const KernelContext& call) {
  const Shape& a = call.input(0).shape;
  const Shape& b = call.input(1).shape;
  TALLOW_REQUIRE(call, HaveOneType(call) && a.rank == 2 && b.rank == 2 && a[1] == 5 && b[1] == 5);
  return call.ExpectOutput(DType::kFloat32, {a[0], b[0]});
}

Status RunRotatedOverlaps(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  call.ParallelFor(shape[0], [&](int /*thread*/, int64_t i) {
    for (int64_t j = 0; j < shape[1]; ++j) {
      call.output().as<float>()[i * shape[1] + j] = static_cast<float>(
          OverlapOfRotated(call.input(0).as<float>() + 5 * i, call.input(1).as<float>() + 5 * j));
    }
  });
  return {};
}

}  // namespace

// Intersection over union, of each box of the first input with each of the second.
const Operator kRotatedOverlaps = {
    "rotated_overlaps", SetOf(DType::kFloat32), {2}, CheckRotatedOverlaps, RunRotatedOverlaps};

}  // namespace tallow::ops
