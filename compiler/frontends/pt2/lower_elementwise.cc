#include <cmath>
#include <limits>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr Input(AtenCall& call) { return call.promoted(call.argument_name(0)); }

// PyTorch rounds both operands to a half type, but for a single factor or divisor on the right.
bool KeepsItsDigits(AtenCall& call, const std::string& name) {
  const bool scales = call.name_has("mul") || call.name_has("div");
  return scales &&
         (call.get(name).kind != Argument::kTensor || Count(call.tensor(name).shape()) == 1);
}

// The first two arguments, in the type in which PyTorch computes with them.
std::pair<Expr, Expr> Operands(AtenCall& call) {
  const std::string& a = call.argument_name(0);
  const std::string& b = call.argument_name(1);
  DType type = call.CommonType({a, b});
  if (IsFloat(call.type()) && !IsFloat(type)) type = call.type();
  const DType wide = ComputeType(type);
  const Expr first = Cast(call.operand(a, type), wide);
  return {first,
          Cast(call.operand(b, IsHalf(type) && KeepsItsDigits(call, b) ? wide : type), wide)};
}

std::pair<Expr, Expr> ExactOperands(AtenCall& call) {
  const std::string& a = call.argument_name(0);
  const std::string& b = call.argument_name(1);
  const DType type = call.CommonType({a, b});
  return {call.operand(a, type), call.operand(b, type)};
}

// Leaves out a factor that is 1.
Expr Scaled(AtenCall& call, const char* factor, Expr x) {
  const bool is_one = !call.has(factor) || (call.is_literal(factor) && call.real(factor) == 1);
  return is_one ? x : x * call.operand(factor, x.type());
}

template <const Operator& kOp>
Results Unary(AtenCall& call) {
  return Apply(kOp, Input(call));
}

template <const Operator& kOp>
Results Rounding(AtenCall& call) {
  if (!IsFloat(call.type())) return call.self();
  const int64_t decimals = call.integer("decimals");
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  if (decimals == 0) return Apply(kOp, Input(call));
  return decimals > 0 ? Apply(kOp, Input(call) * scale) / scale
                      : Apply(kOp, Input(call) / scale) * scale;
}

template <const Operator& kOp>
Results Binary(AtenCall& call) {
  const auto [a, b] = Operands(call);
  return Apply(kOp, a, b);
}

template <const Operator& kOp>
Results Bitwise(AtenCall& call) {
  const auto [a, b] = ExactOperands(call);
  return Apply(kOp, a, b);
}

template <const Operator& kOp>
Results Logical(AtenCall& call) {
  return Apply(kOp, call.operand("self", DType::kBool), call.operand("other", DType::kBool));
}

template <const Operator& kOp, bool kSwapped = false>
Results Comparison(AtenCall& call) {
  const auto [a, b] = ExactOperands(call);
  return kSwapped ? Compare(kOp, b, a) : Compare(kOp, a, b);
}

Results LowerAdd(AtenCall& call) {
  const auto [a, b] = Operands(call);
  if (call.name() == "rsub") return b - Scaled(call, "alpha", a);
  return call.name() == "add" ? a + Scaled(call, "alpha", b) : a - Scaled(call, "alpha", b);
}

Results LowerDivide(AtenCall& call) {
  const auto [a, b] = Operands(call);
  const std::string mode = call.text("rounding_mode");
  if (mode == "floor") return Apply(ops::kFloorDivide, a, b);
  // PyTorch rounds the quotient to the result's type before it truncates.
  return mode == "trunc" && IsFloat(a.type()) ? Apply(ops::kTruncate, Cast(a / b, call.type()))
                                              : a / b;
}

Results LowerPower(AtenCall& call) {
  const auto [x, exponent] = Operands(call);
  const double fixed = call.is_literal("exponent") ? call.real("exponent") : NAN;
  const Expr simple = SimplePower(x, fixed);
  return simple ? simple : Apply(ops::kPower, x, exponent);
}

Results LowerClamp(AtenCall& call) {
  const auto is_fixed = [&](const char* name) {
    return !call.has(name) || (call.is_literal(name) && !std::isnan(call.real(name)));
  };
  if (IsFloat(call.type()) && is_fixed("min") && is_fixed("max")) {
    return Clamp(Input(call), call.real("min", -HUGE_VAL), call.real("max", HUGE_VAL));
  }
  return ClampTo(Input(call), call.promoted("min"), call.promoted("max"));
}

Expr IsInfinite(Expr x) {
  return IsFloat(x.type()) ? Apply(ops::kAbs, x) == HUGE_VAL
                           : Full(x.builder(), x.shape(), 0, DType::kBool);
}

