#include "compiler/ir/builders/algebra.h"

#include <cmath>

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

// Going through a * a' is several times as quick for large matrices. It halves the digits of
// float64, which leaves those of float32.
bool MaySquare(Expr a) { return a.type() != kDouble && ShorterSide(a).hint() > 8; }

List<Expr> Eigen(Expr matrices, bool with_vectors) {
  std::vector<TensorType> results = {{kDouble, {matrices.size(0), matrices.size(1)}}};
  if (with_vectors) results.push_back({kDouble, matrices.shape()});
  return matrices.builder().EmitAll(ops::kSymmetricEigen, {matrices}, results);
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
  const Expr wide = batch.Merge(AsWide(a));
  const Expr squares = MaySquare(a) ? Clamp(Eigen(Matmul(wide, wide, true), false)[0], 0, HUGE_VAL)
                                    : SquaresOfRows(Apply(ops::kOrthogonalizeRows, wide));
  return batch.Split(
      Apply(ops::kSqrt, Gather(squares, ArgSort(squares, 1, true, ShorterSide(a)), 1)));
}

// If turns * a = rows, which are orthogonal, the inverse is rows' * turns over their squares.
Expr PseudoInverse(Expr a, const std::function<Expr(Expr values)>& counts) {
  const Batch batch(a);
  const Expr wide = batch.Merge(AsWide(a));
  Expr rows;
  Expr turns;
  if (MaySquare(a)) {
    turns = Eigen(Matmul(wide, wide, true), true)[1];
    rows = Matmul(turns, wide);
  } else {
    std::tie(rows, turns) =
        Factorize(ops::kOrthogonalizeRows, wide, kDouble, {wide.size(1), wide.size(1)});
  }
  const Expr squares = SquaresOfRows(rows);
  const Expr noise = Reduce(ops::kSum, squares, {1}) * (MaySquare(a) ? 1e-17 : 0.0);
  const Expr is_kept =
      Reshape(counts(batch.Split(Apply(ops::kSqrt, squares))), squares.shape()) & (squares > noise);
  const Expr padded = Matmul(MatrixTranspose(turns),
                             rows * Unsqueeze(Where(is_kept, 1 / squares, Like(squares, 0)), 2));
  const Expr like_wide = Slice(padded, 2, 0, a.size(IsTall(a) ? -2 : -1));
  return batch.Split(IsTall(a) ? like_wide : MatrixTranspose(like_wide));
}

Expr SymmetricEigenvalues(Expr a) {
  const Batch batch(a);
  const Expr values = Eigen(batch.Merge(a), false)[0];
  return batch.Split(Gather(values, ArgSort(values, 1, false, values.size(1)), 1));
}

}  // namespace tallow::compiler
