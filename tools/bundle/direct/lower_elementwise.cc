// Each formula has the operations of the portable kernel, in their order.
#include <cmath>

#include "compiler/ir/failure.h"
#include "kernels/portable/chain.h"
#include "tools/bundle/direct/loops.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Text;
using Strings = std::vector<std::string>;

struct Formula {
  const Operator* op;
  // $0 and $1 are the operands, $2 to $4 the parameters, and @ begins a function of the C library.
  const char* text;
};

constexpr Formula kFormulas[] = {
    {&ops::kAdd, "$0 + $1"},
    {&ops::kSubtract, "$0 - $1"},
    {&ops::kMultiply, "$0 * $1"},
    {&ops::kDivide, "$0 / $1"},
    {&ops::kMaximum, "Larger($0, $1)"},
    {&ops::kMinimum, "Smaller($0, $1)"},
    {&ops::kPower, "@powf($0, $1)"},
    {&ops::kHypot, "@hypotf($0, $1)"},
    {&ops::kAtan2, "@atan2f($0, $1)"},
    {&ops::kPrelu, "$0 > 0 ? $0 : $0 * $1"},
    {&ops::kAbs, "__builtin_fabsf($0)"},
    {&ops::kNegate, "-$0"},
    {&ops::kCeil, "@ceilf($0)"},
    {&ops::kFloor, "@floorf($0)"},
    {&ops::kRound, "@nearbyintf($0)"},
    {&ops::kCos, "@cosf($0)"},
    {&ops::kSin, "@sinf($0)"},
    {&ops::kTanh, "@tanhf($0)"},
    {&ops::kExp, "@expf($0)"},
    {&ops::kLog, "@logf($0)"},
    {&ops::kLog10, "@log10f($0)"},
    {&ops::kLog1p, "@log1pf($0)"},
    {&ops::kLog2, "@log2f($0)"},
    {&ops::kSqrt, "@sqrtf($0)"},
    {&ops::kRsqrt, "1 / @sqrtf($0)"},
    {&ops::kGelu, "$0 / 2 * (1 + @erff($0 * 0.70710678118654752440F))"},
    {&ops::kGeluTanh,
     "$0 / 2 * (1 + @tanhf(0.79788456080286535588F * ($0 + 0.044715F * $0 * $0 * $0)))"},
    {&ops::kHardSigmoid, "Clamped<float>($0 + 3, 0, 6) / 6"},
    {&ops::kHardSwish, "Clamped<float>($0 + 3, 0, 6) * $0 / 6"},
    {&ops::kSigmoid, "1 / (1 + @expf(-$0))"},
    {&ops::kSilu, "$0 / (1 + @expf(-$0))"},
    {&ops::kClamp, "Clamped($0, $2, $3)"},
    {&ops::kElu, "$0 > 0 ? $3 * $0 : $2 * $3 * @expm1f($0 * $4)"},
    {&ops::kLeakyRelu, "$0 > 0 ? $0 : $0 * $2"},
    {&ops::kSoftplus, "$2 * $0 > $3 ? $0 : @log1pf(@expf($2 * $0)) / $2"}};

const char* FormulaOf(const Operator* op) {
  for (const Formula& formula : kFormulas) {
    if (formula.op == op) return formula.text;
  }
  return nullptr;
}

std::string Filled(Lowering& lowering, std::string_view text, const Strings& arguments) {
  std::string filled;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '@') {
      lowering.Use("elements", std::string(text.substr(i, text.find('(', i) - i)), 1100);
      filled += "__builtin_";
    } else {
      filled += text[i] == '$' ? arguments[text[++i] - '0'] : std::string(1, text[i]);
    }
  }
  return filled;
}

bool IsInteger(DType type) { return type >= DType::kInt64 && type <= DType::kUInt8; }

bool IsScalar(const Operand& operand) {
  return operand.is_constant() && operand.count() == 1 && operand.type == DType::kFloat32;
}