Results LowerNanToNum(AtenCall& call) {
  const Expr x = call.self();
  call.ignore({"nan", "posinf", "neginf"});
  if (!IsFloat(x.type())) return x;
  constexpr double kLargest[] = {std::numeric_limits<float>::max(),
                                 std::numeric_limits<double>::max(), 65504, 0x1.fep127};
  const double largest = kLargest[static_cast<int>(x.type())];
  if (!call.has("posinf") && !call.has("neginf"))
    return Where(x != x, Like(x, call.real("nan")), Clamp(x, -largest, largest));
  const Expr upper = Where(x == HUGE_VAL, Like(x, call.real("posinf", largest)), x);
  const Expr lower = Where(x == -HUGE_VAL, Like(x, call.real("neginf", -largest)), upper);
  return Where(x != x, Like(x, call.real("nan")), lower);
}

Results LowerLerp(AtenCall& call) {
  const Expr start = call.promoted("self");
  const Expr end = call.promoted("end");
  return Lerp(start, end, call.promoted("weight"));
}

Results LowerShrink(AtenCall& call) {
  const Expr x = Input(call);
  const double limit = call.real("lambd", 0.5);
  if (call.name() == "softshrink") return x - Clamp(x, -limit, limit);
  return Where(Apply(ops::kAbs, x) <= limit, Like(x, 0), x);
}

Results LowerRandomRelu(AtenCall& call) {
  call.ignore({"noise"});
  if (call.flag("training")) throw TrainingMode("it draws its slopes at random");
  return Apply(
      ops::kLeakyRelu, Input(call),
      ops::LeakyReluAttrs{(call.real("lower", 1.0 / 8) + call.real("upper", 1.0 / 3)) / 2});
}

Results LowerElu(AtenCall& call) {
  const double alpha = call.real("alpha", 1);
  ops::EluAttrs attrs = {alpha, call.real("scale", 1), call.real("input_scale", 1)};
  if (call.name() == "celu") attrs.input_scale = 1 / alpha;
  if (call.name() == "selu") attrs = {1.6732632423543772848, 1.0507009873554804934, 1};
  return Apply(ops::kElu, Input(call), attrs);
}

Results LowerGlu(AtenCall& call) {
  const Expr x = Input(call);
  const int axis = call.axis("dim", x.rank(), -1);
  const SymInt half = call.shape().at(axis);
  return Slice(x, axis, 0, half) * Apply(ops::kSigmoid, Slice(x, axis, half, half));
}

Results LowerPrelu(AtenCall& call) {
  const Expr x = Input(call);
  Expr slope = call.promoted("weight");
  if (call.name() == "prelu")
    slope = x.rank() > 1 ? AlongAxis(slope, 1, x.rank()) : Reshape(slope, {});
  return Prelu(x, slope);
}

}  // namespace

Expr Lerp(Expr start, Expr end, Expr weight) {
  const Expr span = end - start;
  return Where(Apply(ops::kAbs, weight) < 0.5, start + weight * span, end - span * (1 - weight));
}

