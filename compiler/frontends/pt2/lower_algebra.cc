// torch.linalg. Eigenvectors and singular vectors are left out: their signs are LAPACK's own.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr Matrix(AtenCall& call, size_t position = 0) {
  return call.operand(call.argument_name(position), DType::kFloat64);
}

Expr ReduceLast(const Operator& op, Expr x) {
  return Squeeze(Reduce(op, x, {x.rank() - 1}), x.rank() - 1);
}

// The forms that give LAPACK's code leave the check to the model.
Expr Checked(AtenCall& call, Expr info) {
  const std::string& name = call.name();
  if (call.flag("check_errors", name.rfind("_ex") != name.size() - 3)) AssertAll(info == 0);
  return info;
}

Expr InverseOf(const LuFactors& lu) {
  const SymInt& size = lu.triangles.size(-1);
  return lu.Solve(IdentityMatrix(lu.pivots.builder(), size, size, DType::kFloat64));
}

Expr CheckedInverse(Expr a) {
  const LuFactors lu = LuFactors::Of(a);
  AssertAll(lu.Info() == 0);
  return InverseOf(lu);
}

Results LowerLogDeterminant(AtenCall& call) {
  const Expr factors = LuFactors::Of(Matrix(call)).SignedDiagonal();
  const Expr sign = ReduceLast(
      ops::kProduct, Cast(factors > 0, factors.type()) - Cast(factors < 0, factors.type()));
  const Expr log = ReduceLast(ops::kSum, Apply(ops::kLog, Apply(ops::kAbs, factors)));
  if (call.name() == "logdet") return Where(sign < 0, Like(log, NAN), log);
  return {sign, log};
}

// x * a = b is a' * x' = b'.
Expr SolveOnSide(AtenCall& call, Expr b,
                 const std::function<Expr(Expr b, bool transposed)>& solve) {
  return call.flag("left", true) ? solve(b, false)
                                 : MatrixTranspose(solve(MatrixTranspose(b), true));
}

Results LowerSolve(AtenCall& call) {
  const Expr a = Matrix(call);
  const Expr b = Matrix(call, 1);
  const LuFactors lu = LuFactors::Of(a);
  const Expr x = call.Shaped(
      SolveOnSide(call, IsVectorFor(a, b) ? Unsqueeze(b, b.rank()) : b,
                  [&](Expr side, bool transposed) { return lu.Solve(side, transposed); }));
  const Expr info = Checked(call, lu.Info());
  if (call.name() == "_linalg_solve_ex") return {x, {}, {}, info};
  return {x, info};
}

Results LowerTensorSolve(AtenCall& call) {
  Expr a = Matrix(call);
  const Expr b = Flatten(Matrix(call, 1));
  const List<int> moved = call.axes("dims", a.rank());
  List<int> order;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (std::count(moved.begin(), moved.end(), axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), moved.begin(), moved.end());
  const LuFactors lu = LuFactors::Of(Reshape(Permute(a, order), {b.size(0), b.size(0)}));
  AssertAll(lu.Info() == 0);
  return call.Shaped(lu.Solve(Unsqueeze(b, 1)));
}

Results LowerLuSolve(AtenCall& call) {
  const size_t first = call.name() == "lu_solve" ? 1 : 0;
  const LuFactors lu = {Matrix(call, first), call.tensor(call.argument_name(first + 1))};
  return SolveOnSide(call, Matrix(call, (first + 2) % 3), [&](Expr b, bool transposed) {
    return lu.Solve(b, transposed != call.flag("adjoint"));
  });
}

Results LowerSolveTriangle(AtenCall& call) {
  const bool is_old = call.name() == "triangular_solve";
  const Expr a = Matrix(call, is_old ? 1 : 0);
  const Expr x = SolveOnSide(call, Matrix(call, is_old ? 0 : 1), [&](Expr b, bool transposed) {
    transposed ^= call.flag("transpose");
    return SolveTriangle(transposed ? MatrixTranspose(a) : a, b,
                         {call.flag("upper", true) != transposed, call.flag("unitriangular")});
  });
  return {x, is_old ? Expand(a, call.shape(1)) : Expr()};
}

