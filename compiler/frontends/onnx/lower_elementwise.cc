#include <cfloat>

#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

template <const Operator& kOp>
Results Unary(Call& call) {
  return Apply(kOp, call.input());
}

// Of any number of operands.
template <const Operator& kOp>
Results Fold(Call& call) {
  Expr result = call.input();
  for (const Expr& x : call.inputs(1)) result = Apply(kOp, result, x);
  return result;
}

template <const Operator& kOp, size_t kFirst = 0>
Results Comparison(Call& call) {
  return Compare(kOp, call.input(kFirst), call.input(1 - kFirst));
}

std::optional<double> ScalarOf(Call& call, Expr x) {
  if (Count(x.shape()) != 1) return std::nullopt;
  const std::optional<List<double>> numbers = call.known().Reals(x);
  return numbers ? std::optional((*numbers)[0]) : std::nullopt;
}

Results LowerPower(Call& call) {
  const Expr x = call.input();
  const Expr exponent = call.input(1);
  const bool is_real = IsFloat(x.type()) || IsFloat(exponent.type());
  const Expr wide = Cast(x, is_real && !IsFloat(x.type()) ? DType::kFloat64 : x.type());
  const Expr simple =
      SimplePower(WithRank(wide, exponent.rank()), ScalarOf(call, exponent).value_or(NAN));
  return Cast(simple ? simple : Apply(ops::kPower, wide, Cast(exponent, wide.type())), x.type());
}

Results LowerClip(Call& call) {
  const Expr x = call.input();
  if (call.version() < 11) return ClampTo(x, call.real("min", -FLT_MAX), call.real("max", FLT_MAX));
  const auto bound = [&](size_t index, double none) {
    return call.has(index) ? ScalarOf(call, call.input(index)).value_or(NAN) : none;
  };
  const double min = bound(1, -HUGE_VAL);
  const double max = bound(2, HUGE_VAL);
  if (IsFloat(x.type()) && min <= max) return Clamp(x, min, max);
  return Reshape(ClampTo(x, call.input(1), call.input(2)), x.shape());
}

Results LowerShift(Call& call) {
  const Expr x = call.input();
  const bool goes_left = call.choice("direction", {"RIGHT", "LEFT"}) == 1;
  const Expr wide = Cast(x, ComputeType(x.type()));
  const Expr count = call.input(1, wide.type());
  const Expr fits = (count >= 0) & (count < 8 * ElementBytes(x.type()));
  const Expr shifted = Apply(goes_left ? ops::kShiftLeft : ops::kShiftRight, wide, count);
  return Cast(Where(fits, shifted, goes_left ? Like(wide, 0) : -Cast(wide < 0, wide.type())),
              x.type());
}

Results LowerMod(Call& call) {
  if (call.flag("fmod")) return Apply(ops::kFmod, call.input(), call.input(1));
  const Expr rest = call.input() % call.input(1);
  return IsFloat(rest.type()) ? Apply(ops::kCopySign, rest, call.input(1)) : rest;
}

Results LowerIsInf(Call& call) {
  const Expr x = call.input();
  const Expr positive = x == (call.flag("detect_positive", true) ? HUGE_VAL : NAN);
  return positive | (x == (call.flag("detect_negative", true) ? -HUGE_VAL : NAN));
}

Results LowerActivation(Call& call) {
  const auto parameter = [&](const char* name) {
    return call.has(name) ? std::optional(call.real(name)) : std::nullopt;
  };
  return Activate(call.name(), call.input(), parameter("alpha"), parameter("beta"));
}

Expr Gelu(Call& call, Expr x) {
  const bool is_rough =
      call.choice("approximate", {"none", "tanh"}) == 1 || call.name() == "FastGelu";
  return Apply(is_rough ? ops::kGeluTanh : ops::kGelu, x);
}

Expr Swish(Expr x, double alpha) {
  return alpha == 1 ? Apply(ops::kSilu, x) : x * Apply(ops::kSigmoid, x * alpha);
}

