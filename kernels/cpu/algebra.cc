// The inner loops of the portable kernels of linear algebra.
#include "kernels/portable/algebra.h"

#include "kernels/cpu/fast_kernels.h"
#include "kernels/operators.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/algebra.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

#if HWY_HAVE_FLOAT64
template <int kRows>
HWY_INLINE void SubtractTile(const ops::Matrix& a, const ops::Matrix& b, const ops::Matrix& c,
                             int64_t row) {
  const hn::ScalableTag<double> d;
  const int64_t lanes = hn::Lanes(d);
  hn::Vec<decltype(d)> sums[kRows][2];
  HWY_UNROLL(8)
  for (int i = 0; i < 2 * kRows; ++i)
    sums[i / 2][i % 2] = hn::LoadU(d, c[row + i / 2] + i % 2 * lanes);
  for (int64_t k = 0; k < a.columns; ++k) {
    const auto left = hn::LoadU(d, b[k]);
    const auto right = hn::LoadU(d, b[k] + lanes);
    HWY_UNROLL(8)
    for (int i = 0; i < kRows; ++i) {
      const auto factor = hn::Set(d, a[row + i][k]);
      sums[i][0] = hn::NegMulAdd(factor, left, sums[i][0]);
      sums[i][1] = hn::NegMulAdd(factor, right, sums[i][1]);
    }
  }
  HWY_UNROLL(8)
  for (int i = 0; i < 2 * kRows; ++i)
    hn::StoreU(sums[i / 2][i % 2], d, c[row + i / 2] + i % 2 * lanes);
}
#endif

void SubtractProduct(const ops::Matrix& a, const ops::Matrix& b, const ops::Matrix& c) {
  int64_t done = 0;
#if HWY_HAVE_FLOAT64
  constexpr int64_t kDepth = 64;
  constexpr int kWidth = 2 * HWY_LANES(double);
  done = c.columns / kWidth * kWidth;
  for (int64_t k = 0; k < a.columns; k += kDepth) {
    const int64_t depth = std::min(kDepth, a.columns - k);
    const ops::Matrix left = a.Block(0, k, a.rows, depth);
    for (int64_t column = 0; column < done; column += kWidth) {
      // Rows that lie a power of 2 apart would share a few sets of the cache.
      double copy[kDepth * kWidth];
      ops::Matrix right = b.Block(k, column, depth, kWidth);
      if (c.rows > 8) {
        for (int64_t i = 0; i < depth; ++i)
          hwy::CopyBytes<kWidth * sizeof(double)>(right[i], copy + i * kWidth);
        right = {copy, depth, kWidth, kWidth};
      }
      const ops::Matrix sums = c.Block(0, column, c.rows, kWidth);
      int64_t row = 0;
      for (; row + 4 <= c.rows; row += 4) SubtractTile<4>(left, right, sums, row);
      for (; row < c.rows; ++row) SubtractTile<1>(left, right, sums, row);
    }
  }
#endif
  const int64_t rest = c.columns - done;
  if (rest > 0)
    ops::kPlainLoops.subtract_product(a, b.Block(0, done, b.rows, rest),
                                      c.Block(0, done, c.rows, rest));
}

#if HWY_HAVE_FLOAT64
constexpr hn::CappedTag<double, 4> kQuad;
constexpr int64_t kStep = hn::MaxLanes(kQuad);

double DotOfDoubles(const double* x, const double* y, int64_t count) {
  auto first = hn::Zero(kQuad), second = first;
  int64_t i = 0;
  for (; i + 2 * kStep <= count; i += 2 * kStep) {
    first = hn::MulAdd(hn::LoadU(kQuad, x + i), hn::LoadU(kQuad, y + i), first);
    second = hn::MulAdd(hn::LoadU(kQuad, x + i + kStep), hn::LoadU(kQuad, y + i + kStep), second);
  }
  double total = 0;
  for (; i < count; ++i) total += x[i] * y[i];
  return total + hn::ReduceSum(kQuad, hn::Add(first, second));
}

