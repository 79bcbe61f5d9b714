// Distances of order 1 and 2, from the differences themselves, so that near points lose no digits.
// The second points are packed in panels, as the right operand of a matrix product is.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/operators.h"

#ifndef TALLOW_SIMD_DISTANCES_SHARED
#define TALLOW_SIMD_DISTANCES_SHARED
namespace tallow::simd {

// Whole pairs of vectors, on any CPU.
inline constexpr int64_t kDistancePanel = 32;

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/distances.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

constexpr int kPointsAtOnce = 4;

template <bool kSquares>
void MeasureTile(const float* const (&points)[kPointsAtOnce], const float* panel, int64_t depth,
                 float* totals) {
  // Short sums keep the digits of a long one.
  constexpr int64_t kRun = 512;
  for (int64_t first = 0; first < depth; first += kRun) {
    V sums[2 * kPointsAtOnce];
    Unrolled<2 * kPointsAtOnce>([&](int i) TALLOW_LAMBDA { sums[i] = hn::Zero(D()); });
    for (int64_t k = first; k < std::min(first + kRun, depth); ++k) {
      Unrolled<2 * kPointsAtOnce>([&](int i) TALLOW_LAMBDA {
        const V gap = hn::Sub(Splat(points[i / 2][k]),
                              WholeVector::Load(panel + k * kDistancePanel + i % 2 * kLanes));
        sums[i] = kSquares ? hn::MulAdd(gap, gap, sums[i]) : hn::Add(sums[i], hn::Abs(gap));
      });
    }
    Unrolled<2 * kPointsAtOnce>([&](int i) TALLOW_LAMBDA {
      float* total = totals + i * kLanes;
      WholeVector::Store(first == 0 ? sums[i] : hn::Add(sums[i], WholeVector::Load(total)), total);
    });
  }
}

// From some points of one batch to all the others.
void Measure(const KernelContext& call, int64_t batch, Share rows) {
  const bool squares = ops::Decode<ops::DistanceAttrs>(call).order == 2;
  const Shape& shape = call.output().shape;
  const int64_t depth = call.input(0).shape[2];
  const float* panels = static_cast<const float*>(call.packed) +
                        batch * DivideUp(shape[2], kDistancePanel) * kDistancePanel * depth;
  for (int64_t column = 0; column < shape[2]; column += 2 * kLanes) {
    const float* panel =
        panels + column / kDistancePanel * kDistancePanel * depth + column % kDistancePanel;
    for (int64_t row = rows.first; row < rows.end(); row += kPointsAtOnce) {
      const float* points[kPointsAtOnce];
      for (int i = 0; i < kPointsAtOnce; ++i)
        points[i] = call.input(0).as<float>() +
                    (batch * shape[1] + std::min(row + i, rows.end() - 1)) * depth;
      float totals[kPointsAtOnce][2 * kLanes];
      (squares ? MeasureTile<true> : MeasureTile<false>)(points, panel, depth, &totals[0][0]);
      for (int64_t i = 0; i < std::min<int64_t>(kPointsAtOnce, rows.end() - row); ++i) {
        float* output =
            call.output().as<float>() + (batch * shape[1] + row + i) * shape[2] + column;
        ForEachVector(std::min(2 * kLanes, shape[2] - column),
                      [&](int64_t at, auto lanes) TALLOW_LAMBDA {
                        const V total = WholeVector::Load(totals[i] + at);
                        lanes.Store(squares ? hn::Sqrt(total) : total, output + at);
                      });
      }
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Measure);

bool Accepts(const KernelContext& call) {
  const double order = ops::Decode<ops::DistanceAttrs>(call).order;
  return (order == 1 || order == 2) && call.input(0).shape[2] > 0 && call.input(1).shape[1] >= 4;
}

PackedLayout Layout(const KernelContext& call) {
  const Shape& shape = call.input(1).shape;
  return {shape[0] * DivideUp(shape[1], kDistancePanel) * kDistancePanel * shape[2] * kFloatBytes};
}

void PackPoints(const KernelContext& call, void* packed) {
  const Shape& shape = call.input(1).shape;
  auto* panel = static_cast<float*>(packed);
  for (int64_t batch = 0; batch < shape[0]; ++batch) {
    for (int64_t first = 0; first < shape[1];
         first += kDistancePanel, panel += kDistancePanel * shape[2]) {
      const int64_t count = std::min(kDistancePanel, shape[1] - first);
      if (count < kDistancePanel) std::fill_n(panel, kDistancePanel * shape[2], 0.0F);
      Transpose(call.input(1).as<float>() + (batch * shape[1] + first) * shape[2], shape[2], count,
                shape[2], panel, kDistancePanel);
    }
  }
}

Status Run(const KernelContext& call) {
  constexpr int64_t kRowsPerTask = 64;
  const Shape& shape = call.output().shape;
  const int64_t parts = DivideUp(shape[1], kRowsPerTask);
  call.ParallelFor(shape[0] * parts, [&](int, int64_t task) {
    HWY_DYNAMIC_DISPATCH(Measure)(call, task / parts, Share(shape[1], parts, task % parts));
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kDistances};

}  // namespace

const FastKernel kDistances = {"distances", kOperators, Accepts, Run, Layout, PackPoints};

}  // namespace tallow::simd
#endif