Results LowerBitCast(Call& call) {
  const Expr x = Cast(call.input(), call.declared_type(0));
  const DType type = TypeOf(call.integer("to"));
  if (ElementBytes(type) != ElementBytes(x.type())) Unsupported("its two types differ in width");
  if (type == x.type() || type == DType::kBool) return Cast(x, type);
  return call.builder().Emit(ops::kBitcast, {x}, type, x.shape());
}

Results LowerDropout(Call& call) {
  call.ignore({"ratio"});
  call.item(1);
  if (call.number(2, 0) != 0 && call.number(1, 0.5) != 0)
    throw TrainingMode("it drops values at random");
  const Expr x = call.input();
  return {x, Full(call.builder(), x.shape(), 1, call.version() < 10 ? x.type() : DType::kBool)};
}

}  // namespace

Expr Activate(Name name, Expr x, std::optional<double> alpha, std::optional<double> beta) {
  if (name == "Relu") return ClampTo(x, 0, HUGE_VAL);
  if (name == "Tanh") return Apply(ops::kTanh, x);
  if (name == "Sigmoid") return Apply(ops::kSigmoid, x);
  if (name == "Softplus") return Softplus(x, 1, 40);
  if (name == "Softsign") return x / (Apply(ops::kAbs, x) + 1);
  if (name == "Elu") return Apply(ops::kElu, x, ops::EluAttrs{alpha.value_or(1)});
  if (name == "LeakyRelu")
    return Apply(ops::kLeakyRelu, x, ops::LeakyReluAttrs{alpha.value_or(0.01)});
  if (name == "ThresholdedRelu") return Where(x > alpha.value_or(1), x, Like(x, 0));
  if (name == "Affine") return x * alpha.value_or(1) + beta.value_or(0);
  if (name == "ScaledTanh") return Apply(ops::kTanh, x * beta.value_or(1)) * alpha.value_or(1);
  if (name == "Clip") return Clamp(x, alpha.value_or(-HUGE_VAL), beta.value_or(HUGE_VAL));
  if (name != "HardSigmoid") Unsupported(Text("its activation '", name, "' is not supported"));
  // Some exporters write a sixth with seven digits.
  if (std::fabs(alpha.value_or(0) * 6 - 1) < 3e-7 && beta.value_or(0.5) == 0.5)
    return Apply(ops::kHardSigmoid, x);
  return Clamp(x * alpha.value_or(0.2) + beta.value_or(0.5), 0, 1);
}

