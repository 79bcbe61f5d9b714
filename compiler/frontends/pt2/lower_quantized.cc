// The operators that PyTorch's PT2E flow puts into a quantized graph.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// Of one tensor with a fixed scale, as an int8 would have it.
std::optional<Scale> FixedScale(AtenCall& call, DType type) {
  if (!call.is_literal("scale") || !call.is_literal("zero_point")) return std::nullopt;
  return AsInt8Scale(type, call.real("scale"), call.integer("zero_point"));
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
    return QuantizeBytes(x, call.type(), *scale, call.integer("quant_min"),
                         call.integer("quant_max"));
  }
  return QuantizeLevels(x, Parameter(call, "scale", x), Parameter(call, "zero_point", x),
                        call.operand("quant_min", x.type()), call.operand("quant_max", x.type()));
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
  return Apply(ops::kRoundToRange, q.operand("input", DType::kFloat32),
               ops::RoundToRangeAttrs{static_cast<int>(span), c.real("eps")});
}

Results LowerDequantize(AtenCall& call) {
  call.ignore({"quant_min", "quant_max", "out_dtype"});
  if (const Expr rounded = AsDynamicRounding(call)) return rounded;
  const Expr q = call.tensor("input");
  if (const std::optional<Scale> scale = FixedScale(call, q.type()))
    return DequantizeBytes(q, *scale);
  return DequantizeLevels(q, Parameter(call, "scale", q), Parameter(call, "zero_point", q));
}

Results LowerChooseParameters(AtenCall& call) {
  const auto [scale, zero_point] =
      ChooseQuantParams(call.operand("input", DType::kFloat32), call.real("quant_min"),
                        call.real("quant_max"), call.real("eps"));
  return {call.Shaped(scale), call.Shaped(zero_point, 1)};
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
