// Householder's reflections and Jacobi's rotations. Vectors lie in rows, so a matrix that is to be
// factored comes transposed.
#include <algorithm>
#include <cmath>

#include "kernels/operators.h"
#include "kernels/ops/algebra.h"
#include "kernels/portable/algebra.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/movement.h"
#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

// x -= tau * v * (v . x), where v begins with a 1 that is not stored.
void ReflectVector(const double* v, double tau, int64_t length, double* __restrict x) {
  const double factor = tau * (x[0] + Dot(v + 1, x + 1, length - 1));
  x[0] -= factor;
  for (int64_t i = 1; i < length; ++i) x[i] -= factor * v[i];
}

Status CheckQr(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3);
  TALLOW_TRY(call.ExpectOutput(DType::kFloat64, {shape[0], std::min(shape[1], shape[2])}, 1));
  return CheckSameShape(call);
}

// With LAPACK's signs.
Status RunQr(const KernelContext& call) {
  CopyContents(call.output(), call.input(0));
  const int64_t count = call.output(1).shape[1];
  ForEachMatrix(call, [&](int /*thread*/, int64_t index) {
    const Matrix a = Matrix::Of(call.output(), index);
    for (int64_t k = 0; k < count && !call.IsCancelled(); ++k) {
      double* v = a[k] + k;
      const int64_t length = a.columns - k;
      double rest = std::sqrt(Dot(v + 1, v + 1, length - 1));
      if (rest < 1e-140 || rest > 1e140) {  // the squares may have vanished or overflowed
        rest = 0;
        for (int64_t i = 1; i < length; ++i) rest = std::hypot(rest, v[i]);
      }
      double& tau = call.output(1).as<double>()[index * count + k] = 0;
      if (rest == 0) continue;
      const double diagonal = -std::copysign(std::hypot(v[0], rest), v[0]);
      tau = (diagonal - v[0]) / diagonal;
      for (int64_t i = 1; i < length; ++i) v[i] /= v[0] - diagonal;
      v[0] = diagonal;
      for (int64_t row = k + 1; row < a.rows; ++row) ReflectVector(v, tau, length, a[row] + k);
    }
  });
  return {};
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

Status RunReflect(const KernelContext& call) {
  CopyContents(call.output(), call.input(0));
  const int64_t count = call.input(2).shape[1];
  const bool transposed = Decode<ReflectAttrs>(call).transposed;
  ForEachMatrix(call, [&](int /*thread*/, int64_t index) {
    const Matrix x = Matrix::Of(call.output(), index);
    const Matrix vectors = Matrix::Of(call.input(1), index);
    for (int64_t step = 0; step < count && !call.IsCancelled(); ++step) {
      const int64_t k = transposed ? step : count - 1 - step;
      const double tau = call.input(2).as<double>()[index * count + k];
      for (int64_t row = 0; row < x.rows; ++row)
        ReflectVector(vectors[k] + k, tau, x.columns - k, x[row] + k);
    }
  });
  return {};
}

void RotateRows(double* __restrict x, double* __restrict y, int64_t length, double cos,
                double sin) {
  for (int64_t i = 0; i < length; ++i) {
    const double old = x[i];
    x[i] = cos * old - sin * y[i];
    y[i] = sin * old + cos * y[i];
  }
}

Status CheckOrthogonalize(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank == 3 && shape[1] <= shape[2]);
  if (call.output_count() > 1)
    TALLOW_TRY(call.ExpectOutput(DType::kFloat64, {shape[0], shape[1], shape[1]}, 1));
  if (call.input(0).count() > 0)
    call.ReserveScratch(call.thread_count() * shape[1] * sizeof(double));
  return CheckSameShape(call);
}

// One pass over all pairs of rows. Gives whether it changed any.
bool SweepRows(const KernelContext& call, const Matrix& a, const Matrix& turns, double* squares) {
  double largest = 0;
  for (int64_t i = 0; i < a.rows; ++i)
    largest = std::max(largest, squares[i] = Dot(a[i], a[i], a.columns));
  const double least = largest * 1e-36;  // rows of rounding errors would never settle
  bool has_changed = false;
  for (int64_t i = 0; i < a.rows && !call.IsCancelled(); ++i) {
    for (int64_t j = i + 1; j < a.rows; ++j) {
      const double both = Dot(a[i], a[j], a.columns);
      if (!(both * both > 1e-30 * squares[i] * squares[j]) ||
          std::min(squares[i], squares[j]) < least)
        continue;
      const double ratio = (squares[j] - squares[i]) / (2 * both);
      const double tan =
          std::copysign(1.0, ratio) / (std::fabs(ratio) + std::sqrt(1 + ratio * ratio));
      const double cos = 1 / std::sqrt(1 + tan * tan);
      RotateRows(a[i], a[j], a.columns, cos, cos * tan);
      if (turns.data != nullptr) RotateRows(turns[i], turns[j], turns.columns, cos, cos * tan);
      squares[i] -= tan * both;
      squares[j] += tan * both;
      has_changed = true;
    }
  }
  return has_changed;
}

Status RunOrthogonalize(const KernelContext& call) {
  constexpr int kMostSweeps = 60;
  CopyContents(call.output(), call.input(0));
  ForEachMatrix(call, [&](int thread, int64_t index) {
    const Matrix a = Matrix::Of(call.output(), index);
    const Matrix turns = call.output_count() > 1 ? Matrix::Of(call.output(1), index) : Matrix();
    for (int64_t i = 0; i < turns.rows * turns.rows; ++i)
      turns.data[i] = i % (turns.rows + 1) == 0 ? 1 : 0;
    for (int sweep = 0;
         sweep < kMostSweeps && SweepRows(call, a, turns, call.scratch<double>() + thread * a.rows);
         ++sweep) {
    }
  });
  return {};
}

}  // namespace

// Gives R and the reflections' vectors in one matrix, and their factors, as LAPACK's geqrf does.
const Operator kQr = {"qr", kDoubles, {1, 0, 0, 2}, CheckQr, RunQr};
// Multiplies each row of input 0, as a column, by the Q that kQr's two results stand for.
const Operator kReflect = Define<ReflectAttrs>("reflect", kDoubles, {3}, CheckReflect, RunReflect);
// Rotates the rows until they are orthogonal, when their lengths are the singular values. An
// optional second result is the matrix that does so.
const Operator kOrthogonalizeRows = {
    "orthogonalize_rows", kDoubles, {1, 0, 0, {1, 2}}, CheckOrthogonalize, RunOrthogonalize};

}  // namespace tallow::ops