Lowerings ElementwiseLowerings() {
  using C = Call&;
  return {
      {"Acos", Unary<ops::kAcos>},
      {"Acosh", Unary<ops::kAcosh>},
      {"Asin", Unary<ops::kAsin>},
      {"Asinh", Unary<ops::kAsinh>},
      {"Atan", Unary<ops::kAtan>},
      {"Atanh", Unary<ops::kAtanh>},
      {"Ceil", Unary<ops::kCeil>},
      {"Cos", Unary<ops::kCos>},
      {"Cosh", Unary<ops::kCosh>},
      {"Exp", Unary<ops::kExp>},
      {"Expm1", Unary<ops::kExpm1>},
      {"Floor", Unary<ops::kFloor>},
      {"Log", Unary<ops::kLog>},
      {"Log1p", Unary<ops::kLog1p>},
      {"Neg", Unary<ops::kNegate>},
      {"Round", Unary<ops::kRound>},
      {"Sin", Unary<ops::kSin>},
      {"Sinh", Unary<ops::kSinh>},
      {"Sqrt", Unary<ops::kSqrt>},
      {"Tan", Unary<ops::kTan>},
      {"HardSwish", Unary<ops::kHardSwish>},

      {"Abs",
       [](C c) -> Results {
         return c.input().type() == DType::kUInt8 ? c.input() : Unary<ops::kAbs>(c);
       }},
      {"Erf", Unary<ops::kErf>},
      {"Reciprocal", [](C c) -> Results { return 1 / c.input(); }},
      {"Sign",
       [](C c) -> Results {
         return Where(c.input() != c.input(), c.input(), Cast(Sign(c.input()), c.input().type()));
       }},
      {"IsNaN", [](C c) -> Results { return c.input() != c.input(); }},
      {"IsInf", LowerIsInf},
      {"Clip", LowerClip},
      {"Relu Tanh Sigmoid LeakyRelu ThresholdedRelu HardSigmoid Elu Softsign Softplus",
       LowerActivation},
      {"Selu",
       [](C c) -> Results {
         const ops::EluAttrs attrs = {c.real("alpha", 1.67326319217681884765625),
                                      c.real("gamma", 1.05070102214813232421875)};
         return Apply(ops::kElu, c.input(), attrs);
       }},
      {"Celu",
       [](C c) -> Results {
         return Apply(ops::kElu, c.input(),
                      ops::EluAttrs{c.real("alpha", 1), 1, 1 / c.real("alpha", 1)});
       }},
      {"PRelu", [](C c) -> Results { return Prelu(c.input(), c.input(1)); }},
      {"Mish", [](C c) -> Results { return c.input() * Apply(ops::kTanh, Softplus(c.input())); }},
      {"Shrink",
       [](C c) -> Results {
         const Expr x =
             Cast(c.input(), IsFloat(c.input().type()) ? c.input().type() : DType::kFloat64);
         const Expr shrunk = x - Sign(x) * c.real("bias");
         return Cast(Where(Apply(ops::kAbs, x) > c.real("lambd", 0.5), shrunk, Like(x, 0)),
                     c.input().type());
       }},
      {"Gelu com.microsoft.Gelu", [](C c) -> Results { return Gelu(c, c.input()); }},
      {"com.microsoft.FastGelu com.microsoft.BiasGelu",
       [](C c) -> Results { return Gelu(c, c.has(1) ? c.input() + c.input(1) : c.input()); }},
      {"GeGLU", [](C c) -> Results { return Gelu(c, c.input()) * c.input(1); }},
      {"Swish", [](C c) -> Results { return Swish(c.input(), c.real("alpha", 1)); }},
      {"com.microsoft.QuickGelu",
       [](C c) -> Results { return Swish(c.input(), c.real("alpha", 1.702)); }},
      {"SwiGLU", [](C c) -> Results { return Swish(c.input(), c.real("alpha", 1)) * c.input(1); }},

      {"Add Sum", Fold<ops::kAdd>},
      {"Sub", Fold<ops::kSubtract>},
      {"Mul",
       [](C c) -> Results {
         const Expr product = AsScaledSums(c);
         return product ? product : c.input() * c.input(1);
       }},
      {"Div", Fold<ops::kDivide>},
      {"Mod", LowerMod},
      {"Pow", LowerPower},
      {"Max", Fold<ops::kMaximum>},
      {"Min", Fold<ops::kMinimum>},
      {"Mean",
       [](C c) -> Results {
         return c.builder()(Fold<ops::kAdd>(c)[0].tensor) / static_cast<int>(c.input_count());
       }},
      {"And BitwiseAnd", Fold<ops::kBitwiseAnd>},
      {"Or BitwiseOr", Fold<ops::kBitwiseOr>},
      {"Xor BitwiseXor", Fold<ops::kBitwiseXor>},
      {"Not", [](C c) -> Results { return Not(c.input()); }},
      {"BitwiseNot",
       [](C c) -> Results { return Apply(ops::kBitwiseXor, c.input(), Like(c.input(), -1)); }},
      {"BitShift", LowerShift},
      {"Equal", Comparison<ops::kEqual>},
      {"Less", Comparison<ops::kLess>},
      {"LessOrEqual", Comparison<ops::kLessEqual>},
      {"Greater", Comparison<ops::kLess, 1>},
      {"GreaterOrEqual", Comparison<ops::kLessEqual, 1>},
      {"Where", [](C c) -> Results { return Where(c.input(), c.input(1), c.input(2)); }},

      {"Cast", [](C c) -> Results { return Cast(c.input(), TypeOf(c.integer("to"))); }},
      {"CastLike", [](C c) -> Results { return Cast(c.input(), c.declared_type(1)); }},
      {"BitCast", LowerBitCast},
      {"Dropout", LowerDropout},
  };
}

}  // namespace tallow::compiler::onnx
