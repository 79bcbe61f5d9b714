// The functions of complex numbers that are not linear. complex_parts.cc has those that are.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Complex Operand(AtenCall& call, size_t position = 0) {
  return call.complex(call.argument_name(position));
}

// In float64, no square of a float32 overflows, and sums that cancel keep their digits.
Complex Wide(AtenCall& call, size_t position = 0) {
  return Operand(call, position).As(DType::kFloat64);
}

Complex Scaled(const Complex& z, double factor) { return {z.real * factor, z.imaginary * factor}; }
Complex One(const Complex& like) { return Complex::OfReal(Like(like.real, 1)); }
Complex TimesI(const Complex& z) { return {-z.imaginary, z.real}; }
Complex OverI(const Complex& z) { return {z.imaginary, -z.real}; }

template <Complex (*kFunction)(const Complex&)>
Results Function(AtenCall& call) {
  return kFunction(Wide(call)).Packed();
}

// A circular function, from its hyperbolic one.
template <Complex (*kHyperbolic)(const Complex&)>
Results Circular(AtenCall& call) {
  return OverI(kHyperbolic(TimesI(Wide(call)))).Packed();
}

Complex Times(AtenCall& call, const char* factor, const Complex& z) {
  if (!call.has(factor)) return z;
  const Complex by = call.complex(factor);
  return call.is_complex(call.get(factor)) ? by * z
                                           : Complex{z.real * by.real, z.imaginary * by.real};
}

// Whether both operands are complex tensors whose pairs can be taken in long rows, as they lie.
bool AreAlongside(AtenCall& call) {
  const auto width = [&](size_t position) {
    const std::string& name = call.argument_name(position);
    const bool suits = call.get(name).kind == Argument::kTensor &&
                       call.is_complex(call.get(name)) && call.tensor(name).rank() > 0;
    return suits ? call.tensor(name).size(-1) : -1;
  };
  return width(0) != -1 && width(0) == width(1);
}

Results OnPairs(const Operator& op, AtenCall& call) {
  const Expr a = ComplexToPairs(call.self());
  return PairsToComplex(Apply(op, a, ComplexToPairs(call.tensor("other"))));
}

Results LowerMultiply(AtenCall& call) {
  if (AreAlongside(call)) return OnPairs(ops::kMultiplyPairs, call);
  const size_t complex = call.is_complex(call.get("self")) ? 0 : 1;
  return Times(call, complex == 0 ? "other" : "self", Operand(call, complex)).Packed();
}

Results LowerSum(AtenCall& call) {
  if (call.name() != "rsub" && !call.has("alpha") && AreAlongside(call))
    return OnPairs(call.name() == "add" ? ops::kAdd : ops::kSubtract, call);
  const bool is_swapped = call.name() == "rsub";
  const Complex a = Operand(call, is_swapped ? 1 : 0);
  const Complex b = Times(call, "alpha", Operand(call, is_swapped ? 0 : 1));
  return (call.name() == "add" ? a + b : a - b).Packed();
}

Results LowerQuotient(AtenCall& call) {
  const Complex a = Operand(call);
  const Complex b = Operand(call, 1);
  if (call.is_complex(call.get("other"))) return (a / b).Packed();
  return Complex{a.real / b.real, a.imaginary / b.real}.Packed();
}

Results LowerPower(AtenCall& call) {
  const double fixed = call.name() == "square"       ? 2
                       : call.is_literal("exponent") ? call.real("exponent")
                                                     : NAN;
  if (fixed == 2) return (Operand(call) * Operand(call)).Packed();
  const Complex z = Wide(call);
  if (fixed == 0.5) return Sqrt(z).Packed();
  const Complex exponent = Wide(call, 1);
  const Complex power =
      Where(z.IsZero() & (exponent.real > 0), Scaled(z, 0), Exp(exponent * Log(z)));
  return Where(exponent.IsZero(), One(z), power).Packed();
}

// Magnitudes multiply, and angles add up.
Results LowerProduct(AtenCall& call) {
  const Complex z = Wide(call);
  const Expr size = WithRank(z.Magnitude(), 1);
  const auto fold = [&](const Operator& whole, const Operator& running, Expr x) {
    if (call.name() == "prod")
      return call.Shaped(Reduce(whole, x, call.axes_or_all("dim", x.rank())));
    return call.Shaped(Apply(running, x, ops::AxisAttrs{call.axis("dim", x.rank())}));
  };
  const Expr magnitude = fold(ops::kProduct, ops::kCumProd, size);
  return Complex::Polar(magnitude, fold(ops::kSum, ops::kCumSum, WithRank(z.Angle(), 1))).Packed();
}

Results LowerVariance(AtenCall& call) {
  const Complex z = Operand(call);
  const Lowering& real =
      *FindLowering(call.name_has("mean") ? "aten.var_mean." : "aten.var.", false).lowering;
  const auto of = [&](Expr part) {
    call.Substitute({{&call.get("self"), part}});
    return real.lower(call);
  };
  const Results first = of(z.real);
  const Results second = of(z.imaginary);
  return {call.name_has("std") ? Apply(ops::kHypot, first[0], second[0]) : first[0] + second[0],
          Complex{first[1], second[1]}.Packed()};
}

Results LowerTest(AtenCall& call) {
  const Complex z = Operand(call);
  const auto holds = [&](Expr x) {
    if (call.name() == "isnan") return x != x;
    return call.name() == "isinf" ? Apply(ops::kAbs, x) == HUGE_VAL
                                  : Not(Apply(ops::kAbs, x) < HUGE_VAL);
  };
  const Expr of_real = holds(z.real);
  const Expr either = of_real | holds(z.imaginary);
  return call.name() == "isfinite" ? Not(either) : either;
}

