// Linear algebra on batches of matrices, [batch, rows, columns]. It is all in float64, as its
// errors grow with a matrix's condition number.
#pragma once

#include "runtime/executor/operator.h"

namespace tallow::ops {

inline constexpr TypeSet kDoubles = SetOf(DType::kFloat64);

struct Matrix {
  // One of a tensor's.
  static Matrix Of(const Tensor& tensor, int64_t index) {
    const Shape& shape = tensor.shape;
    return {tensor.as<double>() + index * shape[1] * shape[2], shape[1], shape[2], shape[2]};
  }

  double* operator[](int64_t row) const { return data + row * stride; }
  Matrix Block(int64_t row, int64_t column, int64_t row_count, int64_t column_count) const {
    return {data + row * stride + column, row_count, column_count, stride};
  }

  double* data;
  int64_t rows;
  int64_t columns;
  int64_t stride;
};

// The loops in which large matrices spend their time.
struct AlgebraLoops {
  // c -= a * b
  void (*subtract_product)(const Matrix& a, const Matrix& b, const Matrix& c);
  double (*dot)(const double* x, const double* y, int64_t count);
  // y += x * factor
  void (*add_scaled)(const double* x, double factor, int64_t count, double* y);
  // (x, y) = (cos * x - sin * y, sin * x + cos * y)
  void (*rotate)(double cos, double sin, int64_t count, double* x, double* y);
};

extern const AlgebraLoops kPlainLoops;

// For the operators of algebra.cc, and for those of orthogonal.cc.
void ReserveForAlgebra(const KernelContext& call);
Status RunAlgebra(const KernelContext& call, const AlgebraLoops& loops);
Status RunOrthogonal(const KernelContext& call, const AlgebraLoops& loops);

// Calls visit(thread, index) for each matrix of the batch.
void ForEachMatrix(const KernelContext& call, FunctionRef<void(int, int64_t)> visit);

}  // namespace tallow::ops