void AddScaled(const double* x, double factor, int64_t count, double* y) {
  int64_t i = 0;
  HWY_UNROLL(2)
  for (; i + kStep <= count; i += kStep)
    hn::StoreU(hn::MulAdd(hn::LoadU(kQuad, x + i), hn::Set(kQuad, factor), hn::LoadU(kQuad, y + i)),
               kQuad, y + i);
  for (; i < count; ++i) y[i] += x[i] * factor;
}

void Rotate(double cos, double sin, int64_t count, double* x, double* y) {
  int64_t i = 0;
  for (const auto c = hn::Set(kQuad, cos), s = hn::Set(kQuad, sin); i + kStep <= count;
       i += kStep) {
    const auto a = hn::LoadU(kQuad, x + i);
    const auto b = hn::LoadU(kQuad, y + i);
    hn::StoreU(hn::NegMulAdd(s, b, hn::Mul(c, a)), kQuad, x + i);
    hn::StoreU(hn::MulAdd(s, a, hn::Mul(c, b)), kQuad, y + i);
  }
  if (i < count) ops::kPlainLoops.rotate(cos, sin, count - i, x + i, y + i);
}

ops::AlgebraLoops AlgebraLoops() { return {SubtractProduct, DotOfDoubles, AddScaled, Rotate}; }
#else
ops::AlgebraLoops AlgebraLoops() { return ops::kPlainLoops; }
#endif

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(AlgebraLoops);

bool Accepts(const KernelContext& call) {
  const Shape& a = call.input(0).shape;
  if (call.op == &ops::kMatmul) return a.rank == 3 && a[0] == call.input(1).shape[0] && a[2] >= 8;
  ops::ReserveForAlgebra(call);
  return true;
}

Status Multiply(const KernelContext& call, const ops::AlgebraLoops& loops) {
  ops::ForEachMatrix(call, [&](int /*thread*/, int64_t index) {
    const ops::Matrix a = ops::Matrix::Of(call.input(0), index);
    const ops::Matrix b = ops::Matrix::Of(call.input(1), index);
    const ops::Matrix c = ops::Matrix::Of(call.output(), index);
    if (ops::Decode<ops::MatmulAttrs>(call).b_is_transposed) {
      for (int64_t i = 0; i < c.rows && !call.IsCancelled(); ++i) {
        for (int64_t j = 0; j < c.columns; ++j) c[i][j] = loops.dot(a[i], b[j], a.columns);
      }
      return;
    }
    std::fill_n(c.data, c.rows * c.columns, 0);
    for (int64_t row = 0; row < c.rows && !call.IsCancelled(); row += 64) {
      const int64_t rows = std::min<int64_t>(64, c.rows - row);
      loops.subtract_product(a.Block(row, 0, rows, a.columns), b, c.Block(row, 0, rows, c.columns));
    }
    for (int64_t i = 0; i < c.rows * c.columns; ++i) c.data[i] = 0 - c.data[i];
  });
  return {};
}

Status Run(const KernelContext& call) {
  const ops::AlgebraLoops loops = HWY_DYNAMIC_DISPATCH(AlgebraLoops)();
  if (call.op == &ops::kMatmul) return Multiply(call, loops);
  const bool is_orthogonal = call.op == &ops::kQr || call.op == &ops::kReflect ||
                             call.op == &ops::kOrthogonalizeRows ||
                             call.op == &ops::kSymmetricEigen;
  return (is_orthogonal ? ops::RunOrthogonal : ops::RunAlgebra)(call, loops);
}

constexpr const Operator* kOperators[] = {
    &ops::kLu,      &ops::kSolveTriangle,     &ops::kCholesky,       &ops::kMatrixExp, &ops::kQr,
    &ops::kReflect, &ops::kOrthogonalizeRows, &ops::kSymmetricEigen, &ops::kMatmul};

}  // namespace

const FastKernel kAlgebra = {"algebra", kOperators, Accepts, Run, nullptr, nullptr, ops::kDoubles};

}  // namespace tallow::simd
#endif
