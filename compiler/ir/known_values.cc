#include "compiler/ir/known_values.h"

#include <cmath>
#include <numeric>

#include "compiler/ir/elements.h"
#include "compiler/ir/example_call.h"

namespace tallow::compiler {
namespace {

// Past these, a value is left to the run.
constexpr int kDeepest = 300;
constexpr int64_t kMostElements = 256;
// Multiples of 1 over this are taken to be exact in float32.
constexpr int64_t kFinest = 64;

bool IsSmall(const Value& value) {
  return std::all_of(value.shape.begin(), value.shape.end(),
                     [](const SymInt& size) {
                       return size.is_constant() && size.constant() >= 0 &&
                              size.constant() <= kMostElements;
                     }) &&
         Count(value.shape).constant() <= kMostElements;
}

// How many of its first inputs the node only picks elements from.
size_t MovedInputs(const Node& node) {
  if (node.op == &ops::kConcat || node.op == &ops::kPad || node.op == &ops::kSliceScatter)
    return node.inputs.size();
  if (node.op == &ops::kIndexPut)
    return Decode<ops::IndexPutAttrs>(node).combine == ops::kReplace ? 2 : 0;
  for (const Operator* op :
       {&ops::kReshape, &ops::kSlice, &ops::kPermute, &ops::kExpand, &ops::kIndex, &ops::kGather}) {
    if (node.op == op) return 1;
  }
  return 0;
}

// The element of an operand that broadcasts to this one of the result.
size_t SourceOf(size_t position, const Dims& result, const Dims& operand) {
  size_t source = 0;
  size_t stride = 1;
  for (size_t i = 1; i <= operand.size(); ++i) {
    const auto size = static_cast<size_t>(result[result.size() - i].constant());
    const auto own = static_cast<size_t>(operand[operand.size() - i].constant());
    source += position % size % own * stride;
    position /= size;
    stride *= own;
  }
  return source;
}

SymInt Truncated(const SymInt& over, const SymInt& under) {
  return over / under + IsLess(over, 0) * (1 - IsEqual(over % under, 0));
}

}  // namespace

bool KnownValues::IsFixed(const Value* value, int depth) {
  if (value->constant) return true;
  if (const auto known = is_fixed_.find(value); known != is_fixed_.end()) return known->second;
  const Node* node = value->producer;
  return is_fixed_[value] = node != nullptr && depth < kDeepest && HasFixedSizes(*node) &&
                            std::all_of(
                                node->inputs.begin(), node->inputs.end(),
                                [&](const Value* input) { return IsFixed(input, depth + 1); });
}

std::optional<Data> KnownValues::Contents(const Value* value) {
  if (!IsFixed(value, 0)) return std::nullopt;
  const auto known = [&](const Value* x) { return x->constant ? x->constant : contents_.at(x); };
  // With no recursion, as answers that were remembered let a chain grow past any depth.
  for (std::vector<const Value*> open = {value}; !open.empty();) {
    const auto is_open = [&](const Value* x) { return !x->constant && contents_.count(x) == 0; };
    if (!is_open(open.back())) {
      open.pop_back();
      continue;
    }
    Node node = *open.back()->producer;
    const size_t count = open.size();
    std::copy_if(node.inputs.begin(), node.inputs.end(), std::back_inserter(open), is_open);
    if (open.size() > count) continue;
    Module scratch;
    bool has_inputs = true;
    for (Value*& input : node.inputs) {
      const std::optional<Data> data = known(input);
      has_inputs &= data.has_value();
      (input = scratch.NewValue(input->type, input->shape))->constant = data;
    }
    const std::vector<Data> results = has_inputs ? Evaluate(module_, node) : std::vector<Data>();
    for (size_t i = 0; i < node.outputs.size(); ++i)
      contents_[node.outputs[i]] = results.empty() ? std::nullopt : std::optional(results[i]);
  }
  return known(value);
}

template <typename T>
std::optional<List<T>> KnownValues::Elements(const Value* value) {
  Module scratch;
  Node cast;
  cast.op = &ops::kCast;
  cast.inputs = {scratch.NewValue(value->type, value->shape)};
  cast.outputs = {
      scratch.NewValue(std::is_same_v<T, double> ? DType::kFloat64 : DType::kInt64, value->shape)};
  cast.inputs[0]->constant = Contents(value);
  if (!cast.inputs[0]->constant) return std::nullopt;
  const std::vector<Data> results = Evaluate(module_, cast);
  if (results.empty()) return std::nullopt;
  cast.output()->constant = results[0];
  const Span<const T> elements = ElementsOf<T>(*cast.output());
  return List<T>(elements.begin(), elements.end());
}

Expr KnownValues::Folded(Expr x) {
  const std::optional<Data> data = x.value()->constant ? std::nullopt : Contents(x.value());
  return data ? x.builder().Constant(x.type(), x.shape(), *data) : x;
}

std::optional<List<double>> KnownValues::Reals(Expr x) { return Elements<double>(x.value()); }

const std::optional<KnownValues::Ratios>& KnownValues::Formulas(const Value* value, int depth) {
  if (const auto known = formulas_.find(value); known != formulas_.end()) return known->second;
  std::optional<Ratios> formulas;
  try {
    if (depth < kDeepest && IsSmall(*value)) formulas = Derive(value, depth);
  } catch (const Failure&) {
    formulas.reset();  // an overflow, which wraps around as the model runs
  }
  return formulas_[value] = std::move(formulas);
}

std::optional<KnownValues::Ratios> KnownValues::Derive(const Value* value, int depth) {
  Ratios all;
  if (const auto whole = IsFloat(value->type) ? std::nullopt : Elements<int64_t>(value)) {
    for (const int64_t number : *whole) all.push_back({number});
    return all;
  }
  if (const auto reals = Elements<double>(value)) {
    for (const double real : *reals) {
      if (!(std::fabs(real) < 0x1p24) || std::fmod(real * kFinest, 1) != 0) return std::nullopt;
      const auto over = static_cast<int64_t>(real * kFinest);
      all.push_back({over / std::gcd(over, kFinest), kFinest / std::gcd(over, kFinest)});
    }
    return all;
  }
  const Node* node = value->producer;
  if (node == nullptr || node->op == nullptr || node->outputs.size() != 1) return std::nullopt;
  if (node->op == &ops::kSizeValue && value->type == DType::kInt64) return Ratios{{node->ints[0]}};
  if (const size_t moved = MovedInputs(*node)) return Move(*node, moved, depth);
  const auto count = static_cast<size_t>(Count(value->shape).constant());
  const bool reduces = node->Has(kReducesAxes) && count == 1;
  if (!reduces && !node->Has(kElementwise)) return std::nullopt;
  for (size_t i = 0; i < count; ++i) {
    Ratios operands;
    for (const Value* input : node->inputs) {
      const std::optional<Ratios>& own = Formulas(input, depth + 1);
      if (!own || own->empty()) return std::nullopt;
      if (reduces) operands = *own;
      if (!reduces) operands.push_back((*own)[SourceOf(i, value->shape, input->shape)]);
    }
    const std::optional<Ratio> result = Compute(*node, operands);
    if (!result) return std::nullopt;
    all.push_back(*result);
  }
  return all;
}

// Runs the kernel on the positions of its operands' elements.
std::optional<KnownValues::Ratios> KnownValues::Move(const Node& node, size_t moved, int depth) {
  if (!HasFixedSizes(node)) return std::nullopt;
  Module scratch;
  Node copy = node;
  Ratios sources;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    std::optional<Data>& data =
        (copy.inputs[i] = scratch.NewValue(DType::kInt64, node.inputs[i]->shape))->constant;
    if (i >= moved) {
      data = Contents(node.inputs[i]);
    } else if (const std::optional<Ratios>& own = Formulas(node.inputs[i], depth + 1)) {
      std::vector<int64_t> positions(own->size());
      std::iota(positions.begin(), positions.end(), sources.size());
      sources.insert(sources.end(), own->begin(), own->end());
      data = DataOf(positions);
    }
    if (!data) return std::nullopt;
  }
  copy.outputs = {scratch.NewValue(DType::kInt64, node.output()->shape)};
  const std::vector<Data> results = Evaluate(module_, copy);
  if (results.empty()) return std::nullopt;
  copy.output()->constant = results[0];
  Ratios all;
  for (const int64_t position : ElementsOf<int64_t>(*copy.output()))
    all.push_back(sources[position]);
  return all;
}