Results Unpacked(const LuFactors& lu) {
  Builder& builder = lu.pivots.builder();
  const Expr both = lu.triangles;
  const int last = both.rank() - 1;
  const SymInt count = Min(both.size(-2), both.size(-1));
  const Expr rows = Unsqueeze(builder.Iota(both.size(-2)), 1);
  return {Unsqueeze(lu.RowOrder(), last - 1) == rows,
          KeepTriangle(Slice(both, last, 0, count), false, -1) +
              IdentityMatrix(builder, both.size(-2), count, both.type()),
          KeepTriangle(Slice(both, last - 1, 0, count), true)};
}

Results LowerLu(AtenCall& call) {
  if (!call.flag("pivot", true)) Unsupported("it does not pivot");
  const LuFactors lu = LuFactors::Of(Matrix(call));
  if (call.name() == "linalg_lu") return Unpacked(lu);
  if (call.name() != "_lu_with_info") Checked(call, lu.Info());
  call.ignore({"check_errors"});
  return {lu.triangles, lu.pivots, lu.Info()};
}

Results LowerLuUnpack(AtenCall& call) {
  Results results = Unpacked({Matrix(call), call.tensor("LU_pivots")});
  for (size_t i = 0; i < results.size(); ++i) {
    if (!call.flag(i == 0 ? "unpack_pivots" : "unpack_data", true))
      results[i] = Full(call.builder(), call.shape(i), 0, call.type(i));
  }
  return results;
}

Results LowerCholeskySolve(AtenCall& call) {
  const bool inverts = call.name() == "cholesky_inverse";
  const Expr factor = Matrix(call, inverts ? 0 : 1);
  const Expr upper = call.flag("upper") ? factor : MatrixTranspose(factor);
  if (inverts) AssertAll(Diagonal(factor, factor.rank() - 2, factor.rank() - 1) != 0);
  const Expr b =
      inverts ? IdentityMatrix(call.builder(), factor.size(-1), factor.size(-1), factor.type())
              : Matrix(call);
  return SolveTriangle(upper, SolveTriangle(MatrixTranspose(upper), b, {false, false}),
                       {true, false});
}

Results LowerQr(AtenCall& call) {
  call.ignore({"some"});
  const QrFactors qr = QrFactors::Of(Matrix(call));
  const int rows = qr.vectors.rank() - 2;
  return {call.text("mode") == "r" ? Full(call.builder(), call.shape(), 0, call.type())
                                   : qr.FirstColumns(call.shape().back()),
          KeepTriangle(Slice(qr.vectors, rows, 0, call.shape(1).at(rows)), true)};
}

Results LowerReflect(AtenCall& call) {
  const QrFactors qr = {Matrix(call), Matrix(call, 1)};
  if (call.name() != "ormqr") return qr.FirstColumns(qr.vectors.size(-1));
  return SolveOnSide(call, Matrix(call, 2), [&](Expr x, bool transposed) {
    return qr.Multiply(x, transposed != call.flag("transpose"));
  });
}

Results LowerMatrixPower(AtenCall& call) {
  const int64_t power = call.integer("n");
  Expr square = power < 0 ? CheckedInverse(Matrix(call)) : call.promoted("self");
  Expr product;
  for (int64_t rest = power; rest != 0; rest /= 2) {
    if (rest % 2 != 0) product = product ? Matmul(product, square) : square;
    if (rest / 2 != 0) square = Matmul(square, square);
  }
  return product
             ? product
             : Expand(IdentityMatrix(call.builder(), square.size(-1), square.size(-1), call.type()),
                      call.shape());
}

