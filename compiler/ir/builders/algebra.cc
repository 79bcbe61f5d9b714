#include "compiler/ir/builders/algebra.h"

#include "compiler/ir/builders/indexing.h"
#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {
namespace {

constexpr DType kDouble = DType::kFloat64;

// The dimensions before an operand's own, which the kernels take as one.
struct Batch {
  explicit Batch(Expr x, int own = 2)
      : sizes(x.shape().begin(), x.shape().position(x.rank() - own)) {}
  Batch(Expr a, Expr b) : sizes(BroadcastShape(Batch(a).sizes, Batch(b).sizes)) {}

  Dims ShapeOf(Expr x, int own) const {
    Dims shape = sizes;
    shape.insert(shape.end(), x.shape().position(x.rank() - own), x.shape().end());
    return shape;
  }
  Expr Spread(Expr x, int own = 2) const { return Expand(x, ShapeOf(x, own)); }
  Expr Merge(Expr x, int own = 2) const {
    Dims shape = {Count(sizes)};
    shape.insert(shape.end(), x.shape().position(x.rank() - own), x.shape().end());
    return Reshape(Spread(IsFloat(x.type()) ? Cast(x, kDouble) : x, own), shape);
  }
  Expr Split(Expr x) const { return Reshape(x, ShapeOf(x, x.rank() - 1)); }

  Dims sizes;
};

// A kernel that gives matrices like its input, and a second result of this type for each.
std::pair<Expr, Expr> Factorize(const Operator& op, Expr a, DType type, Dims each) {
  const Batch batch(a);
  const Expr merged = batch.Merge(a);
  each.insert(each.begin(), merged.size(0));
  const List<Expr> results =
      a.builder().EmitAll(op, {merged}, {{kDouble, merged.shape()}, {type, each}});
  return {batch.Split(results[0]), batch.Split(results[1])};
}

SymInt ShorterSide(Expr a) { return Min(a.size(-2), a.size(-1)); }

Expr PickRows(Expr x, Expr order) {
  return Gather(x, Expand(Unsqueeze(order, order.rank()), x.shape()), x.rank() - 2);
}

bool IsTall(Expr a) { return a.size(-2).hint() > a.size(-1).hint(); }

// The matrix or its transpose, with no more rows than columns in any run.
Expr AsWide(Expr a) {
  const Expr wide = IsTall(a) ? MatrixTranspose(a) : a;
  return WithLength(wide, a.rank() - 1, Max(a.size(-2), a.size(-1)));
}

Expr SquaresOfRows(Expr a) {
  return Squeeze(Reduce(ops::kSum, a * a, {a.rank() - 1}), a.rank() - 1);
}

}  // namespace

Expr MatrixTranspose(Expr x) { return Transpose(x, x.rank() - 2, x.rank() - 1); }

Expr IdentityMatrix(Builder& builder, const SymInt& rows, const SymInt& columns, DType type) {
  const Expr row = Unsqueeze(builder.Iota(rows), 1);
  return Cast(row == builder.Iota(columns), type);
}

Expr Symmetric(Expr x, bool from_upper) {
  const Expr column = x.builder().Iota(x.size(-1));
  const Expr row = Unsqueeze(column, 1);
  return Where(from_upper ? column >= row : column <= row, x, MatrixTranspose(x));
}

LuFactors LuFactors::Of(Expr a) {
  const auto [triangles, pivots] = Factorize(ops::kLu, a, DType::kInt32, {ShorterSide(a)});
  return {triangles, pivots};
}

Expr LuFactors::RowOrder() const {
  const Batch batch(pivots, 1);
  const Expr merged = batch.Merge(pivots, 1);
  return batch.Split(pivots.builder().Emit(ops::kPivotOrder, {merged}, DType::kInt64,
                                           {merged.size(0), triangles.size(-2)}));
}

Expr LuFactors::Info() const {
  const int last = triangles.rank() - 2;
  Dims padding(2 * (last + 1), 0);
  padding[2 * last] = 1;
  const Expr is_zero = Diagonal(triangles, last, last + 1) == 0;
  return Squeeze(ArgExtreme(Pad(is_zero, padding, Like(is_zero, 0)), last, true), last);
}