std::optional<KnownValues::Ratio> KnownValues::Compute(const Node& node, const Ratios& operands) {
  const Operator* op = node.op;
  const DType type = node.output()->type;
  if (type != DType::kBool && ElementBytes(type) < 4) return std::nullopt;
  const auto& [a, under] = operands[0];
  // A quotient that float32 has rounded is still on the right side of each whole number.
  if (op == &ops::kFloor) return Ratio{a / under};
  if (op == &ops::kCeil) return Ratio{(a + (under - 1)) / under};
  if (op == &ops::kCast) {
    if (type == DType::kBool) return Ratio{1 - IsEqual(a, 0)};
    return IsFloat(type) ? operands[0] : Ratio{Truncated(a, under)};
  }
  const auto is_rounded = [](const Ratio& x) { return kFinest % x.under != 0; };
  if (std::any_of(operands.begin(), operands.end(), is_rounded)) return std::nullopt;
  if (op == &ops::kNegate) return Ratio{-a, under};
  if (op == &ops::kAbs) return Ratio{Max(a, -a), under};
  const bool are_whole =
      std::all_of(operands.begin(), operands.end(), [](const Ratio& x) { return x.under == 1; });
  if (node.Has(kReducesAxes)) {
    if (!are_whole || (op != &ops::kProduct && op != &ops::kSum)) return std::nullopt;
    SymInt total = a;
    for (size_t i = 1; i < operands.size(); ++i)
      total = op == &ops::kSum ? total + operands[i].over : total * operands[i].over;
    return Ratio{total};
  }
  if (op == &ops::kWhere) {
    if (a.is_constant()) return operands[a != 0 ? 1 : 2];
    if (!are_whole) return std::nullopt;
    return Ratio{operands[2].over + a * (operands[1].over - operands[2].over)};
  }
  if (operands.size() != 2) return std::nullopt;
  const auto& [b, other_under] = operands[1];
  if (op == &ops::kMultiply) return Ratio{a * b, under * other_under};
  if (op == &ops::kDivide && IsFloat(type)) {
    if (!b.is_constant() || b.constant() <= 0) return std::nullopt;
    return Ratio{a * other_under, (b * under).constant()};
  }
  const int64_t common = std::max(under, other_under);
  const SymInt x = a * (common / under);
  const SymInt y = b * (common / other_under);
  if (op == &ops::kEqual) return Ratio{IsEqual(x, y)};
  if (op == &ops::kNotEqual) return Ratio{1 - IsEqual(x, y)};
  if (op == &ops::kLess) return Ratio{IsLess(x, y)};
  if (op == &ops::kLessEqual) return Ratio{1 - IsLess(y, x)};
  if (op == &ops::kMaximum) return Ratio{Max(x, y), common};
  if (op == &ops::kMinimum) return Ratio{Min(x, y), common};
  if (type == DType::kBool) {
    if (op == &ops::kBitwiseXor) return Ratio{1 - IsEqual(x, y)};
    if (op == &ops::kBitwiseAnd) return Ratio{Min(x, y)};
    return op == &ops::kBitwiseOr ? std::optional(Ratio{Max(x, y)}) : std::nullopt;
  }
  if (op == &ops::kAdd) return Ratio{x + y, common};
  if (op == &ops::kSubtract) return Ratio{x - y, common};
  if (y.bounds().min < 0) return std::nullopt;
  if (op == &ops::kDivide) return Ratio{Truncated(x, y)};
  if (op == &ops::kFloorDivide) return Ratio{x / y};
  if (op == &ops::kRemainder) return Ratio{x % y, common};
  if (op == &ops::kFmod) return Ratio{x - Truncated(x, y) * y, common};
  return std::nullopt;
}

