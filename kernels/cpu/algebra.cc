// The float64 matrix product within the portable kernels of linear algebra.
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
    ops::SubtractProductPlainly(a, b.Block(0, done, b.rows, rest), c.Block(0, done, c.rows, rest));
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(SubtractProduct);

void Subtract(const ops::Matrix& a, const ops::Matrix& b, const ops::Matrix& c) {
  HWY_DYNAMIC_DISPATCH(SubtractProduct)(a, b, c);
}

bool Accepts(const KernelContext& call) {
  ops::ReserveForAlgebra(call);
  return true;
}

Status Run(const KernelContext& call) { return ops::RunAlgebra(call, Subtract); }

constexpr const Operator* kOperators[] = {&ops::kLu, &ops::kSolveTriangle, &ops::kCholesky,
                                          &ops::kMatrixExp};

}  // namespace

const FastKernel kAlgebra = {"algebra", kOperators, Accepts, Run, nullptr, nullptr, ops::kDoubles};

}  // namespace tallow::simd
#endif
