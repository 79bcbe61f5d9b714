// Householder's reflections and Jacobi's rotations. Vectors lie in rows, so a matrix that is to be
// factored comes transposed.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "kernels/operators.h"
#include "kernels/ops/algebra.h"
#include "kernels/portable/algebra.h"
#include "kernels/portable/movement.h"
#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

void SetToIdentity(const Matrix& a) {
  std::fill_n(a.data, a.rows * a.rows, 0);
  for (int64_t i = 0; i < a.rows; ++i) a[i][i] = 1;
}

double Length(double x, double y) {
  const double length = std::sqrt(x * x + y * y);
  return length > 1e-140 && length < 1e140 ? length : std::hypot(x, y);
}

struct Orthogonal {
  // Turns v into its length, with LAPACK's sign, and the vector of the reflection that does so,
  // whose first element is a 1 that is not stored. Gives the reflection's factor.
  double MakeReflection(double* v, int64_t length) const {
    double rest = std::sqrt(loops.dot(v + 1, v + 1, length - 1));
    if (rest < 1e-140 || rest > 1e140) {  // the squares may have vanished or overflowed
      rest = 0;
      for (int64_t i = 1; i < length; ++i) rest = std::hypot(rest, v[i]);
    }
    if (rest == 0) return 0;
    const double first = v[0];
    v[0] = -std::copysign(Length(first, rest), first);
    for (int64_t i = 1; i < length; ++i) v[i] /= first - v[0];
    return (v[0] - first) / v[0];
  }

  // x -= tau * v * (v . x), for each row x.
  void Reflect(const double* v, double tau, const Matrix& rows) const {
    for (int64_t row = 0; row < rows.rows; ++row) {
      double* x = rows[row];
      const double factor = tau * (x[0] + loops.dot(v + 1, x + 1, rows.columns - 1));
      if (factor == 0) continue;
      x[0] -= factor;
      loops.add_scaled(v + 1, -factor, rows.columns - 1, x + 1);
    }
  }

  void Qr(const Matrix& a, double* taus) const {
    for (int64_t k = 0; k < std::min(a.rows, a.columns) && !call.IsCancelled(); ++k) {
      taus[k] = MakeReflection(a[k] + k, a.columns - k);
      Reflect(a[k] + k, taus[k], a.Block(k + 1, k, a.rows - k - 1, a.columns - k));
    }
  }

  // One pass over all pairs of rows. Gives whether it changed any.
  bool SweepRows(const Matrix& a, const Matrix& turns, double* squares) const {
    double largest = 0;
    for (int64_t i = 0; i < a.rows; ++i)
      largest = std::max(largest, squares[i] = loops.dot(a[i], a[i], a.columns));
    const double least = largest * 1e-36;  // rows of rounding errors would never settle
    bool has_changed = false;
    for (int64_t i = 0; i < a.rows && !call.IsCancelled(); ++i) {
      for (int64_t j = i + 1; j < a.rows; ++j) {
        const double both = loops.dot(a[i], a[j], a.columns);
        if (!(both * both > 1e-30 * squares[i] * squares[j]) ||
            std::min(squares[i], squares[j]) < least)
          continue;
        const double ratio = (squares[j] - squares[i]) / (2 * both);
        const double tan =
            std::copysign(1.0, ratio) / (std::fabs(ratio) + std::sqrt(1 + ratio * ratio));
        const double cos = 1 / std::sqrt(1 + tan * tan);
        loops.rotate(cos, cos * tan, a.columns, a[i], a[j]);
        if (turns.data != nullptr) loops.rotate(cos, cos * tan, turns.columns, turns[i], turns[j]);
        squares[i] -= tan * both;
        squares[j] += tan * both;
        has_changed = true;
      }
    }
    return has_changed;
  }

