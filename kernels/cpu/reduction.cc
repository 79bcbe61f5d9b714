// Sums, means and extremes along an axis.
#include <cmath>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduction.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

constexpr int64_t kFoldedColumns = 1024;

struct Adding {
  static constexpr float kIdentity = 0;
  static HWY_INLINE V Apply(V a, V b) { return hn::Add(a, b); }
  static float Apply(float a, float b) { return a + b; }
  static HWY_INLINE float OfLanes(V x) { return hn::ReduceSum(D(), x); }
};

struct Maximising {
  static constexpr float kIdentity = -INFINITY;
  static HWY_INLINE V Apply(V a, V b) { return Larger(a, b); }
  static float Apply(float a, float b) { return ops::Larger(a, b); }
  static HWY_INLINE float OfLanes(V x) {
    return hn::AllFalse(D(), hn::IsNaN(x)) ? hn::ReduceMax(D(), x) : NAN;
  }
};

struct Minimising {
  static constexpr float kIdentity = INFINITY;
  static HWY_INLINE V Apply(V a, V b) { return Smaller(a, b); }
  static float Apply(float a, float b) { return ops::Smaller(a, b); }
  static HWY_INLINE float OfLanes(V x) {
    return hn::AllFalse(D(), hn::IsNaN(x)) ? hn::ReduceMin(D(), x) : NAN;
  }
};

// Folds rows of at most kFoldedColumns into one. Halving keeps the digits of a long sum.
template <typename Fold>
void FoldRows(const float* rows, int64_t count, int64_t stride, int64_t columns, float* result) {
  if (count > 16) {
    float other[kFoldedColumns];
    FoldRows<Fold>(rows, count / 2, stride, columns, result);
    FoldRows<Fold>(rows + count / 2 * stride, count - count / 2, stride, columns, other);
    ForEachVector(columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      lanes.Store(Fold::Apply(lanes.Load(result + i), lanes.Load(other + i)), result + i);
    });
    return;
  }
  // A few cache lines of each row at a time.
  constexpr int kVectors = 8;
  int64_t first = 0;
  for (; first + kVectors * kLanes <= columns; first += kVectors * kLanes) {
    V totals[kVectors];
    Unrolled<kVectors>([&](int v) TALLOW_LAMBDA { totals[v] = Splat(Fold::kIdentity); });
    for (int64_t row = 0; row < count; ++row) {
      Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
        totals[v] =
            Fold::Apply(totals[v], WholeVector::Load(rows + row * stride + first + v * kLanes));
      });
    }
    Unrolled<kVectors>(
        [&](int v) TALLOW_LAMBDA { WholeVector::Store(totals[v], result + first + v * kLanes); });
  }
  rows += first;
  result += first;
  ForEachVector(columns - first, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    V even = Splat(Fold::kIdentity);
    V odd = count % 2 == 0 ? even : lanes.Load(rows + (count - 1) * stride + i);
    for (int64_t row = 0; row + 1 < count; row += 2) {
      even = Fold::Apply(even, lanes.Load(rows + row * stride + i));
      odd = Fold::Apply(odd, lanes.Load(rows + (row + 1) * stride + i));
    }
    lanes.Store(Fold::Apply(even, odd), result + i);
  });
}

template <typename Fold>
float FoldRun(const float* values, int64_t count) {
  constexpr int kSums = 8;
  if (count > 32 * kSums * kLanes) {
    const int64_t half = count / (2 * kLanes) * kLanes;
    return Fold::Apply(FoldRun<Fold>(values, half), FoldRun<Fold>(values + half, count - half));
  }
  V total = Splat(Fold::kIdentity);
  int64_t i = 0;
  if (count >= kSums * kLanes) {
    V totals[kSums];
    Unrolled<kSums>([&](int k) TALLOW_LAMBDA { totals[k] = total; });
    for (; i + kSums * kLanes <= count; i += kSums * kLanes) {
      Unrolled<kSums>([&](int k) TALLOW_LAMBDA {
        totals[k] = Fold::Apply(totals[k], WholeVector::Load(values + i + k * kLanes));
      });
    }
    Unrolled<kSums / 2>([&](int k) TALLOW_LAMBDA {
      total = Fold::Apply(total, Fold::Apply(totals[k], totals[k + kSums / 2]));
    });
  }
  ForEachVector(count - i, [&](int64_t j, auto lanes) TALLOW_LAMBDA {
    total = Fold::Apply(total, lanes.LoadOr(Splat(Fold::kIdentity), values + i + j));
  });
  return Fold::OfLanes(total);
}

template <typename Fold>
void FoldMatrix(const float* rows, int64_t count, int64_t columns, float* result) {
  if (columns == 1) {
    *result = FoldRun<Fold>(rows, count);
    return;
  }
  for (int64_t i = 0; i < columns; i += kFoldedColumns) {
    FoldRows<Fold>(rows + i, count, columns, std::min(kFoldedColumns, columns - i), result + i);
  }
}

// Folds the rows of a matrix into one, and divides that.
void Reduce(const Operator* op, const float* rows, int64_t count, int64_t columns, float divisor,
            float* result) {
  const auto fold = op == &ops::kMax   ? FoldMatrix<Maximising>
                    : op == &ops::kMin ? FoldMatrix<Minimising>
                                       : FoldMatrix<Adding>;
  fold(rows, count, columns, result);
  if (divisor == 1) return;
  ForEachVector(columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    lanes.Store(hn::Div(lanes.Load(result + i), Splat(divisor)), result + i);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Reduce);

// Threads split the rows of a large matrix, as they did when they wrote it.
int64_t PartsOf(const KernelContext& call, const ops::Lanes& lanes) {
  const bool is_large =
      lanes.length >= 16 * int64_t{call.thread_count()} && lanes.length * lanes.inner >= 1 << 14;
  return is_large && lanes.outer < call.thread_count() ? call.thread_count() : 1;
}

bool Accepts(const KernelContext& call) {
  const ops::Lanes lanes = ops::ReducedLanes(call);
  if (const int64_t parts = PartsOf(call, lanes); parts > 1)
    call.ReserveScratch(parts * lanes.inner * sizeof(float));
  return lanes.length * lanes.inner >= 4;
}

Status Run(const KernelContext& call) {
  const ops::Lanes lanes = ops::ReducedLanes(call);
  const int64_t parts = PartsOf(call, lanes);
  const float divisor = call.op == &ops::kMean ? static_cast<float>(lanes.length) : 1;
  const auto reduce = HWY_DYNAMIC_POINTER(Reduce);
  const auto input = [&](int64_t outer, int64_t row) {
    return call.input(0).as<float>() + (outer * lanes.length + row) * lanes.inner;
  };
  const auto output = [&](int64_t outer) {
    return call.output().as<float>() + outer * lanes.inner;
  };
  if (parts == 1) {
    InShares(call, lanes.outer, lanes.length * lanes.inner, [&](int, Share share) {
      for (int64_t i = share.first; i < share.end(); ++i)
        reduce(call.op, input(i, 0), lanes.length, lanes.inner, divisor, output(i));
    });
    return {};
  }
  for (int64_t i = 0; i < lanes.outer; ++i) {
    call.ParallelFor(parts, [&](int, int64_t part) {
      const Share rows(lanes.length, parts, part);
      reduce(call.op, input(i, rows.first), rows.count, lanes.inner, 1,
             call.scratch<float>() + part * lanes.inner);
    });
    reduce(call.op, call.scratch<float>(), parts, lanes.inner, divisor, output(i));
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kSum, &ops::kMean, &ops::kMax, &ops::kMin};

}  // namespace

const FastKernel kReduction = {"reduction", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