Lowerings ElementwiseLowerings() {
  using C = AtenCall&;
  return {
      {"abs absolute",
       [](C c) -> Results { return c.type() == DType::kUInt8 ? c.self() : Unary<ops::kAbs>(c); }},
      {"neg negative", Unary<ops::kNegate>},
      {"acos arccos", Unary<ops::kAcos>},
      {"acosh arccosh", Unary<ops::kAcosh>},
      {"asin arcsin", Unary<ops::kAsin>},
      {"asinh arcsinh", Unary<ops::kAsinh>},
      {"atan arctan", Unary<ops::kAtan>},
      {"atanh arctanh", Unary<ops::kAtanh>},
      {"cos", Unary<ops::kCos>},
      {"cosh", Unary<ops::kCosh>},
      {"sin", Unary<ops::kSin>},
      {"sinh", Unary<ops::kSinh>},
      {"tan", Unary<ops::kTan>},
      {"tanh", Unary<ops::kTanh>},
      {"erf special_erf", Unary<ops::kErf>},
      {"erfc special_erfc", Unary<ops::kErfc>},
      {"angle",
       [](C c) -> Results {
         return Where(Input(c) != Input(c), Input(c), Cast(Input(c) < 0, Input(c).type()) * M_PI);
       }},
      {"fmax fmin",
       [](C c) -> Results {
         const auto [a, b] = Operands(c);
         return Where((c.name() == "fmax" ? a >= b : a <= b) | (b != b), a, b);
       }},
      {"exp", Unary<ops::kExp>},
      {"exp2", Unary<ops::kExp2>},
      {"expm1", Unary<ops::kExpm1>},
      {"lgamma", Unary<ops::kLgamma>},
      {"log", Unary<ops::kLog>},
      {"log10", Unary<ops::kLog10>},
      {"log1p", Unary<ops::kLog1p>},
      {"log2", Unary<ops::kLog2>},
      {"rsqrt", Unary<ops::kRsqrt>},
      {"sqrt", Unary<ops::kSqrt>},
      {"sigmoid special_expit", Unary<ops::kSigmoid>},
      {"silu", Unary<ops::kSilu>},
      {"hardsigmoid", Unary<ops::kHardSigmoid>},
      {"hardswish", Unary<ops::kHardSwish>},
      {"ceil", Rounding<ops::kCeil>},
      {"floor", Rounding<ops::kFloor>},
      {"round", Rounding<ops::kRound>},
      {"trunc fix", Rounding<ops::kTruncate>},
      {"reciprocal", [](C c) -> Results { return 1 / Input(c); }},
      {"square", [](C c) -> Results { return Input(c) * Input(c); }},
      {"sign sgn", [](C c) -> Results { return Sign(Input(c)); }},
      {"signbit",
       [](C c) -> Results {
         const Expr x = c.self();
         return (IsFloat(x.type()) ? Apply(ops::kCopySign, Like(x, 1), x) : x) < 0;
       }},
      {"isnan", [](C c) -> Results { return c.self() != c.self(); }},
      {"isinf", [](C c) -> Results { return IsInfinite(c.self()); }},
      {"isfinite",
       [](C c) -> Results { return Not(IsInfinite(c.self())) & (c.self() == c.self()); }},
      {"nan_to_num", LowerNanToNum},

      {"relu", [](C c) -> Results { return ClampTo(Input(c), 0, HUGE_VAL); }},
      {"relu6", [](C c) -> Results { return ClampTo(Input(c), 0, 6); }},
      {"hardtanh",
       [](C c) -> Results {
         return ClampTo(Input(c), c.real("min_val", -1), c.real("max_val", 1));
       }},
      {"clamp clip clamp_min clamp_max", LowerClamp},
      {"leaky_relu",
       [](C c) -> Results {
         return Apply(ops::kLeakyRelu, Input(c),
                      ops::LeakyReluAttrs{c.real("negative_slope", 0.01)});
       }},
      {"gelu",
       [](C c) -> Results {
         return Apply(c.text("approximate") == "tanh" ? ops::kGeluTanh : ops::kGelu, Input(c));
       }},
      {"elu celu selu", LowerElu},
      {"softshrink hardshrink", LowerShrink},
      {"rrelu rrelu_with_noise", LowerRandomRelu},
      {"glu", LowerGlu},
      {"prelu _prelu_kernel", LowerPrelu},
      {"softplus",
       [](C c) -> Results {
         return Softplus(Input(c), c.real("beta", 1), c.real("threshold", 20));
       }},
      {"mish", [](C c) -> Results { return Input(c) * Apply(ops::kTanh, Softplus(Input(c))); }},
      {"log_sigmoid", [](C c) -> Results { return Softplus(Input(c), -1, 40); }},
      {"threshold",
       [](C c) -> Results {
         return Where(Input(c) <= c.promoted("threshold"), c.promoted("value"), Input(c));
       }},

      {"add sub subtract rsub", LowerAdd},
      {"mul multiply", Binary<ops::kMultiply>},
      {"div divide true_divide", LowerDivide},
      {"floor_divide", Binary<ops::kFloorDivide>},
      {"fmod", Binary<ops::kFmod>},
      {"remainder", Binary<ops::kRemainder>},
      {"pow", LowerPower},
      {"atan2 arctan2", Binary<ops::kAtan2>},
      {"copysign", Binary<ops::kCopySign>},
      {"hypot", Binary<ops::kHypot>},
      {"maximum max.other", Binary<ops::kMaximum>},
      {"minimum min.other", Binary<ops::kMinimum>},
      {"addcmul",
       [](C c) -> Results {
         return Input(c) + Scaled(c, "value", c.promoted("tensor1")) * c.promoted("tensor2");
       }},
      {"addcdiv",
       [](C c) -> Results {
         return Input(c) + Scaled(c, "value", c.promoted("tensor1")) / c.promoted("tensor2");
       }},
      {"lerp", LowerLerp},

      {"bitwise_and __and__", Bitwise<ops::kBitwiseAnd>},
      {"bitwise_or __or__", Bitwise<ops::kBitwiseOr>},
      {"bitwise_xor __xor__", Bitwise<ops::kBitwiseXor>},
      {"bitwise_left_shift __lshift__", Bitwise<ops::kShiftLeft>},
      {"bitwise_right_shift __rshift__", Bitwise<ops::kShiftRight>},
      {"bitwise_not",
       [](C c) -> Results { return Apply(ops::kBitwiseXor, c.self(), Like(c.self(), -1)); }},
      {"logical_and", Logical<ops::kBitwiseAnd>},
      {"logical_or", Logical<ops::kBitwiseOr>},
      {"logical_xor", Logical<ops::kBitwiseXor>},
      {"logical_not", [](C c) -> Results { return Not(c.self()); }},

      {"eq", Comparison<ops::kEqual>},
      {"ne not_equal", Comparison<ops::kNotEqual>},
      {"lt less", Comparison<ops::kLess>},
      {"le less_equal", Comparison<ops::kLessEqual>},
      {"gt greater", Comparison<ops::kLess, true>},
      {"ge greater_equal", Comparison<ops::kLessEqual, true>},
      {"where",
       [](C c) -> Results {
         return Where(c.tensor("condition"), c.operand("self", c.type()),
                      c.operand("other", c.type()));
       }},
      {"masked_fill",
       [](C c) -> Results {
         return Where(c.tensor("mask"), c.operand("value", c.type()), c.self());
       }},
  };
}

}  // namespace tallow::compiler