// Which singular values are above the call's tolerances.
Expr Significant(AtenCall& call, Expr values) {
  const Expr a = call.self();
  const auto given = [&](const char* name, const char* older) {
    const Expr limit = call.operand(call.has(name) ? name : older, values.type());
    return limit ? Unsqueeze(limit, limit.rank()) : limit;
  };
  const Expr absolute = given("atol", "tol");
  Expr relative = given("rtol", "rcond");
  if (!relative) {
    relative = Like(values, Max(a.size(-2), a.size(-1))) *
               (a.type() == DType::kFloat64 ? 0x1p-52 : 0x1p-23);
    if (absolute) relative = Where(absolute > 0, Like(values, 0), relative);
    if (call.has("tol")) relative = Like(values, 0);
  }
  if (call.name() == "pinverse" && !call.has("rcond")) relative = Like(values, 1e-15);
  const int last = values.rank() - 1;
  const Expr limit =
      relative * Reduce(ops::kMax, WithLength(values, last, Max(values.size(-1), 1)), {last});
  return values > (absolute ? Apply(ops::kMaximum, absolute, limit) : limit);
}

Expr MaybeSymmetric(AtenCall& call) {
  return call.flag("hermitian") ? Symmetric(call.self(), false) : call.self();
}

Expr NormOfLastTwo(Expr x, const std::string& name, double order) {
  const int last = x.rank() - 1;
  if (name == "fro") return Squeeze(Squeeze(VectorNorm(x, 2, {last - 1, last}), last), last - 1);
  if (name == "nuc") return ReduceLast(ops::kSum, SingularValues(x));
  Expr choices =
      std::abs(order) == 2
          ? SingularValues(x)
          : ReduceLast(ops::kSum, Apply(ops::kAbs, std::abs(order) == 1 ? MatrixTranspose(x) : x));
  if (order > 0) choices = WithLength(choices, last - 1, Max(choices.size(-1), 1));
  return ReduceLast(order > 0 ? ops::kMax : ops::kMin, choices);
}

Expr NormOfLastTwo(AtenCall& call, const char* order, Expr x) {
  if (!call.has(order)) return NormOfLastTwo(x, call.name() == "nuclear_norm" ? "nuc" : "fro", 0);
  const bool is_named = call.get(order).kind == Argument::kText;
  return NormOfLastTwo(x, is_named ? call.text(order) : "", is_named ? 0 : call.real(order));
}

Results LowerCondition(AtenCall& call) {
  const Expr a = Matrix(call);
  if (Count(a.shape()) == 0) return Full(call.builder(), call.shape(), 0, call.type());
  const double order = call.has("p") && !call.is_literal("p") ? 0 : call.real("p", 2);
  if (std::abs(order) == 2) {
    const Expr values = SingularValues(call.self());
    const Expr ratio = ReduceLast(ops::kMax, values) / ReduceLast(ops::kMin, values);
    return order > 0 ? ratio : 1 / ratio;
  }
  const LuFactors lu = LuFactors::Of(a);
  const Expr product = NormOfLastTwo(call, "p", a) * NormOfLastTwo(call, "p", InverseOf(lu));
  return Where((product != product) | (lu.Info() != 0), Like(product, HUGE_VAL), product);
}

Results LowerCross(AtenCall& call) {
  const Expr a = Expand(call.promoted("self"), call.shape());
  const Expr b = Expand(call.promoted("other"), call.shape());
  const int first_of_three =
      static_cast<int>(std::find(a.shape().begin(), a.shape().end(), 3) - a.shape().begin());
  const int axis = call.axis("dim", a.rank(), call.name() == "cross" ? first_of_three : -1);
  const auto turned = [&](Expr x, int by) {
    return Concat({Slice(x, axis, by, 3 - by), Slice(x, axis, 0, by)}, axis);
  };
  const Expr forwards = turned(a, 1) * turned(b, 2);
  return forwards - turned(a, 2) * turned(b, 1);
}

}  // namespace

bool IsVectorFor(Expr a, Expr b) {
  if (b.rank() == 1) return true;
  return b.rank() == a.rank() - 1 &&
         std::equal(b.shape().begin(), b.shape().end(), a.shape().begin(),
                    [](const SymInt& x, const SymInt& y) { return x.hint() == y.hint(); });
}

