// torch.linalg on complex matrices.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Complex Operand(AtenCall& call, size_t position = 0) {
  return call.complex(call.argument_name(position));
}

// With each a + ib as the block [[a, -b], [b, a]], real matrices multiply as the complex ones do.
Expr AsBlocks(const Complex& z) {
  const int rank = z.real.rank();
  const Expr imaginary = Expand(z.imaginary, z.real.shape());
  const auto row = [&](Expr left, Expr right) {
    return Unsqueeze(Complex{left, right}.Pairs(), rank - 1);
  };
  const Dims shape = WithSize(WithSize(z.real.shape(), rank - 2, z.real.size(-2) * 2), rank - 1,
                              z.real.size(-1) * 2);
  return Reshape(Concat({row(z.real, -imaginary), row(imaginary, z.real)}, rank - 1), shape);
}

Expr EveryOther(Expr x, int axis, int start = 0) {
  return Slice(x, axis, Min(start, x.size(axis)), x.size(axis) / 2, 2);
}

Expr FromBlocks(Expr x) {
  const Expr columns = EveryOther(x, x.rank() - 1);
  return Complex{EveryOther(columns, x.rank() - 2), EveryOther(columns, x.rank() - 2, 1)}.Packed();
}

Results LowerByBlocks(AtenCall& call) {
  std::unordered_map<const Argument*, Expr> blocks;
  for (const char* name : {"A", "self", "input", "input2"}) {
    if (call.has(name)) blocks[&call.get(name)] = AsBlocks(call.complex(name));
  }
  call.Substitute(blocks);
  const Expr x = FindLowering(call.name() + ".", false).lowering->lower(call)[0];
  if (call.is_complex(*call.results()[0])) return FromBlocks(x);
  // Each singular value and eigenvalue comes twice.
  return call.name() == "linalg_matrix_rank" ? x / 2 : EveryOther(x, x.rank() - 1);
}

Results LowerSolve(AtenCall& call) {
  const Complex a = Operand(call);
  Complex b = Operand(call, 1);
  if (IsVectorFor(a.real, b.real))
    b = {Unsqueeze(b.real, b.real.rank()), Unsqueeze(b.imaginary, b.imaginary.rank())};
  const bool is_left = call.flag("left", true);
  const auto turned = [&](Expr x) { return is_left ? x : MatrixTranspose(x); };
  const LuFactors lu = LuFactors::Of(turned(AsBlocks(a)));
  AssertAll(lu.Info() == 0);
  return call.Shaped(FromBlocks(turned(lu.Solve(turned(AsBlocks(b))))));
}

// Gaussian elimination, with one step for each column, which sums the logarithms of the pivots.
Results LowerDeterminant(AtenCall& call) {
  const Complex a = Operand(call).As(DType::kFloat64);
  const SymInt size = a.real.size(-1);
  const Dims shape = {Count(a.real.shape(), 0, a.real.rank() - 2), size, size};
  const auto filled = [&](double value) {
    return Full(call.builder(), {shape[0], 1, 1}, value, DType::kFloat64);
  };
  const List<Expr> start = {Reshape(a.real, shape), Reshape(a.imaginary, shape), filled(0),
                            filled(0)};
  const List<Expr> end = For(call.builder(), size, start, [&](Builder& b, const List<Expr>& in) {
    const Expr k = Reshape(in[4], {1});
    const Expr places = Reshape(b.Iota(size), {1, size, 1});
    const auto pick = [&](const Complex& z, int axis) {
      return Complex{Index(z.real, {k}, axis), Index(z.imaginary, {k}, axis)};
    };
    const Expr sizes = pick({in[0], in[1]}, 2).Magnitude();
    const Expr best = ArgExtreme(Where(places < k, Like(sizes, -1), sizes), 1, true);
    const Expr order = Expand(Where(places == k, best, Where(places == best, k, places)), shape);
    const Complex swapped = {Gather(in[0], order, 1), Gather(in[1], order, 1)};
    const Complex row = pick(swapped, 1);
    const Complex pivot = pick(row, 2);
    const Complex next = Where((places > k) & Not(pivot.IsZero()),
                               swapped - pick(swapped, 2) / pivot * row, swapped);
    const Complex log = Log(pivot);
    return List<Expr>{next.real, next.imaginary, in[2] + log.real,
                      in[3] + log.imaginary + Cast(best != k, DType::kFloat64) * M_PI};
  });
  const Expr log = call.Shaped(end[2]);
  const Expr angle = call.Shaped(end[3]);
  if (!call.name_has("log")) return Complex::Polar(Apply(ops::kExp, log), angle).Packed();
  const Complex sign = Complex::Polar(Cast(log != -HUGE_VAL, log.type()), angle);
  if (call.name() == "logdet") return Complex{log, sign.Angle()}.Packed();
  return {sign.Packed(), log};
}

}  // namespace

Lowerings ComplexAlgebraLowerings() {
  return {
      {"complex: linalg_solve", LowerSolve},
      {"complex: det linalg_det logdet slogdet linalg_slogdet", LowerDeterminant},
      {"complex: inverse linalg_inv matrix_exp linalg_matrix_exp pinverse linalg_pinv cholesky "
       "linalg_cholesky cholesky_solve cholesky_inverse linalg_svdvals linalg_eigvalsh "
       "linalg_matrix_rank",
       LowerByBlocks},
  };
}

}  // namespace tallow::compiler