  // Leaves the diagonal in place, and after it in each row the neighbour and a reflection's vector.
  void Tridiagonalize(const Matrix& a, double* taus, double* w) const {
    for (int64_t k = 0; k + 1 < a.rows && !call.IsCancelled(); ++k) {
      const int64_t count = a.rows - k - 1;
      const Matrix rest = a.Block(k + 1, k + 1, count, count);
      double* v = a[k] + k + 1;
      const double tau = taus[k] = MakeReflection(v, count);
      const double neighbour = std::exchange(v[0], 1);
      for (int64_t i = 0; i < count; ++i) w[i] = tau * loops.dot(rest[i], v, count);
      loops.add_scaled(v, -tau / 2 * loops.dot(w, v, count), count, w);
      for (int64_t i = 0; i < count; ++i) {
        loops.add_scaled(w, -v[i], count, rest[i]);
        loops.add_scaled(v, -w[i], count, rest[i]);
      }
      v[0] = neighbour;
    }
  }

  // One step of QR on the rows from `first` to `last`, with Wilkinson's shift. Each rotation leaves
  // a bulge beside the band, which the next one moves down.
  void ChaseBulge(int64_t first, int64_t last, double* diagonal, double* beside,
                  const Matrix& vectors) const {
    const double half = (diagonal[last - 1] - diagonal[last]) / 2;
    const double corner = beside[last - 1];
    double x = diagonal[first] - diagonal[last] +
               corner * (corner / (half + std::copysign(Length(half, corner), half)));
    double bulge = beside[first];
    for (int64_t k = first; k < last; ++k) {
      const double length = Length(x, bulge);
      const double cos = length == 0 ? 1 : x / length;
      const double sin = length == 0 ? 0 : bulge / length;
      if (k > first) beside[k - 1] = length;
      const double turned = (diagonal[k + 1] - diagonal[k]) * sin + 2 * cos * beside[k];
      diagonal[k] += sin * turned;
      diagonal[k + 1] -= sin * turned;
      x = beside[k] = cos * turned - beside[k];
      if (k + 1 < last) {
        bulge = sin * beside[k + 1];
        beside[k + 1] *= cos;
      }
      if (vectors.data != nullptr)
        loops.rotate(cos, -sin, vectors.columns, vectors[k], vectors[k + 1]);
    }
  }

  void Eigen(const Matrix& given, double* values, const Matrix& vectors, double* scratch) const {
    const int64_t n = given.rows;
    const Matrix a = {scratch, n, n, n};
    double* taus = scratch + n * n;
    double* beside = taus + n;
    std::copy_n(given.data, n * n, a.data);
    Tridiagonalize(a, taus, beside + n);
    double size = 0;
    for (int64_t k = 0; k < n; ++k) {
      values[k] = a[k][k];
      beside[k] = k + 1 < n ? a[k][k + 1] : 0;
      size = std::max(size, std::fabs(values[k]) + std::fabs(beside[k]));
    }
    if (vectors.data != nullptr) {
      SetToIdentity(vectors);
      for (int64_t k = n - 2; k >= 0 && !call.IsCancelled(); --k)
        Reflect(a[k] + k + 1, taus[k], vectors.Block(k + 1, k + 1, n - k - 1, n - k - 1));
    }
    const auto is_joined = [&](int64_t k) { return std::fabs(beside[k]) > DBL_EPSILON * size; };
    for (int64_t last = n - 1, steps = 30 * n; last > 0 && steps > 0 && !call.IsCancelled();) {
      int64_t first = last;
      while (first > 0 && is_joined(first - 1)) --first;
      if (first == last) {
        --last;
      } else {
        ChaseBulge(first, last, values, beside, vectors);
        --steps;
      }
    }
  }

  const KernelContext& call;
  const AlgebraLoops& loops;
};

Status CheckQr(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3);
  TALLOW_TRY(call.ExpectOutput(DType::kFloat64, {shape[0], std::min(shape[1], shape[2])}, 1));
  return CheckSameShape(call);
}

