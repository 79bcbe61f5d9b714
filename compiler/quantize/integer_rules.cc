// Dequantize moves towards the outputs and quantize towards the inputs, until an operator that has
// an integer form is caught between them.
#include "compiler/quantize/integer_rules.h"

#include <cmath>
#include <numeric>

#include "compiler/passes/matching.h"
#include "kernels/portable/quantization.h"

namespace tallow::compiler {
namespace {

ops::Int8Range RangeOf(const Node& quantize) { return Decode<ops::QuantizeAttrs>(quantize).range; }

// Like this node, but of another value.
Expr QuantizeLike(Builder& b, const Node& quantize, Expr x) {
  return b.Emit(ops::kQuantize, {x}, DType::kInt8, x.shape(), AttributesOf(quantize));
}

// move(dequantize(q)) -> dequantize(move(q))
Expr SinkDequantize(Builder& b, const Node& node) {
  const bool joins = node.op == &ops::kConcat;
  if (!joins && !OnlyMoves(node)) return {};
  const Node* first = MadeBy(node.inputs[0], ops::kDequantize);
  if (first == nullptr) return {};
  const Scale scale = Scale::Of(*first);
  std::vector<Expr> inputs;
  for (size_t i = 0; i < (joins ? node.inputs.size() : 1); ++i) {
    const Node* own = MadeBy(node.inputs[i], ops::kDequantize);
    if (own == nullptr || !(Scale::Of(*own) == scale)) return {};
    inputs.push_back(b(own->inputs[0]));
  }
  if (node.op == &ops::kPad) inputs.push_back(b.Integer(scale.zero_point, DType::kInt8));
  return Dequantize(
      b.Emit(*node.op, inputs, DType::kInt8, node.output()->shape, AttributesOf(node)), scale);
}

// quantize(concat(x, y)) -> concat(quantize(x), quantize(y)), and likewise for reshape
Expr HoistQuantize(Builder& b, const Node& node) {
  const Node* move = node.inputs[0]->uses > 1 ? nullptr : node.inputs[0]->producer;
  if (move == nullptr || (move->op != &ops::kReshape && move->op != &ops::kConcat)) return {};
  std::vector<Expr> inputs = InputsOf(b, *move);
  for (Expr& input : inputs) input = QuantizeLike(b, node, input);
  return b.Emit(*move->op, inputs, DType::kInt8, node.output()->shape, AttributesOf(*move));
}

// average(concat(a, b)) -> concat(average(a), average(b)), for channels that have different scales
Expr SplitAverage(Builder& b, const Node& node) {
  const Node* concat = MadeOnlyBy(node.inputs[0], ops::kConcat);
  const int last = node.output()->rank() - 1;
  if (concat == nullptr || concat->axis() != last ||
      (node.op == &ops::kMean && Decode<ops::ReduceAttrs>(node).end > last))
    return {};
  const auto is_rounded = [](const Value* part) {
    return MadeBy(part, ops::kDequantize) != nullptr;
  };
  if (!std::all_of(concat->inputs.begin(), concat->inputs.end(), is_rounded)) return {};
  std::vector<Expr> parts = InputsOf(b, *concat);
  for (Expr& part : parts)
    part = Rebuild(b, node, {part}, WithSize(node.output()->shape, last, part.size(last)),
                   AttributesOf(node));
  return Concat(parts, last);
}

// quantize(clamp(x)) -> quantize(x) to a narrower range
Expr AbsorbClamp(Builder& b, const Node& node) {
  const Node* clamp = MadeOnlyBy(node.inputs[0], ops::kClamp);
  if (clamp == nullptr) return {};
  const auto [min, max] = Decode<ops::Bounds>(*clamp);
  if (!(min <= max)) return {};
  const ops::Int8Range range = RangeOf(node);
  const Scale scale = Scale::Of(node);
  const auto level = [&](double bound) {
    const double steps =
        std::nearbyint(static_cast<float>(bound) * static_cast<float>(1 / scale.scale)) +
        scale.zero_point;
    return static_cast<int>(std::clamp<double>(steps, range.min, range.max));
  };
  return Quantize(b(clamp->inputs[0]), scale, level(min), level(max));
}

// Finds the dequantize of which a value is an elementwise function.
bool FindSource(const Value* value, int depth, const Node** source) {
  constexpr int kDeepest = 12;
  if (ScalarOf(value)) return true;
  const Node* node = value->producer;
  if (node == nullptr || depth > kDeepest) return false;
  if (node->op == &ops::kDequantize)
    return std::exchange(*source, *source != nullptr ? *source : node) == nullptr ||
           *source == node;
  return node->Has(kElementwise) && node->op != &ops::kCast &&
         std::all_of(node->inputs.begin(), node->inputs.end(),
                     [&](const Value* input) { return FindSource(input, depth + 1, source); });
}

// The same function of all 256 levels. Folding then makes it a constant.
Expr Tabulated(Builder& b, Value* value) {
  if (value->constant) return Reshape(b(value), {});
  const Node& node = *value->producer;
  std::vector<Expr> inputs;
  if (node.op == &ops::kDequantize) {
    std::vector<int8_t> levels(256);
    std::iota(levels.begin(), levels.end(), INT8_MIN);
    inputs = {b.Constant(DType::kInt8, {256}, DataOf(levels))};
  } else {
    for (Value* input : node.inputs) inputs.push_back(Tabulated(b, input));
  }
  return b.Emit(*node.op, inputs, value->type, {256}, AttributesOf(node));
}

// quantize(f(dequantize(q))) -> lookup(q) -> q, if that changes nothing
Expr MakeLookup(Builder& b, const Node& node) {
  const Node* source = nullptr;
  if (!FindSource(node.inputs[0], 0, &source) || source == nullptr) return {};
  const Expr q = b(source->inputs[0]);
  const bool keeps_all = RangeOf(node).min == INT8_MIN && RangeOf(node).max == INT8_MAX;
  if (source == node.inputs[0]->producer && Scale::Of(*source) == Scale::Of(node) && keeps_all)
    return q;
  // Some levels may lie outside the function's domain, as negative ones do for a root.
  const Expr table = Tabulated(b, node.inputs[0]);
  const Expr levels = QuantizeLike(b, node, Where(table == table, table, Like(table, -HUGE_VAL)));
  return b.Emit(ops::kLookup, {q, levels}, DType::kInt8, q.shape());
}

// quantize(dequantize(a) + dequantize(b)) -> quantized_add(a, b), and likewise for - and *
Expr MakePair(Builder& b, const Node& node) {
  const Node* pair = node.inputs[0]->producer;
  if (pair == nullptr ||
      (pair->op != &ops::kAdd && pair->op != &ops::kSubtract && pair->op != &ops::kMultiply))
    return {};
  const Node* left = MadeBy(pair->inputs[0], ops::kDequantize);
  const Node* right = MadeBy(pair->inputs[1], ops::kDequantize);
  if (left == nullptr || right == nullptr) return {};
  const bool multiplies = pair->op == &ops::kMultiply;
  const double step = Scale::Of(node).scale;
  const auto first =
      FixedRatio(Scale::Of(*left).scale * (multiplies ? Scale::Of(*right).scale : 1) / step);
  const auto second = FixedRatio(
      multiplies ? 0 : Scale::Of(*right).scale / (pair->op == &ops::kAdd ? step : -step));
  if (!first || !second) return {};
  b.set_debug_handle(pair->debug_handle);
  return b.Emit(multiplies ? ops::kQuantizedMultiply : ops::kQuantizedAdd,
                {b(left->inputs[0]), b(right->inputs[0])}, DType::kInt8, node.output()->shape,
                ops::QuantizedPairAttrs{{Scale::Of(*left).zero_point, *first},
                                        {Scale::Of(*right).zero_point, *second},
                                        RangeOf(node)});
}

// quantize(average(dequantize(q))) -> quantized_average_pool(q)
Expr MakeAverage(Builder& b, const Node& node) {
  constexpr int64_t kMostPixels = 1 << 22;
  const Node* average = node.inputs[0]->producer;
  if (average == nullptr || (average->op != &ops::kAveragePool && average->op != &ops::kMean))
    return {};
  const Node* source = MadeBy(average->inputs[0], ops::kDequantize);
  const auto ratio = source != nullptr
                         ? FixedRatio(Scale::Of(*source).scale / Scale::Of(node).scale)
                         : std::nullopt;
  if (!ratio || Count(source->inputs[0]->shape).hint() == 0) return {};
  Expr q = b(source->inputs[0]);
  Dims shape = node.output()->shape;
  ops::QuantizedPoolAttrs<SymInt> attrs = {
      {}, {Scale::Of(*source).zero_point, *ratio}, RangeOf(node)};
  Dims input = q.shape();
  if (average->op == &ops::kMean) {  // an adaptive pooling to one pixel
    const auto [first, end] = Decode<ops::ReduceAttrs>(*average);
    input = {Count(input, 0, first), 1, Count(input, first, end), Count(input, end)};
    shape = WithSize(input, 2, 1);
    for (int i = 0; i < 2; ++i) attrs.pool.window.Append().kernel = 0;
  } else {
    attrs.pool = Decode<ops::PoolAttrs>(*average);
  }
  if (Count(input, 1, input.size() - 1).hint() > kMostPixels) return {};

  b.set_debug_handle(average->debug_handle);
  return b.Emit(ops::kQuantizedAveragePool, {Reshape(q, input)}, DType::kInt8, shape, attrs);
}

}  // namespace

bool OnlyMoves(const Node& node) {
  if (node.op == &ops::kPad) return ScalarOf(node.inputs[1]) == 0.0F;
  return node.outputs.size() == 1 && node.Has(kKeepsQuantization);
}

// A table of one column has nothing to gain, and may be the scales of another.
bool IsEmbedding(const Node& node) {
  return node.is_embedding && node.inputs[0]->constant && node.inputs[0]->rank() == 2 &&
         node.inputs[0]->shape[1] != 1;
}

bool IsOfOneTensor(const Node& node) {
  if (!node.Has(kElementwise) || node.op == &ops::kCast) return false;
  return std::count_if(node.inputs.begin(), node.inputs.end(),
                       [](const Value* input) { return !ScalarOf(input); }) == 1;
}

std::optional<int> FixedRatio(double ratio) {
  const double fixed = std::round(std::ldexp(ratio, ops::kFractionBits));
  return std::fabs(fixed) <= INT32_MAX ? std::optional(static_cast<int>(fixed)) : std::nullopt;
}

Rules IntegerRules(bool rounds_weights, bool fuses_residuals) {
  Rules rules = IntegerLayerRules(rounds_weights, fuses_residuals);
  rules.insert(rules.end(), {{"sink_dequantize", nullptr, SinkDequantize},
                             {"hoist_quantize", &ops::kQuantize, HoistQuantize},
                             {"split_average", &ops::kAveragePool, SplitAverage},
                             {"split_average", &ops::kMean, SplitAverage},
                             {"absorb_clamp", &ops::kQuantize, AbsorbClamp},
                             {"make_lookup", &ops::kQuantize, MakeLookup},
                             {"make_pair", &ops::kQuantize, MakePair},
                             {"make_average", &ops::kQuantize, MakeAverage}});
  return rules;
}

}  // namespace tallow::compiler