Expr LuFactors::SignedDiagonal() const {
  const Expr diagonal = Diagonal(triangles, triangles.rank() - 2, triangles.rank() - 1);
  const Expr unmoved = Cast(pivots.builder().Iota(pivots.size(-1)) + 1, pivots.type());
  return Where(pivots == unmoved, diagonal, -diagonal);
}

Expr LuFactors::Solve(Expr b, bool transposed) const {
  const Batch batch(triangles, b);
  const Expr order = RowOrder();
  if (!transposed) {
    const Expr half = SolveTriangle(triangles, PickRows(batch.Spread(b), order), {false, true});
    return SolveTriangle(triangles, half, {true, false});
  }
  const Expr turned = MatrixTranspose(triangles);
  const Expr moved = SolveTriangle(turned, SolveTriangle(turned, b, {false, false}), {true, true});
  return PickRows(moved, ArgSort(order, order.rank() - 1, false, order.size(-1)));
}

Expr SolveTriangle(Expr a, Expr b, ops::TriangleAttrs attrs) {
  const Batch batch(a, b);
  const Batch own(a);
  const Expr triangles = (Count(own.sizes) == 1 ? own : batch).Merge(a);
  const Expr sides = batch.Merge(b);
  return batch.Split(
      a.builder().Emit(ops::kSolveTriangle, {triangles, sides}, kDouble, sides.shape(), attrs));
}

std::pair<Expr, Expr> Cholesky(Expr a, bool is_upper) {
  const auto [both, info] =
      Factorize(ops::kCholesky, is_upper ? a : MatrixTranspose(a), DType::kInt32, {});
  return {KeepTriangle(both, is_upper), info};
}

Expr MatrixExp(Expr a) {
  const Batch batch(a);
  return batch.Split(Apply(ops::kMatrixExp, batch.Merge(a)));
}

QrFactors QrFactors::Of(Expr a) {
  const auto [rows, taus] = Factorize(ops::kQr, MatrixTranspose(a), kDouble, {ShorterSide(a)});
  return {MatrixTranspose(rows), taus};
}

Expr QrFactors::Multiply(Expr x, bool transposed) const {
  const Batch batch(vectors, x);
  const List<Expr> inputs = {batch.Merge(MatrixTranspose(x)), batch.Merge(MatrixTranspose(vectors)),
                             batch.Merge(taus, 1)};
  return MatrixTranspose(batch.Split(x.builder().Emit(
      ops::kReflect, inputs, kDouble, inputs[0].shape(), ops::ReflectAttrs{transposed})));
}

Expr QrFactors::FirstColumns(const SymInt& count) const {
  return Multiply(IdentityMatrix(vectors.builder(), vectors.size(-2), count, kDouble));
}

Expr SingularValues(Expr a) {
  const Batch batch(a);
  const Expr lengths =
      Apply(ops::kSqrt, SquaresOfRows(Apply(ops::kOrthogonalizeRows, batch.Merge(AsWide(a)))));
  return batch.Split(Gather(lengths, ArgSort(lengths, 1, true, ShorterSide(a)), 1));
}

// If turns * a = rows, which are orthogonal, the inverse is rows' * turns over their squares.
Expr PseudoInverse(Expr a, const std::function<Expr(Expr values)>& counts) {
  const Expr wide = AsWide(a);
  const auto [rows, turns] =
      Factorize(ops::kOrthogonalizeRows, wide, kDouble, {wide.size(-2), wide.size(-2)});
  const Expr squares = SquaresOfRows(rows);
  const Expr factors = Where(counts(Apply(ops::kSqrt, squares)), 1 / squares, Like(squares, 0));
  const Expr padded = Matmul(MatrixTranspose(turns), rows * Unsqueeze(factors, factors.rank()));
  const Expr like_wide = Slice(padded, a.rank() - 1, 0, a.size(IsTall(a) ? -2 : -1));
  return IsTall(a) ? like_wide : MatrixTranspose(like_wide);
}

// Shifted until none is negative, they are the singular values.
Expr SymmetricEigenvalues(Expr a) {
  a = Cast(a, kDouble);
  const int last = a.rank() - 2;
  const SymInt& size = a.size(-1);
  const Expr shift = Apply(ops::kSqrt, Reduce(ops::kSum, a * a, {last, last + 1}));
  const Expr values = SingularValues(a + shift * IdentityMatrix(a.builder(), size, size, kDouble));
  return Slice(values, last, size - 1, size, -1) - Squeeze(shift, last);
}

}  // namespace tallow::compiler