Status CheckReflect(const KernelContext& call) {
  const Shape& x = call.input(0).shape;
  const Shape& vectors = call.input(1).shape;
  const Shape& taus = call.input(2).shape;
  TALLOW_REQUIRE(call, HaveOneType(call) && x.rank == 3 && vectors.rank == 3 && taus.rank == 2);
  TALLOW_REQUIRE(call, vectors[0] == x[0] && taus[0] == x[0] && vectors[2] == x[2] &&
                           taus[1] <= std::min(vectors[1], x[2]));
  return CheckSameShape(call);
}

Status CheckRotations(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3 && shape[1] <= shape[2]);
  if (call.output_count() > 1)
    TALLOW_TRY(call.ExpectOutput(DType::kFloat64, {shape[0], shape[1], shape[1]}, 1));
  ReserveForAlgebra(call);
  if (call.op == &kOrthogonalizeRows) return CheckSameShape(call);
  TALLOW_REQUIRE(call, shape[1] == shape[2]);
  return call.ExpectOutput(DType::kFloat64, {shape[0], shape[1]});
}

Status RunPlainly(const KernelContext& call) { return RunOrthogonal(call, kPlainLoops); }

}  // namespace

Status RunOrthogonal(const KernelContext& call, const AlgebraLoops& loops) {
  constexpr int kMostSweeps = 60;
  const Orthogonal orthogonal = {call, loops};
  if (call.op != &kSymmetricEigen) CopyContents(call.output(), call.input(0));
  ForEachMatrix(call, [&](int thread, int64_t index) {
    const int64_t rows = call.input(0).shape[1];
    const bool has_turns = call.output_count() > 1 && call.op != &kQr;
    const Matrix turns = has_turns ? Matrix::Of(call.output(1), index) : Matrix();
    if (call.op == &kSymmetricEigen) {
      return orthogonal.Eigen(Matrix::Of(call.input(0), index),
                              call.output().as<double>() + index * rows, turns,
                              call.scratch<double>() + thread * (rows + 3) * rows);
    }
    const Matrix a = Matrix::Of(call.output(), index);
    if (call.op == &kQr)
      return orthogonal.Qr(a, call.output(1).as<double>() + index * call.output(1).shape[1]);
    if (call.op == &kOrthogonalizeRows) {
      SetToIdentity(turns);
      for (int sweep = 0; sweep < kMostSweeps &&
                          orthogonal.SweepRows(a, turns, call.scratch<double>() + thread * rows);)
        ++sweep;
      return;
    }
    const int64_t count = call.input(2).shape[1];
    const bool transposed = Decode<ReflectAttrs>(call).transposed;
    for (int64_t step = 0; step < count && !call.IsCancelled(); ++step) {
      const int64_t k = transposed ? step : count - 1 - step;
      orthogonal.Reflect(Matrix::Of(call.input(1), index)[k] + k,
                         call.input(2).as<double>()[index * count + k],
                         a.Block(0, k, rows, a.columns - k));
    }
  });
  return {};
}

// Gives R and the reflections' vectors in one matrix, and their factors, as LAPACK's geqrf does.
const Operator kQr = {"qr", kDoubles, {1, 0, 0, 2}, CheckQr, RunPlainly};
// Multiplies each row of input 0, as a column, by the Q that kQr's two results stand for.
const Operator kReflect = Define<ReflectAttrs>("reflect", kDoubles, {3}, CheckReflect, RunPlainly);
// Rotates the rows until they are orthogonal, when their lengths are the singular values. An
// optional second result is the matrix that does so.
const Operator kOrthogonalizeRows = {
    "orthogonalize_rows", kDoubles, {1, 0, 0, {1, 2}}, CheckRotations, RunPlainly};
// The eigenvalues of a symmetric matrix, in no order, and optionally its eigenvectors, as rows.
const Operator kSymmetricEigen = {
    "symmetric_eigen", kDoubles, {1, 0, 0, {1, 2}}, CheckRotations, RunPlainly};

}  // namespace tallow::ops