// The output, and then the first inputs but for float scalars.
Nest NestOf(const Call& call, size_t inputs, std::function<std::string(const Run&)> body) {
  const Shape& shape = call.output().shape;
  Nest nest = {{shape.begin(), shape.end()}, {Walk::Over(call.output(), shape)}, std::move(body)};
  for (size_t i = 0; i < inputs; ++i) {
    if (!IsScalar(call.input(i))) nest.walks.push_back(Walk::Over(call.input(i), shape));
  }
  return nest;
}

struct Step {
  const char* formula;
  ops::ChainStep operands;
  double last_parameter = 1;
};

// A cast has none.
std::optional<std::vector<Step>> StepsOf(const Call& call, bool is_inexact) {
  std::vector<Step> steps;
  if (call.op == &ops::kChain) {
    for (int i = 0; i < ops::CountRecords<ops::ChainStep>(call); ++i) {
      const auto step = ops::DecodeRecord<ops::ChainStep>(call, i);
      steps.push_back({FormulaOf(ops::ElementOperator(step.op)), step});
    }
  } else if (call.op != &ops::kCast) {
    std::vector<double> numbers = call.floats;
    numbers.resize(3);
    const int last = static_cast<int>(call.inputs.size()) - 1;
    steps = {{FormulaOf(call.op), {0, 0, last, {numbers[0], numbers[1]}}, numbers[2]}};
  }
  for (Step& step : steps) {
    if (step.formula == nullptr) return std::nullopt;
    if (is_inexact && step.formula == FormulaOf(&ops::kHypot)) step.formula = "Magnitude($0, $1)";
  }
  return steps;
}

bool LowerFloats(Lowering& lowering, const Call& call) {
  if (call.output().type != DType::kFloat32) return false;
  const auto steps = StepsOf(call, lowering.list.storages[call.output().storage].is_inexact);
  if (!steps || !std::all_of(call.inputs.begin(), call.inputs.end(), [](const Operand& x) {
        return x.type == DType::kFloat32 || IsInteger(x.type);
      }))
    return false;
  const auto body = [&](const Run& run) {
    Strings values;
    std::string text;
    const auto define = [&](const std::string& expression) {
      text += Text("const float v", values.size(), " = ", expression, ";\n");
      values.push_back(Text("v", values.size()));
    };
    size_t walk = 0;
    for (const Operand& input : call.inputs)
      define(IsScalar(input) ? Literal(*input.as<float>()) : "float(" + run.At(++walk) + ")");
    for (const auto& [formula, own, last_parameter] : *steps) {
      define(Filled(lowering, formula,
                    {values[own.a], values[own.b], Literal(own.parameters[0]),
                     Literal(own.parameters[1]), Literal(last_parameter)}));
    }
    return run.Each(Text(text, run.At(0), " = ", values.back(), ";"));
  };
  AddLoops(lowering, call, {NestOf(call, call.inputs.size(), body)});
  return true;
}

// For an operator of one tensor, whose element is x.
Layer& Map(Lowering& lowering, const Call& call, const std::string& expression,
           const std::string& check = {}) {
  const auto body = [&](const Run& run) {
    const Operand& input = call.input(0);
    return run.Each(
        Text("const auto x = ", IsScalar(input) ? Literal(*input.as<float>()) : run.At(1), ";\n",
             check, run.At(0), " = ", ElementType(call.output().type), "(", expression, ");"));
  };
  return AddLoops(lowering, call, {NestOf(call, 1, body)});
}

void Quantize(Lowering& lowering, const Call& call, float factor, const ops::Int8Range& range) {
  const std::string bounds =
      Text(Literal(range.min - range.zero_point), ", ", Literal(range.max - range.zero_point));
  const std::string level = call.output().type == DType::kInt32
                                ? Filled(lowering, "@nearbyintf(Clamped(steps, $0))", {bounds})
                                : Text("Rounded(steps, ", bounds, ")");
  Map(lowering, call, Text("int(", level, ") + ", range.zero_point),
      Text("const float steps = x * ", Literal(factor),
           ";\nif (IsNan(steps)) return RefuseNan();\n"))
      .may_fail = true;
}

