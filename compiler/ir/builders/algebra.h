// Builders for linear algebra, on the last two dimensions. The leading ones broadcast. They compute
// in float64 and give float64, which keeps their own errors far below those of float32.
#pragma once

#include "compiler/ir/builder.h"
#include "kernels/ops/algebra.h"

namespace tallow::compiler {

Expr MatrixTranspose(Expr x);
Expr IdentityMatrix(Builder& builder, const SymInt& rows, const SymInt& columns, DType type);
// The symmetric matrix that has this triangle.
Expr Symmetric(Expr x, bool from_upper);

// As LAPACK's getrf gives them.
struct LuFactors {
  static LuFactors Of(Expr a);

  // The row of the matrix that each row of the factors belongs to.
  Expr RowOrder() const;
  // The number, from 1, of the first pivot that is 0, or else 0.
  Expr Info() const;
  // Numbers whose product is the determinant.
  Expr SignedDiagonal() const;
  // The x of a * x = b, or the same with a transposed.
  Expr Solve(Expr b, bool transposed = false) const;

  Expr triangles;
  Expr pivots;
};

Expr SolveTriangle(Expr a, Expr b, ops::TriangleAttrs attrs);
// The factor, from and in this triangle, and LAPACK's code for where it failed.
std::pair<Expr, Expr> Cholesky(Expr a, bool is_upper);
Expr MatrixExp(Expr a);

// As LAPACK's geqrf gives them.
struct QrFactors {
  static QrFactors Of(Expr a);

  // Q * x, or the same with Q transposed.
  Expr Multiply(Expr x, bool transposed = false) const;
  Expr FirstColumns(const SymInt& count) const;

  Expr vectors;  // below R
  Expr taus;
};

// The largest comes first.
Expr SingularValues(Expr a);
// `counts` says of some singular values, in any order, which are not to be taken for 0.
Expr PseudoInverse(Expr a, const std::function<Expr(Expr values)>& counts);
// The least comes first.
Expr SymmetricEigenvalues(Expr a);

}  // namespace tallow::compiler
