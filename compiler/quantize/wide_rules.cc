#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/quantize/wide.h"
#include "kernels/bare/cells.h"

namespace tallow::compiler {
namespace {

Expr RoundLike(Builder& b, const Node& rounding, Expr x) {
  return b.Emit(*rounding.op, {x}, rounding.output()->type, x.shape(), AttributesOf(rounding));
}

// move(to_floats(q)) -> to_floats(move(q))
Expr SinkRescale(Builder& b, const Node& node) {
  if (!node.Has(kMovesElements) || !node.Has(kKeepsQuantization)) return {};
  const Node* source = SourceOfFloats(node.inputs[0]);
  if (source == nullptr || source->op != &ops::kRescale) return {};
  const Expr levels = b(source->inputs[0]);
  const Dims& shape = node.output()->shape;
  return b.Emit(ops::kRescale,
                {b.Emit(*node.op, {levels}, levels.type(), shape, AttributesOf(node))},
                DType::kFloat32, shape, AttributesOf(*source));
}

// round(move(x)) -> move(round(x)), towards the layer that can take it in
Expr HoistRescale(Builder& b, const Node& node) {
  const Node* move = node.inputs[0]->uses > 1 ? nullptr : node.inputs[0]->producer;
  if (!RoundsFloats(node) || move == nullptr ||
      (move->op != &ops::kReshape && move->op != &ops::kPermute))
    return {};
  return b.Emit(*move->op, {RoundLike(b, node, b(move->inputs[0]))}, node.output()->type,
                node.output()->shape, AttributesOf(*move));
}

// round(clamp(x)) -> round(x) to a narrower range
Expr AbsorbClamp(Builder& b, const Node& node) {
  const Node* clamp = MadeOnlyBy(node.inputs[0], ops::kClamp);
  if (clamp == nullptr || !RoundsFloats(node)) return {};
  const auto [min, max] = Decode<ops::Bounds>(*clamp);
  if (!(min <= max)) return {};
  auto attrs = Decode<ops::RescaleAttrs>(node);
  const auto level = [&](double bound) {
    return static_cast<int>(
        std::clamp<double>(std::nearbyint(static_cast<float>(bound) * attrs.Factor()),
                           attrs.range.min, attrs.range.max));
  };
  attrs.range = {0, level(min), level(max)};
  return b.Emit(ops::kRescale, {b(clamp->inputs[0])}, node.output()->type, node.output()->shape,
                attrs);
}

// round(to_floats(q)) -> rescale(q) -> q, if that changes nothing
Expr JoinRescales(Builder& b, const Node& node) {
  const Node* source = SourceOfFloats(node.inputs[0]);
  if (source == nullptr || (source->op != &ops::kRescale && node.op != &ops::kRescale)) return {};
  const Expr levels = b(source->inputs[0]);
  const Scale from = IntegerScale(*source);
  const DType type = node.output()->type;
  const ops::Int8Range range = IntegerRange(node);
  const int most = type == DType::kInt16 ? INT16_MAX : tallow_bare::kMostGate;
  if (levels.type() == type && from == IntegerScale(node) && range.min <= -most &&
      range.max >= most)
    return levels;
  ops::RescaleAttrs attrs = RescaleBy(from.scale / IntegerScale(node).scale);
  if (attrs.shift < 1 || attrs.shift > 62) return {};
  attrs.input_zero_point = from.zero_point;
  attrs.range = range;
  return b.Emit(ops::kRescale, {levels}, type, levels.shape(), attrs);
}

}  // namespace

const Node* SourceOfFloats(const Value* value) {
  const Node* rescale = value->type == DType::kFloat32 ? MadeBy(value, ops::kRescale) : nullptr;
  return rescale != nullptr ? rescale : MadeBy(value, ops::kDequantize);
}

bool RoundsFloats(const Node& node) {
  return node.op == &ops::kQuantize ||
         (node.op == &ops::kRescale && node.inputs[0]->type == DType::kFloat32);
}

Scale IntegerScale(const Node& node) {
  if (node.op != &ops::kRescale) return Scale::Of(node);
  const auto attrs = Decode<ops::RescaleAttrs>(node);
  const double factor = std::ldexp(attrs.multiplier, -attrs.shift);
  return RoundsFloats(node) ? Scale{1 / factor, attrs.range.zero_point}
                            : Scale{factor, attrs.input_zero_point};
}

ops::Int8Range IntegerRange(const Node& rounding) {
  return rounding.op == &ops::kRescale ? Decode<ops::RescaleAttrs>(rounding).range
                                       : Decode<ops::QuantizeAttrs>(rounding).range;
}

ops::RescaleAttrs RescaleBy(double factor) {
  int exponent = 0;
  const double fraction = std::frexp(factor, &exponent);
  return {0, {}, static_cast<int>(std::ldexp(fraction, 31)), 31 - exponent};
}

Expr RoundTo(Expr x, DType type, double scale, int limit) {
  ops::RescaleAttrs attrs = RescaleBy(1 / scale);
  attrs.range = {0, -limit, limit};
  return x.builder().Emit(ops::kRescale, {x}, type, x.shape(), attrs);
}

void DefineAsFloats(Value* value, Expr levels, Scale scale) {
  const Expr floats = levels.type() == DType::kInt8
                          ? Dequantize(levels, scale)
                          : levels.builder().Emit(ops::kRescale, {levels}, DType::kFloat32,
                                                  levels.shape(), RescaleBy(scale.scale));
  (value->producer = floats.value()->producer)->outputs = {value};
}

Rules WideRules() {
  return {{"sink_rescale", nullptr, SinkRescale},
          {"join_rescales", &ops::kRescale, JoinRescales},
          {"join_rescales", &ops::kQuantize, JoinRescales},
          {"hoist_rescale", &ops::kRescale, HoistRescale},
          {"absorb_clamp", &ops::kRescale, AbsorbClamp}};
}

}  // namespace tallow::compiler