void Dequantize(Lowering& lowering, const Call& call, double scale, int zero_point) {
  Map(lowering, call, Text("float(Plus(x, ", -zero_point, ")) * ", Literal(scale)));
}

void Rescale(Lowering& lowering, const Call& call) {
  const auto attrs = ops::Decode<ops::RescaleAttrs>(call);
  if (call.input(0).type == DType::kFloat32)
    return Quantize(lowering, call, attrs.Factor(), attrs.range);
  if (call.output().type == DType::kFloat32)
    return Dequantize(lowering, call, attrs.Factor(), attrs.input_zero_point);
  Map(lowering, call,
      Text("Clamped<int64_t>(", lowering.Use("cells", "Scaled", 100), "(Plus(x, ",
           -attrs.input_zero_point, "), ", attrs.multiplier, ", ", attrs.shift, ") + ",
           attrs.range.zero_point, ", ", attrs.range.min, ", ", attrs.range.max, ")"));
}

void Combine(Lowering& lowering, const Call& call) {
  const auto attrs = ops::Decode<ops::QuantizedPairAttrs>(call);
  const auto body = [&](const Run& run) {
    const auto& [left, right, range] = attrs;
    const int64_t half = int64_t{2 * range.zero_point + 1} * (1 << (ops::kFractionBits - 1));
    if (call.op == &ops::kQuantizedAdd && run.IsContiguous()) {
      std::vector<int64_t> numbers;
      for (const int64_t term :
           {int64_t{left.ratio}, int64_t{right.ratio}, half + left.Of(0) + right.Of(0)})
        numbers.insert(numbers.end(), {term >> 16, term & 0xffff});
      const bool clamps = range.min > INT8_MIN || range.max < INT8_MAX;
      return Text("static const Addition terms = {", compiler::Join(numbers), ", ", range.min, ", ",
                  range.max, "};\n", lowering.Use("elements", Text("AddBytes<", clamps, ">"), 130),
                  "(terms, p1, p2, p0, ", run.count, ");");
    }
    const std::string a = Text("(", run.At(1), " + ", -left.zero_point, ")");
    const std::string b = Text("(", run.At(2), " + ", -right.zero_point, ")");
    const std::string fixed =
        call.op == &ops::kQuantizedAdd
            ? Text("int64_t", a, " * ", left.ratio, " + int64_t", b, " * ", right.ratio)
            : Text("int64_t(", a, " * ", b, ") * ", left.ratio);
    return run.Each(Text(run.At(0), " = int8_t(Clamped(int((", fixed, " + ", half, ") >> 24), ",
                         range.min, ", ", range.max, "));"));
  };
  AddLoops(lowering, call, {NestOf(call, 2, body)});
}

}  // namespace

bool LowerElementwise(Lowering& lowering, const Call& call) {
  if (call.op == &ops::kQuantize) {
    const auto [range, scale] = ops::Decode<ops::QuantizeAttrs>(call);
    Quantize(lowering, call, static_cast<float>(1 / scale), range);
  } else if (call.op == &ops::kDequantize) {
    const auto [zero_point, scale] = ops::Decode<ops::DequantizeAttrs>(call);
    Dequantize(lowering, call, scale, zero_point);
  } else if (call.op == &ops::kRescale) {
    Rescale(lowering, call);
  } else if (call.op == &ops::kLookup && call.input(1).is_constant()) {
    Map(lowering, call, lowering.Constant("int8_t", call.input(1).data, 256) + "[x + 128]");
  } else if (call.op == &ops::kQuantizedAdd || call.op == &ops::kQuantizedMultiply) {
    Combine(lowering, call);
  } else if (call.op == &ops::kCast && IsInteger(call.input(0).type) &&
             IsInteger(call.output().type)) {
    Map(lowering, call, "x");
  } else {
    return call.op->Has(kElementwise) && LowerFloats(lowering, call);
  }
  return true;
}

}  // namespace tallow::bundle
