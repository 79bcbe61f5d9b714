// The operators that PyTorch's PT2E flow puts into a quantized graph.
#include <cmath>

#include "compiler/import/lowering.h"

namespace tallow::compiler {
namespace {

constexpr int kUnsignedOffset = 128;

bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUInt8; }

// Tallow's operators are for int8. A uint8 level is that plus 128, which flips its top bit.
Expr Flipped(Expr x, DType type) {
  Builder& builder = x.builder();
  const auto bits_as = [&](Expr y, DType wanted) {
    return y.type() == wanted ? y : builder.Emit(ops::kBitcast, {y}, wanted, y.shape());
  };
  const Expr table = Cast(builder.Iota(256), DType::kInt8);
  return bits_as(
      builder.Emit(ops::kLookup, {bits_as(x, DType::kInt8), table}, DType::kInt8, x.shape()), type);
}

Expr Signed(Expr x) {
  if (x.type() == DType::kInt8) return x;
  const Node* bitcast = MadeBy(x.value(), ops::kBitcast);
  const Node* flip = bitcast != nullptr ? MadeBy(bitcast->inputs[0], ops::kLookup) : nullptr;
  return flip != nullptr ? x.builder()(flip->inputs[0]) : Flipped(x, DType::kInt8);
}

// Of one tensor with a fixed scale, as an int8 would have it.
std::optional<Scale> FixedScale(AtenCall& call, DType type) {
  if (!IsByte(type) || !call.is_literal("scale") || !call.is_literal("zero_point"))
    return std::nullopt;
  const int64_t zero_point =
      FixedValue(call.size("zero_point") - (type == DType::kUInt8 ? kUnsignedOffset : 0));
  if (zero_point < INT8_MIN || zero_point > INT8_MAX || !(call.real("scale") > 0))
    return std::nullopt;
  return Scale{call.real("scale"), static_cast<int>(zero_point)};
}

// A scale or a zero point, shaped so that it broadcasts.
Expr Parameter(AtenCall& call, const std::string& name, Expr x) {
  const Expr value = call.operand(call.name_has("per_tensor") ? name : name + "s", DType::kFloat32);
  if (!value) return call.builder().Real(0, DType::kFloat32);
  if (call.name_has("per_tensor")) return Reshape(value, {});
  return AlongAxis(value, call.axis("axis", x.rank()), x.rank());
}

Results LowerQuantize(AtenCall& call) {
  const Expr x = call.operand("input", DType::kFloat32);
  if (const std::optional<Scale> scale = FixedScale(call, call.type())) {
    const int64_t offset = call.type() == DType::kUInt8 ? kUnsignedOffset : 0;
    const Expr q = Quantize(x, *scale, FixedValue(call.size("quant_min") - offset),
                            FixedValue(call.size("quant_max") - offset));
    return offset != 0 ? Flipped(q, DType::kUInt8) : q;
  }
  const Expr levels =
      Apply(ops::kRound, x * (1 / Parameter(call, "scale", x))) + Parameter(call, "zero_point", x);
  return Apply(ops::kMinimum, Apply(ops::kMaximum, levels, call.operand("quant_min", x.type())),
               call.operand("quant_max", x.type()));
}

const ExportedNode* ProducerOf(const AtenCall& call, const Argument& tensor) {
  for (const ExportedNode& node : call.scope().graph.nodes) {
    for (const Argument& output : node.outputs) {
      if (output.kind == Argument::kTensor && output.text == tensor.text) return &node;
    }
  }
  return nullptr;
}

// dequantize(quantize(x, choose_qparams(x))) -> round_to_range(x)
Expr AsDynamicRounding(AtenCall& call) {
  if (call.overload() != "tensor") return {};
  const ExportedNode* quantize = ProducerOf(call, call.get("input"));
  const ExportedNode* choose = ProducerOf(call, call.get("scale"));
  const auto is = [](const ExportedNode* node, const char* name) {
    return node != nullptr && node->target == Text("torch.ops.quantized_decomposed.", name);
  };
  if (!is(quantize, "quantize_per_tensor.tensor") || !is(choose, "choose_qparams.tensor"))
    return {};
  AtenCall q(*quantize, call.scope(), "");
  AtenCall c(*choose, call.scope(), "");
  const std::string& zero_point = c.results().at(1)->text;
  const int64_t span = FixedValue(c.size("quant_max") - c.size("quant_min"));
  const bool agree =
      q.get("input").text == c.get("input").text && q.get("scale").text == call.get("scale").text &&
      q.get("zero_point").text == zero_point && call.get("zero_point").text == zero_point &&
      q.integer("quant_min") == c.integer("quant_min") &&
      q.integer("quant_max") == c.integer("quant_max");
  if (!agree || span < 1 || span > UINT8_MAX) return {};
  return Apply(ops::kRoundToRange, q.operand("input", DType::kFloat32), {{span}, {c.real("eps")}});
}

Results LowerDequantize(AtenCall& call) {
  call.ignore({"quant_min", "quant_max", "out_dtype"});
  if (const Expr rounded = AsDynamicRounding(call)) return rounded;
  const Expr q = call.tensor("input");
  if (const std::optional<Scale> scale = FixedScale(call, q.type()))
    return Dequantize(Signed(q), *scale);
  const Expr levels =
      IsByte(q.type())
          ? Dequantize(Signed(q), {1, q.type() == DType::kUInt8 ? -kUnsignedOffset : 0})
          : Cast(q, DType::kFloat32);
  return (levels - Parameter(call, "zero_point", q)) * Parameter(call, "scale", q);
}

Results LowerChooseParameters(AtenCall& call) {
  const Expr x = Flatten(call.operand("input", DType::kFloat32));
  const double first = call.real("quant_min");
  const double last = call.real("quant_max");
  const Expr least = Clamp(Reduce(ops::kMin, x, {0}), -HUGE_VAL, 0);
  const Expr scale = Clamp((Clamp(Reduce(ops::kMax, x, {0}), 0, HUGE_VAL) - least) / (last - first),
                           call.real("eps"), HUGE_VAL);
  return {call.Shaped(scale),
          call.Shaped(Clamp(first - Apply(ops::kRound, least / scale), first, last), 1)};
}

}  // namespace

Lowerings QuantizedLowerings() {
  return {{"quantized_decomposed.quantize_per_tensor quantized_decomposed.quantize_per_channel",
           LowerQuantize},
          {"quantized_decomposed.dequantize_per_tensor quantized_decomposed.dequantize_per_channel",
           LowerDequantize},
          {"quantized_decomposed.choose_qparams", LowerChooseParameters}};
}

}  // namespace tallow::compiler
