#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/complex.h"
#include "compiler/ir/builders/random.h"
#include "runtime/executor/program_file.h"

namespace tallow::compiler::tflite {
namespace {

template <const Operator& kOp>
Results Unary(Call& call) {
  return Apply(kOp, call.input());
}

// For 16 bits, LiteRT rounds the input to steps of 1/12,288 with a factor of 15 bits, which moves
// the result by up to three levels.
template <const Operator& kOp>
Results Squash(Call& call) {
  constexpr double kSteps = 12288;
  const std::optional<Scale> levels = ScaleOf(call.tensor(0));
  if (!levels || TypeOf(call.tensor(0).type()) != DType::kInt16) return Unary<kOp>(call);
  int exponent = 0;
  const double fraction = std::frexp(levels->scale * kSteps, &exponent);
  const double factor = std::ldexp(std::floor(std::ldexp(fraction, 15)), exponent - 15);
  const Expr steps = Apply(ops::kFloor, Cast(call.stored(0), DType::kFloat64) * factor + 0.5);
  return Apply(kOp, Cast(steps, DType::kFloat32) / kSteps);
}

// Of any number of operands.
template <const Operator& kOp>
Results Fold(Call& call) {
  Expr result = call.input();
  for (size_t i = 1; i < call.input_count(); ++i) result = Apply(kOp, result, call.input(i));
  return result;
}

template <const Operator& kOp>
Results Arithmetic(Call& call) {
  if (call.result_tensor().type() == kComplexCode) Unsupported("its operands are complex");
  // Converters leave a batch of 1 to broadcasting, which would hide a residual or a mask.
  List<Expr> operands = {call.input(), call.input(1)};
  const int rank = std::max(operands[0].rank(), operands[1].rank());
  for (Expr& x : operands) x = x.value()->constant ? x : WithRank(x, rank);
  return Activate(call.options<file::OneByte>().value(), Apply(kOp, operands[0], operands[1]));
}

template <const Operator& kOp, size_t kFirst = 0>
Results Comparison(Call& call) {
  return Compare(kOp, call.input(kFirst), call.input(1 - kFirst));
}

Results LowerPower(Call& call) {
  const Expr exponent = call.input(1);
  const auto fixed = Count(exponent.shape()) == 1 ? call.known().Reals(exponent) : std::nullopt;
  const Expr simple =
      SimplePower(WithRank(call.input(), exponent.rank()), fixed ? (*fixed)[0] : NAN);
  return simple ? simple : Apply(ops::kPower, call.input(), exponent);
}

Results LowerSelect(Call& call) {
  Expr condition = call.input();
  const Expr x = call.input(1);
  if (call.name() == "SELECT" && condition.rank() == 1 && x.rank() > 1)
    condition = AlongAxis(condition, 0, x.rank());
  return Where(condition, x, call.input(2));
}

// It takes levels for plain numbers.
Results LowerCast(Call& call) {
  Expr x = call.stored(0);
  if (call.tensor(0).type() == kComplexCode) x = Complex::Unpacked(x).real;
  if (call.result_tensor().type() == kComplexCode)
    return Complex::OfReal(Cast(x, DType::kFloat32)).Packed();
  return Cast(x, TypeOf(call.result_tensor().type()));
}

Results LowerBitcast(Call& call) {
  const Expr x = Cast(call.stored(0), TypeOf(call.tensor(0).type()));
  const DType type = TypeOf(call.result_tensor().type());
  if (type == x.type()) return x;
  Dims shape = x.shape();
  if (ElementBytes(type) < ElementBytes(x.type()))
    shape.emplace_back(ElementBytes(x.type()) / ElementBytes(type));
  if (ElementBytes(type) > ElementBytes(x.type())) shape.pop_back();
  return call.builder().Emit(ops::kBitcast, {x}, type, shape);
}

// The range is moved so that 0 is a level.
Results LowerFakeQuant(Call& call) {
  const auto& options = call.options<file::FakeQuant>();
  if (options.is_narrow()) Unsupported("its range is narrow");
  const double last = std::ldexp(1, options.bits()) - 1;
  const double scale = (options.max() - options.min()) / last;
  const double zero_point = std::round(std::max(0.0, std::min(-options.min() / scale, last)));
  return (Apply(ops::kFloor, Clamp(call.input() / scale + zero_point, 0, last) + 0.5) -
          zero_point) *
         scale;
}

Results LowerComplexPart(Call& call) {
  const Complex z = Complex::Unpacked(call.stored(0));
  return call.name() == "REAL" ? z.real : call.name() == "IMAG" ? z.imaginary : z.Magnitude();
}

Expr& Counter(Call& call) { return call.region().state().at(kRandomState); }

Results LowerRandom(Call& call) {
  const auto draw = call.name_has("NORMAL") ? DrawNormal : DrawUniform;
  return draw(Counter(call), DType::kFloat32, call.sizes(0, {0, kUnbounded}));
}

Results LowerMultinomial(Call& call) {
  const Expr weights = Apply(ops::kSoftmax, Cast(call.input(), DType::kFloat64), ops::AxisAttrs{1});
  return DrawClasses(Counter(call), weights, call.size(1, {0, kUnbounded}));
}

}  // namespace

Expr Activate(int activation, Expr x) {
  switch (activation) {
    case 0:
      return x;
    case 1:
      return ClampTo(x, 0, HUGE_VAL);
    case 2:
      return ClampTo(x, -1, 1);
    case 3:
      return ClampTo(x, 0, 6);
    case 4:
      return Apply(ops::kTanh, x);
    default:
      Unsupported(Text("its activation number ", activation, " is not supported"));
  }
}

bool DrawsRandomNumbers(const std::string& name) {
  return name.rfind("RANDOM_", 0) == 0 || name == "MULTINOMIAL";
}

Lowerings ElementwiseLowerings() {
  using C = Call&;
  return {
      {"ABS", Unary<ops::kAbs>},
      {"CEIL", Unary<ops::kCeil>},
      {"COS", Unary<ops::kCos>},
      {"EXP", Unary<ops::kExp>},
      {"FLOOR", Unary<ops::kFloor>},
      {"LOG", Unary<ops::kLog>},
      {"NEG", Unary<ops::kNegate>},
      {"ROUND", Unary<ops::kRound>},
      {"RSQRT", Unary<ops::kRsqrt>},
      {"SIN", Unary<ops::kSin>},
      {"SQRT", Unary<ops::kSqrt>},
      {"TANH", Squash<ops::kTanh>},
      {"LOGISTIC", Squash<ops::kSigmoid>},
      {"HARD_SWISH", Unary<ops::kHardSwish>},

      {"QUANTIZE DEQUANTIZE", [](C c) -> Results { return c.input(); }},
      {"DENSIFY", [](C c) -> Results { return c.stored(0); }},
      {"FAKE_QUANT", LowerFakeQuant},
      {"CAST", LowerCast},
      {"BITCAST", LowerBitcast},
      {"SQUARE",
       [](C c) -> Results {
         const Expr x = c.input();
         return x * x;
       }},
      {"SIGN", [](C c) -> Results { return Sign(c.input()); }},
      {"RELU", [](C c) -> Results { return ClampTo(c.input(), 0, HUGE_VAL); }},
      {"RELU6", [](C c) -> Results { return ClampTo(c.input(), 0, 6); }},
      {"RELU_0_TO_1", [](C c) -> Results { return ClampTo(c.input(), 0, 1); }},
      {"RELU_N1_TO_1", [](C c) -> Results { return ClampTo(c.input(), -1, 1); }},
      {"ELU", [](C c) -> Results { return Apply(ops::kElu, c.input(), ops::EluAttrs()); }},
      {"LEAKY_RELU",
       [](C c) -> Results {
         return Apply(ops::kLeakyRelu, c.input(),
                      ops::LeakyReluAttrs{c.options<file::OneFloat>().value()});
       }},
      {"PRELU", [](C c) -> Results { return Prelu(c.input(), c.input(1)); }},
      {"GELU",
       [](C c) -> Results {
         return Apply(c.options<file::TwoFlags>().first() ? ops::kGeluTanh : ops::kGelu, c.input());
       }},
      {"REAL IMAG COMPLEX_ABS", LowerComplexPart},

      {"ADD", Arithmetic<ops::kAdd>},
      {"SUB", Arithmetic<ops::kSubtract>},
      {"MUL", Arithmetic<ops::kMultiply>},
      {"DIV", Arithmetic<ops::kDivide>},
      {"ADD_N", Fold<ops::kAdd>},
      {"FLOOR_DIV",
       [](C c) -> Results {
         const Expr x = c.input();
         return IsFloat(x.type()) ? Apply(ops::kFloor, x / c.input(1))
                                  : Apply(ops::kFloorDivide, x, c.input(1));
       }},
      {"FLOOR_MOD", Fold<ops::kRemainder>},
      {"MAXIMUM", Fold<ops::kMaximum>},
      {"MINIMUM", Fold<ops::kMinimum>},
      {"ATAN2", Fold<ops::kAtan2>},
      {"POW", LowerPower},
      {"SQUARED_DIFFERENCE",
       [](C c) -> Results {
         const Expr difference = c.input() - c.input(1);
         return difference * difference;
       }},
      {"LOGICAL_AND", Fold<ops::kBitwiseAnd>},
      {"LOGICAL_OR", Fold<ops::kBitwiseOr>},
      {"BITWISE_XOR", Fold<ops::kBitwiseXor>},
      {"RIGHT_SHIFT", Fold<ops::kShiftRight>},
      {"LOGICAL_NOT", [](C c) -> Results { return Not(c.input()); }},
      {"EQUAL", Comparison<ops::kEqual>},
      {"NOT_EQUAL", Comparison<ops::kNotEqual>},
      {"LESS", Comparison<ops::kLess>},
      {"LESS_EQUAL", Comparison<ops::kLessEqual>},
      {"GREATER", Comparison<ops::kLess, 1>},
      {"GREATER_EQUAL", Comparison<ops::kLessEqual, 1>},
      {"SELECT SELECT_V2", LowerSelect},

      {"RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", LowerRandom},
      {"MULTINOMIAL", LowerMultinomial},
  };
}

}  // namespace tallow::compiler::tflite