std::optional<Dims> KnownValues::Sizes(Expr x) {
  const std::optional<Ratios>& formulas = Formulas(x.value(), 0);
  if (!formulas) return std::nullopt;
  Dims sizes;
  for (const auto& [over, under] : *formulas) {
    if (over % under != 0) return std::nullopt;
    sizes.push_back(over / under);
  }
  return sizes;
}

Dims KnownValues::Read(Expr x, Interval bounds) {
  if (const std::optional<Dims> sizes = Sizes(x)) return *sizes;
  if (const auto many = Elements<int64_t>(x.value())) return {many->begin(), many->end()};
  if (!IsSmall(*x.value())) Unsupported("it takes sizes from a tensor that has no fixed length");
  const Expr flat = Cast(Flatten(x), DType::kInt64);
  // The parts of a shape that are known stay so.
  if (const Node* concat = MadeBy(x.value(), ops::kConcat); concat != nullptr && x.rank() == 1) {
    Dims sizes;
    for (Value* input : concat->inputs) {
      const Expr part = x.builder()(input);
      const Dims own =
          Read(MadeBy(input, ops::kConcat) != nullptr ? Unsqueeze(part, 0) : part, bounds);
      sizes.insert(sizes.end(), own.begin(), own.end());
    }
    return sizes;
  }
  Dims sizes;
  Ratios formulas;
  for (int64_t i = 0; i < flat.size(0).constant(); ++i) {
    sizes.push_back(x.builder().Bind(Select(flat, 0, i), bounds));
    formulas.push_back({sizes.back()});
  }
  if (!IsFloat(x.type())) formulas_[x.value()] = formulas;
  return sizes;
}

Expr TensorOfSizes(Builder& builder, const Dims& sizes, DType type) {
  std::vector<int64_t> fixed;
  for (const SymInt& size : sizes) {
    if (size.is_constant()) fixed.push_back(size.constant());
  }
  const auto count = static_cast<int64_t>(sizes.size());
  if (fixed.size() == sizes.size())
    return Cast(builder.Constant(DType::kInt64, {count}, DataOf(fixed)), type);
  List<Expr> parts;
  for (const SymInt& size : sizes) parts.push_back(Reshape(builder.Integer(size), {1}));
  return Cast(Concat(parts, 0), type);
}

int64_t FixedValue(const SymInt& size) {
  if (!size.is_constant()) Unsupported(Text("it needs a fixed number where it has ", size));
  return size.constant();
}

int WrapAxis(int64_t axis, int rank) {
  rank = std::max(rank, 1);
  if (axis < -rank || axis >= rank) Unsupported(Text("dimension ", axis, " is out of range"));
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace tallow::compiler
