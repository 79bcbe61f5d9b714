// Gaussian elimination, in blocks, and what else is made of matrix products.
#include "kernels/portable/algebra.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/operators.h"
#include "kernels/ops/algebra.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/movement.h"
#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

void SubtractProductPlainly(const Matrix& a, const Matrix& b, const Matrix& c) {
  for (int64_t i = 0; i < c.rows; ++i) {
    double* __restrict row = c[i];
    if (c.columns == 1 && b.stride == 1) {
      *row -= Dot(a[i], b.data, a.columns);
      continue;
    }
    for (int64_t k = 0; k < a.columns; ++k) {
      const double factor = a[i][k];
      const double* other = b[k];
      for (int64_t j = 0; j < c.columns; ++j) row[j] -= factor * other[j];
    }
  }
}

void AddScaled(const double* x, double factor, int64_t count, double* __restrict y) {
  for (int64_t i = 0; i < count; ++i) y[i] += x[i] * factor;
}

void Rotate(double cos, double sin, int64_t count, double* __restrict x, double* __restrict y) {
  for (int64_t i = 0; i < count; ++i) {
    const double old = x[i];
    x[i] = cos * old - sin * y[i];
    y[i] = sin * old + cos * y[i];
  }
}

struct Algebra {
  // Halves the triangle, so that most work is in large products.
  void Solve(const Matrix& a, const Matrix& b, TriangleAttrs attrs) const {
    if (a.rows <= kLeast) {
      for (int64_t step = 0; step < a.rows; ++step) {
        const int64_t i = attrs.is_upper ? a.rows - 1 - step : step;
        const int64_t known = attrs.is_upper ? i + 1 : 0;
        Subtract(a.Block(i, known, 1, step), b.Block(known, 0, step, b.columns),
                 b.Block(i, 0, 1, b.columns));
        const double factor = 1 / a[i][i];
        for (int64_t j = 0; !attrs.has_unit_diagonal && j < b.columns; ++j) b[i][j] *= factor;
      }
      return;
    }
    if (call.IsCancelled()) return;
    const int64_t count = HalfOf(a.rows);
    const int64_t rest = a.rows - count;
    const int64_t first = attrs.is_upper ? rest : 0;
    const int64_t second = attrs.is_upper ? 0 : count;
    const Matrix solved = b.Block(first, 0, count, b.columns);
    const Matrix others = b.Block(second, 0, rest, b.columns);
    Solve(a.Block(first, first, count, count), solved, attrs);
    Subtract(a.Block(second, first, rest, count), solved, others);
    Solve(a.Block(second, second, rest, rest), others, attrs);
  }

  // Eliminates `count` columns from `first` on, and changes others only by swapping rows.
  void Eliminate(const Matrix& a, int64_t first, int64_t count, int32_t* pivots) const {
    if (count <= kLeast) {
      for (int64_t k = first; k < first + count; ++k) {
        int64_t best = k;
        for (int64_t i = k + 1; i < a.rows; ++i)
          best = std::fabs(a[i][k]) > std::fabs(a[best][k]) ? i : best;
        pivots[k] = static_cast<int32_t>(best + 1);
        if (best != k) std::swap_ranges(a[k], a[k] + a.columns, a[best]);
        for (int64_t i = k + 1; a[k][k] != 0 && i < a.rows; ++i) {
          const double factor = a[i][k] /= a[k][k];
          for (int64_t j = k + 1; j < first + count; ++j) a[i][j] -= factor * a[k][j];
        }
      }
      return;
    }
    const int64_t half = HalfOf(count);
    Eliminate(a, first, half, pivots);
    if (!call.IsCancelled()) Update(a, first, half, count - half);
    Eliminate(a, first + half, count - half, pivots);
  }

  // Applies an elimination to the `width` columns after it.
  void Update(const Matrix& a, int64_t first, int64_t count, int64_t width) const {
    const int64_t end = first + count;
    const Matrix right = a.Block(first, end, count, width);
    Solve(a.Block(first, first, count, count), right, {false, true});
    Subtract(a.Block(end, first, a.rows - end, count), right,
             a.Block(end, end, a.rows - end, width));
  }