Results LowerEquality(AtenCall& call) {
  const Complex a = Operand(call);
  const Complex b = Operand(call, 1);
  const Expr reals = a.real == b.real;
  const Expr both = reals & (a.imaginary == b.imaginary);
  return call.name() == "eq" ? both : Not(both);
}

Results LowerConversion(AtenCall& call) {
  call.ignore({"copy", "other"});
  if (call.is_complex(*call.results().at(0)))
    return call.is_complex(call.get(call.argument_name(0))) ? call.self() : Operand(call).Packed();
  return call.type() == DType::kBool ? Not(Operand(call).IsZero()) : Operand(call).real;
}

// A chain of movement nodes from the tensor itself, through which a write can go.
Expr PairsView(AtenCall& call) {
  const Expr x = call.self();
  Dims shape = x.shape();
  shape.emplace_back(2);
  return call.builder().Emit(ops::kBitcast, {x}, DType::kFloat32, shape);
}

}  // namespace

Lowerings ComplexLowerings() {
  using C = AtenCall&;
  constexpr Effect kViews = Effect::kViews;
  return {
      {"complex: view_as_real", [](C c) -> Results { return PairsView(c); }, kViews},
      {"complex: view_as_complex", [](C c) -> Results { return PairsToComplex(c.self()); }, kViews},
      {"complex: real imag",
       [](C c) -> Results {
         return Select(PairsView(c), c.self().rank(), c.name() == "real" ? 0 : 1);
       },
       kViews},
      {"complex: conj _conj conj_physical _conj_physical",
       [](C c) -> Results { return Operand(c).Conjugate().Packed(); }},
      {"complex: mH adjoint matrix_H",
       [](C c) -> Results {
         const Expr x = Operand(c).Conjugate().Packed();
         return x.rank() < 2 ? x : MatrixTranspose(x);
       }},
      {"complex: to _to_copy type_as prims.convert_element_type", LowerConversion},
      {"complex: complex",
       [](C c) -> Results { return Complex{c.tensor("real"), c.tensor("imag")}.Packed(); }},
      {"complex: polar",
       [](C c) -> Results {
         const Expr magnitude = c.tensor("abs");
         return Complex::Polar(magnitude, c.tensor("angle")).Packed();
       }},
      {"complex: abs absolute", [](C c) -> Results { return Operand(c).Magnitude(); }},
      {"complex: angle", [](C c) -> Results { return Operand(c).Angle(); }},
      {"complex: sgn",
       [](C c) -> Results {
         const Complex z = Operand(c);
         return Where(z.IsZero(), z, {z.real / z.Magnitude(), z.imaginary / z.Magnitude()})
             .Packed();
       }},
      {"complex: isnan isinf isfinite", LowerTest},
      {"complex: eq ne not_equal", LowerEquality},
      {"complex: add sub subtract rsub", LowerSum},
      {"complex: mul multiply", LowerMultiply},
      {"complex: div divide true_divide", LowerQuotient},
      {"complex: reciprocal",
       [](C c) -> Results { return (One(Operand(c)) / Operand(c)).Packed(); }},
      {"complex: addcdiv",
       [](C c) -> Results {
         return (Operand(c) + Times(c, "value", Operand(c, 1)) / Operand(c, 2)).Packed();
       }},
      {"complex: lerp",
       [](C c) -> Results {
         return (Operand(c) + Operand(c, 2) * (Operand(c, 1) - Operand(c))).Packed();
       }},
      {"complex: vdot",
       [](C c) -> Results {
         const Complex terms = Operand(c).Conjugate() * Operand(c, 1);
         return c.Shaped(PairsToComplex(Reduce(ops::kSum, terms.Pairs(), {0})));
       }},
      {"complex: pow square", LowerPower},
      {"complex: sqrt", Function<Sqrt>},
      {"complex: rsqrt", [](C c) -> Results { return (One(Wide(c)) / Sqrt(Wide(c))).Packed(); }},
      {"complex: exp", [](C c) -> Results { return Exp(Operand(c)).Packed(); }},
      {"complex: exp2", [](C c) -> Results { return Exp(Scaled(Wide(c), M_LN2)).Packed(); }},
      {"complex: expm1",
       [](C c) -> Results {
         return Scaled(Exp(Scaled(Wide(c), 0.5)) * Sinh(Scaled(Wide(c), 0.5)), 2).Packed();
       }},
      {"complex: log", Function<Log>},
      {"complex: log2 log10",
       [](C c) -> Results {
         return Scaled(Log(Wide(c)), c.name() == "log2" ? M_LOG2E : M_LOG10E).Packed();
       }},
      {"complex: log1p",
       [](C c) -> Results { return Log({Wide(c).real + 1, Wide(c).imaginary}).Packed(); }},
      {"complex: sigmoid",
       [](C c) -> Results {
         return Scaled(One(Wide(c)) + Tanh(Scaled(Wide(c), 0.5)), 0.5).Packed();
       }},
      {"complex: sinh", Function<Sinh>},
      {"complex: cosh", Function<Cosh>},
      {"complex: tanh", Function<Tanh>},
      {"complex: asinh arcsinh", Function<Asinh>},
      {"complex: acosh arccosh", Function<Acosh>},
      {"complex: atanh arctanh", Function<Atanh>},
      {"complex: sin", Circular<Sinh>},
      {"complex: cos", [](C c) -> Results { return Cosh(TimesI(Wide(c))).Packed(); }},
      {"complex: tan", Circular<Tanh>},
      {"complex: asin arcsin", Circular<Asinh>},
      {"complex: acos arccos", Function<Acos>},
      {"complex: atan arctan", Circular<Atanh>},
      {"complex: prod cumprod", LowerProduct},
      {"complex: var std var_mean std_mean", LowerVariance},
  };
}

}  // namespace tallow::compiler
