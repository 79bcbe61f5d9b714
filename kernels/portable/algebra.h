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

// c -= a * b, which is where large matrices spend their time.
using SubtractProduct = void (*)(const Matrix& a, const Matrix& b, const Matrix& c);

void SubtractProductPlainly(const Matrix& a, const Matrix& b, const Matrix& c);

// For kLu, kSolveTriangle, kCholesky and kMatrixExp.
void ReserveForAlgebra(const KernelContext& call);
Status RunAlgebra(const KernelContext& call, SubtractProduct subtract);

// Calls visit(thread, index) for each matrix of output 0.
void ForEachMatrix(const KernelContext& call, FunctionRef<void(int, int64_t)> visit);

}  // namespace tallow::ops