  // Of the upper triangle. Gives the number, from 1, of the first row that fails, or 0.
  int32_t Cholesky(const Matrix& a) const {
    constexpr int64_t kRows = 4;
    for (int64_t first = 0; first < a.rows && !call.IsCancelled(); first += kRows) {
      const int64_t count = std::min(kRows, a.rows - first);
      // The lower triangle holds the transpose of what is done.
      Subtract(a.Block(first, 0, count, first), a.Block(0, first, first, a.rows - first),
               a.Block(first, first, count, a.rows - first));
      for (int64_t i = first; i < first + count; ++i) {
        const int64_t rest = a.rows - i;
        Subtract(a.Block(i, first, 1, i - first), a.Block(first, i, i - first, rest),
                 a.Block(i, i, 1, rest));
        if (!(a[i][i] > 0)) return static_cast<int32_t>(i + 1);
        const double factor = 1 / std::sqrt(a[i][i]);
        for (int64_t j = i; j < a.rows; ++j) a[j][i] = a[i][j] *= factor;
      }
    }
    return 0;
  }

  // Taylor's series to the power 16 of the matrix over a power of 2, which is then squared back.
  void Exponentiate(const Matrix& a, double* scratch) const {
    const int64_t n = a.rows;
    double norm = 0;
    for (int64_t i = 0; i < n; ++i) {
      double sum = 0;
      for (int64_t j = 0; j < n; ++j) sum += std::fabs(a[i][j]);
      norm = Larger(norm, sum);
    }
    if (!std::isfinite(norm))
      return static_cast<void>(std::fill_n(a.data, n * n, n == 1 ? std::exp(a[0][0]) : NAN));
    const int squarings = norm > 0.5 ? std::ilogb(norm) + 2 : 0;
    const auto spare = [&](int index) { return Matrix{scratch + index * n * n, n, n, n}; };
    const auto multiply = [&](const Matrix& left, const Matrix& right, const Matrix& to) {
      const Matrix negated = spare(4);
      std::fill_n(negated.data, n * n, 0);
      Subtract(left, right, negated);
      for (int64_t i = 0; i < n * n; ++i) to.data[i] = 0 - negated.data[i];
    };
    const double shrink = std::ldexp(1.0, -squarings);
    for (int64_t i = 0; i < n * n; ++i) scratch[i] = a.data[i] * shrink;
    for (int power = 1; power < 4; ++power) multiply(spare(power - 1), spare(0), spare(power));
    double factors[17] = {1};
    for (int k = 1; k <= 16; ++k) factors[k] = factors[k - 1] / k;
    for (int64_t i = 0; i < n * n; ++i) a.data[i] = factors[16] * spare(3).data[i];
    for (int k = 12; k >= 0; k -= 4) {
      if (k < 12) multiply(a, spare(3), a);
      for (int power = 1; power < 4; ++power) {
        for (int64_t i = 0; i < n * n; ++i)
          a.data[i] += factors[k + power] * spare(power - 1).data[i];
      }
      for (int64_t i = 0; i < n; ++i) a[i][i] += factors[k];
    }
    for (int i = 0; i < squarings && !call.IsCancelled(); ++i) multiply(a, a, a);
  }

  void Subtract(const Matrix& a, const Matrix& b, const Matrix& c) const {
    if (a.columns > 0)
      (c.columns < kLeast ? SubtractProductPlainly : loops.subtract_product)(a, b, c);
  }

  static int64_t HalfOf(int64_t count) { return (count / 2 + kLeast - 1) / kLeast * kLeast; }

  static constexpr int64_t kLeast = 8;

  const KernelContext& call;
  const AlgebraLoops& loops;
};

constexpr int64_t kSparesOfExp = 5;

Status CheckSquares(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3 && shape[1] == shape[2] && shape[1] < INT32_MAX);
  return {};
}

Status CheckLu(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3 && shape[1] < INT32_MAX);
  TALLOW_TRY(call.ExpectOutput(DType::kInt32, {shape[0], std::min(shape[1], shape[2])}, 1));
  return CheckSameShape(call);
}

Status CheckSolveTriangle(const KernelContext& call) {
  TALLOW_TRY(CheckSquares(call));
  const Shape& a = call.input(0).shape;
  const Shape& b = call.input(1).shape;
  TALLOW_REQUIRE(call,
                 HaveOneType(call) && b.rank == 3 && b[1] == a[1] && (a[0] == b[0] || a[0] == 1));
  return call.ExpectOutput(DType::kFloat64, b);
}

Status CheckCholesky(const KernelContext& call) {
  TALLOW_TRY(CheckSquares(call));
  TALLOW_TRY(call.ExpectOutput(DType::kInt32, {call.input(0).shape[0]}, 1));
  return CheckSameShape(call);
}

Status CheckMatrixExp(const KernelContext& call) {
  TALLOW_TRY(CheckSquares(call));
  ReserveForAlgebra(call);
  return CheckSameShape(call);
}

