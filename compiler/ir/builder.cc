#include "compiler/ir/builder.h"

#include <cstring>

#include "compiler/ir/example_call.h"
#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

// Converts at once, so that lowerings and rules see a constant.
template <typename T>
Expr ScalarConstant(Builder& builder, T number, DType own_type, DType type) {
  uint8_t* contents = nullptr;
  const Data data = Data::Allocate(sizeof(number), &contents);
  std::memcpy(contents, &number, sizeof(number));
  Module scratch;
  Value* own = scratch.NewValue(own_type, {});
  own->constant = data;
  Node cast;
  cast.op = &ops::kCast;
  cast.inputs = {own};
  cast.outputs = {scratch.NewValue(type, {})};
  std::vector<Data> results;
  ThrowIfFails([&](Diagnostic& diagnostic) {
    return ExampleCall(cast, diagnostic).Evaluate(ops::kCast, &results);
  });
  return builder.Constant(type, {}, results[0]);
}

}  // namespace

Node* Builder::Add(Node node) {
  node.debug_handle = debug_handle_;
  CheckNode(node);
  if (node.op == &ops::kReshape) {
    // A reshape becomes a view, whose shape function never runs.
    const SymInt before = Count(node.inputs[0]->shape);
    const SymInt after = Count(node.output()->shape);
    Guard(IsEqual(before, after), Text(before, " == ", after));
  }
  for (Value* input : node.inputs) ++input->uses;
  nodes_.push_back(module_.NewNode(std::move(node)));
  return nodes_.back();
}

List<Expr> Builder::EmitAll(const Operator& op, const List<Expr>& inputs,
                            const std::vector<TensorType>& results, Attributes attributes) {
  Node node;
  node.op = &op;
  node.ints = std::move(attributes.ints);
  node.floats = std::move(attributes.floats);
  for (const Expr& input : inputs) {
    if (input) node.inputs.push_back(input.value());  // optional inputs come last
  }
  List<Expr> outputs;
  for (const TensorType& result : results) {
    node.outputs.push_back(module_.NewValue(result.type, result.shape));
    outputs.emplace_back(*this, node.outputs.back());
  }
  Add(std::move(node));
  return outputs;
}

Expr Builder::Emit(const Operator& op, const List<Expr>& inputs, DType type, Dims shape,
                   Attributes attributes) {
  return EmitAll(op, inputs, {{type, std::move(shape)}}, std::move(attributes))[0];
}

void RestateSizes(Expr x, int axis, const Dims& sizes) {
  const Node& node = *x.value()->producer;
  for (Value* output : node.outputs) {
    for (size_t i = 0; i < sizes.size(); ++i) output->shape[axis + i] = sizes[i];
  }
  CheckNode(node);
}

Expr Builder::Constant(DType type, Dims shape, Data data) {
  Value* value = module_.NewValue(type, std::move(shape));
  Ensure(value->bytes() == static_cast<int64_t>(data.bytes.size()), "a constant fills its shape");
  value->constant = std::move(data);
  return {*this, value};
}

Expr Builder::Real(double value, DType type) {
  return ScalarConstant(*this, value, DType::kFloat64, type);
}

Expr Builder::Integer(const SymInt& value, DType type) {
  if (value.is_constant()) return ScalarConstant(*this, value.constant(), DType::kInt64, type);
  return Cast(Emit(ops::kSizeValue, {}, DType::kInt64, {}, ops::SizeValueAttrs<SymInt>{value}),
              type);
}

Expr Builder::Iota(const SymInt& count) { return Emit(ops::kIota, {}, DType::kInt64, {count}); }

SymInt Builder::Bind(Expr scalar, Interval bounds) {
  // Large enough that a delegate's trial build meets no degenerate shape.
  constexpr int64_t kGuess = 8;
  Node node;
  node.kind = NodeKind::kBind;
  const Origin& origin = module_.origins[debug_handle_];
  node.note = Text("the result of ", origin.operator_name, " at ", origin.source);
  node.inputs = {Reshape(scalar, {}).value()};
  node.ints = {SymInt::Of({Text("u", module_.data_symbol_count++), bounds,
                           std::clamp(kGuess, bounds.min, bounds.max), true})};
  return Add(std::move(node))->ints[0];
}

void Builder::Guard(const SymInt& condition, const std::string& wording) {
  if (condition.is_constant() && condition != 0) return;
  Node node;
  node.kind = NodeKind::kGuard;
  node.ints = {condition};
  node.note = wording;
  Add(std::move(node));
}

}  // namespace tallow::compiler