Expr MatrixNorm(AtenCall& call, Expr x, const List<int>& axes) {
  const int last = x.rank() - 1;
  const int second = axes.at(1) - (axes[1] > axes[0] ? 1 : 0);
  return NormOfLastTwo(call, "ord", MoveAxis(MoveAxis(x, axes[0], last), second, last));
}

Lowerings AlgebraLowerings() {
  using C = AtenCall&;
  return {
      {"det linalg_det _linalg_det",
       [](C c) -> Results {
         return ReduceLast(ops::kProduct, LuFactors::Of(Matrix(c)).SignedDiagonal());
       }},
      {"logdet slogdet linalg_slogdet _linalg_slogdet", LowerLogDeterminant},
      {"inverse linalg_inv linalg_inv_ex",
       [](C c) -> Results {
         const LuFactors lu = LuFactors::Of(Matrix(c));
         return {InverseOf(lu), Checked(c, lu.Info())};
       }},
      {"linalg_tensorinv",
       [](C c) -> Results {
         const SymInt size = Count(c.self().shape(), 0, c.integer("ind", 2));
         return c.Shaped(CheckedInverse(Reshape(Matrix(c), {size, size})));
       }},
      {"linalg_solve linalg_solve_ex _linalg_solve_ex", LowerSolve},
      {"linalg_tensorsolve", LowerTensorSolve},
      {"linalg_solve_triangular triangular_solve", LowerSolveTriangle},
      {"linalg_lu linalg_lu_factor linalg_lu_factor_ex _lu_with_info", LowerLu},
      {"lu_solve linalg_lu_solve", LowerLuSolve},
      {"lu_unpack", LowerLuUnpack},
      {"cholesky linalg_cholesky linalg_cholesky_ex",
       [](C c) -> Results {
         const auto [factor, info] = Cholesky(Matrix(c), c.flag("upper"));
         return {factor, Checked(c, info)};
       }},
      {"cholesky_solve cholesky_inverse", LowerCholeskySolve},
      {"_linalg_check_errors",
       [](C c) -> Results {
         c.ignore({"api_name", "is_matrix"});
         AssertAll(c.self() == 0);
         return List<Expr>();
       }},
      {"qr linalg_qr", LowerQr},
      {"geqrf",
       [](C c) -> Results {
         const QrFactors qr = QrFactors::Of(Matrix(c));
         return {qr.vectors, qr.taus};
       }},
      {"linalg_householder_product orgqr ormqr", LowerReflect},
      {"matrix_exp linalg_matrix_exp", [](C c) -> Results { return MatrixExp(Matrix(c)); }},
      {"matrix_power linalg_matrix_power", LowerMatrixPower},
      {"linalg_svdvals", [](C c) -> Results { return SingularValues(c.self()); }},
      {"linalg_eigvalsh",
       [](C c) -> Results {
         return SymmetricEigenvalues(
             Symmetric(Matrix(c), c.text("UPLO") == "U" || c.text("UPLO") == "u"));
       }},
      {"pinverse linalg_pinv",
       [](C c) -> Results {
         return PseudoInverse(MaybeSymmetric(c),
                              [&](Expr values) { return Significant(c, values); });
       }},
      {"linalg_matrix_rank",
       [](C c) -> Results {
         return ReduceLast(ops::kSum,
                           Cast(Significant(c, SingularValues(MaybeSymmetric(c))), DType::kInt64));
       }},
      {"linalg_matrix_norm linalg_norm.ord_str nuclear_norm",
       [](C c) -> Results {
         const Expr x = c.promoted("self");
         return c.Shaped(MatrixNorm(
             c, x, c.has("dim") ? c.axes("dim", x.rank()) : List<int>{x.rank() - 2, x.rank() - 1}));
       }},
      {"linalg_cond", LowerCondition},
      {"cross linalg_cross", LowerCross},
  };
}

}  // namespace tallow::compiler