Status RunAlgebraPlainly(const KernelContext& call) { return RunAlgebra(call, kPlainLoops); }

Status CheckPivotOrder(const KernelContext& call) {
  const Shape& pivots = call.input(0).shape;
  const Shape& order = call.output().shape;
  TALLOW_REQUIRE(call, pivots.rank == 2 && order.rank == 2 && pivots[1] <= order[1]);
  return call.ExpectOutput(DType::kInt64, {pivots[0], order[1]});
}

Status RunPivotOrder(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  const int64_t rows = call.output().shape[1];
  for (int64_t index = 0; index < shape[0]; ++index) {
    int64_t* order = call.output().as<int64_t>() + index * rows;
    std::iota(order, order + rows, int64_t{0});
    for (int64_t k = 0; k < shape[1]; ++k) {
      const int32_t pivot = call.input(0).as<int32_t>()[index * shape[1] + k];
      if (pivot < 1 || pivot > rows)
        return TALLOW_FAIL(call.diagnostic(), kBadData, "the pivot {} is not from 1 to {}", pivot,
                           rows);
      std::swap(order[k], order[pivot - 1]);
    }
  }
  return {};
}

}  // namespace

const AlgebraLoops kPlainLoops = {SubtractProductPlainly, Dot<double>, AddScaled, Rotate};

void ForEachMatrix(const KernelContext& call, FunctionRef<void(int, int64_t)> visit) {
  const Shape& shape = call.input(call.op == &kSolveTriangle ? 1 : 0).shape;
  const int64_t per_task = 1 + 2048 / (1 + shape.Count(1, shape.rank));
  call.ParallelFor((shape[0] + per_task - 1) / per_task, [&](int thread, int64_t task) {
    for (int64_t i = task * per_task; i < std::min(shape[0], (task + 1) * per_task); ++i)
      visit(thread, i);
  });
}

void ReserveForAlgebra(const KernelContext& call) {
  const Tensor& input = call.input(0);
  if (input.count() == 0) return;
  const int64_t rows = input.shape[1];
  const int64_t each = call.op == &kMatrixExp           ? kSparesOfExp * rows * rows
                       : call.op == &kSymmetricEigen    ? (rows + 3) * rows
                       : call.op == &kOrthogonalizeRows ? rows
                                                        : 0;
  call.ReserveScratch(call.thread_count() * each * sizeof(double));
}

Status RunAlgebra(const KernelContext& call, const AlgebraLoops& loops) {
  const Algebra algebra = {call, loops};
  CopyContents(call.output(), call.input(call.input_count() - 1));
  ForEachMatrix(call, [&](int thread, int64_t index) {
    const Matrix own = Matrix::Of(call.output(), index);
    if (call.op == &kSolveTriangle) {
      const Tensor& triangles = call.input(0);
      algebra.Solve(Matrix::Of(triangles, index % triangles.shape[0]), own,
                    Decode<TriangleAttrs>(call));
    } else if (call.op == &kLu) {
      const int64_t count = std::min(own.rows, own.columns);
      algebra.Eliminate(own, 0, count, call.output(1).as<int32_t>() + index * count);
      if (own.columns > count) algebra.Update(own, 0, count, own.columns - count);
    } else if (call.op == &kCholesky) {
      call.output(1).as<int32_t>()[index] = algebra.Cholesky(own);
    } else {
      algebra.Exponentiate(own,
                           call.scratch<double>() + thread * kSparesOfExp * own.rows * own.rows);
    }
  });
  return {};
}

// With partial pivoting. Gives both triangles in one matrix, and the pivots, from 1, as LAPACK
// does.
const Operator kLu = {"lu", kDoubles, {1, 0, 0, 2}, CheckLu, RunAlgebraPlainly};
// From pivots, the row of the input that each row of the factors belongs to.
const Operator kPivotOrder = {
    "pivot_order", SetOf(DType::kInt32), {1}, CheckPivotOrder, RunPivotOrder};
// The x of a * x = b. There may be one a for all.
const Operator kSolveTriangle =
    Define<TriangleAttrs>("solve_triangle", kDoubles, {2}, CheckSolveTriangle, RunAlgebraPlainly);
// Reads the upper triangle. Gives the factor in both, and LAPACK's code for where it failed.
const Operator kCholesky = {"cholesky", kDoubles, {1, 0, 0, 2}, CheckCholesky, RunAlgebraPlainly};
const Operator kMatrixExp = {"matrix_exp", kDoubles, {1}, CheckMatrixExp, RunAlgebraPlainly};

}  // namespace tallow::ops
