// Sequences and optionals, which exist only while the model is compiled.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/limits.h"

namespace tallow::compiler::onnx {
namespace {

Sequence SequenceAt(Call& call, size_t index, bool may_be_tail = false) {
  const std::shared_ptr<const Sequence> sequence = call.item(index).sequence;
  if (sequence == nullptr) Unsupported("it has something else where a sequence should be");
  if (sequence->is_tail && !may_be_tail)
    Unsupported("it reads a sequence that grows in a loop with no fixed number of steps");
  return *sequence;
}

// The same, with an item for each element.
Sequence Listed(Call& call, size_t index, bool may_be_tail = false) {
  Sequence sequence = SequenceAt(call, index, may_be_tail);
  if (sequence.stack == nullptr) return sequence;
  const Expr stack = call.builder()(std::exchange(sequence.stack, nullptr));
  kOperands.Check(FixedValue(stack.size(0)));
  for (int64_t i = 0; i < stack.size(0).constant(); ++i)
    sequence.items.push_back(Select(stack, 0, i));
  return sequence;
}

size_t Position(Call& call, size_t index, const Sequence& sequence) {
  return FixedValue(Wrapped(call.size(index), static_cast<int64_t>(sequence.items.size())));
}

Expr Stacked(Call& call, const Sequence& sequence) {
  return sequence.stack != nullptr ? call.builder()(sequence.stack)
                                   : Stack(TensorsOf(sequence.items, call.builder()), 0);
}

Item Element(Call& call, size_t index) {
  if (call.item(index).tensor == nullptr) Unsupported("an element of a sequence is not a tensor");
  return call.item(index);
}

Results LowerConstruct(Call& call) {
  call.ignore({"dtype"});
  Sequence sequence;
  for (size_t i = 0; i < call.input_count(); ++i) sequence.items.push_back(Element(call, i));
  return Item(sequence);
}

Results LowerInsert(Call& call) {
  Sequence sequence = Listed(call, 0, !call.has(2));
  kOperands.Check(sequence.items.size());
  sequence.items.insert(
      sequence.items.position(call.has(2) ? Position(call, 2, sequence) : sequence.items.size()),
      Element(call, 1));
  return Item(sequence);
}

Results LowerErase(Call& call) {
  Sequence sequence = Listed(call, 0);
  sequence.items.erase_at(call.has(1) ? Position(call, 1, sequence) : sequence.items.size() - 1);
  return Item(sequence);
}

Results LowerAt(Call& call) {
  const Sequence sequence = SequenceAt(call, 0);
  if (sequence.stack == nullptr && call.known().Reals(call.input(1)))
    return sequence.items[Position(call, 1, sequence)];
  return Take(Stacked(call, sequence), Reshape(call.input(1), {}), 0);
}

Results LowerLength(Call& call) {
  const Sequence sequence = SequenceAt(call, 0);
  return call.builder().Integer(sequence.stack != nullptr
                                    ? sequence.stack->shape[0]
                                    : static_cast<int64_t>(sequence.items.size()));
}

Results LowerSplit(Call& call) {
  const Expr x = call.input();
  const int axis = call.axis(x.rank());
  const bool keeps_axis = call.flag("keepdims", true) || call.has(1);
  Dims lengths = call.has(1) ? call.sizes(1, {0, kUnbounded}) : Dims{1};
  if (!call.has(1) || call.input(1).rank() == 0) {
    const SymInt each = lengths[0];
    const SymInt count = (x.size(axis) + each - 1) / each;
    if (each == 1 || !count.is_constant()) {
      Dims shape = WithSize(x.shape(), axis, each);
      shape.insert(shape.position(axis), count);
      const Expr stack = MoveAxis(Reshape(x, shape), axis, 0);
      return Item(Sequence{{}, (keeps_axis ? stack : Squeeze(stack, axis + 1)).value()});
    }
    kOperands.Check(count.constant());
    lengths.assign(count.constant(), each);
    if (!lengths.empty()) lengths.back() = x.size(axis) - each * (count - 1);
  }
  return Item(Sequence{Results(Split(x, axis, lengths))});
}

Results LowerConcat(Call& call) {
  const Sequence sequence = SequenceAt(call, 0);
  const bool stacks = call.flag("new_axis");
  if (sequence.stack == nullptr) {
    const List<Expr> parts = TensorsOf(sequence.items, call.builder());
    return stacks ? Stack(parts, call.axis(parts[0].rank() + 1))
                  : Concat(parts, call.axis(parts[0].rank()));
  }
  const Expr stack = Stacked(call, sequence);
  const int axis = call.axis(stack.rank() - (stacks ? 0 : 1));
  const Expr moved = MoveAxis(stack, 0, axis);
  if (stacks) return moved;
  Dims shape = WithSize(moved.shape(), axis + 1, Count(moved.shape(), axis, axis + 2));
  shape.erase_at(axis);
  return Reshape(moved, shape);
}

Results LowerMap(Call& call) {
  const GraphProto& body = call.graph("body");
  List<Item> operands;
  for (size_t i = 0; i < call.input_count(); ++i)
    operands.push_back(i == 0 || call.item(i).sequence != nullptr ? Listed(call, i) : call.item(i));
  List<Sequence> results(body.outputs.size());
  for (size_t step = 0; step < operands[0].sequence->items.size(); ++step) {
    List<Item> inputs = operands;
    for (Item& input : inputs) {
      if (input.sequence != nullptr) input = Item(input.sequence->items[step]);
    }
    Scope inner = call.scope().Inner(call.region());
    const List<Item> outputs = call.importer().Run(body, inner, inputs);
    for (size_t i = 0; i < outputs.size(); ++i)
      results[i].items.push_back(call.builder()(outputs[i].tensor));
  }
  return List<Item>(results.begin(), results.end());
}

// Calls the function on each of the items' tensors, which it may replace.
void ForEachTensor(List<Item>& items, const std::function<void(Value*&)>& visit) {
  for (Item& item : items) {
    if (item.tensor != nullptr) visit(item.tensor);
    if (item.sequence == nullptr) continue;
    Sequence copy = *item.sequence;
    if (copy.stack != nullptr) visit(copy.stack);
    ForEachTensor(copy.items, visit);
    item = copy;
  }
}

}  // namespace

List<Expr> TensorsOf(const List<Item>& items, Builder& builder) {
  List<Item> copy = items;
  List<Expr> tensors;
  ForEachTensor(copy, [&](Value*& tensor) { tensors.push_back(builder(tensor)); });
  return tensors;
}

List<Item> WithTensors(List<Item> items, const List<Expr>& tensors, size_t first) {
  ForEachTensor(items, [&](Value*& tensor) { tensor = tensors[first++].value(); });
  return items;
}

Lowerings SequenceLowerings() {
  using C = Call&;
  return {
      {"SequenceEmpty SequenceConstruct", LowerConstruct},
      {"SequenceInsert", LowerInsert},
      {"SequenceErase", LowerErase},
      {"SequenceAt", LowerAt},
      {"SequenceLength", LowerLength},
      {"SplitToSequence", LowerSplit},
      {"ConcatFromSequence", LowerConcat},
      {"SequenceMap", LowerMap},
      {"Optional OptionalGetElement",
       [](C c) -> Results {
         c.ignore({"type"});
         return c.item(0);
       }},
      {"OptionalHasElement",
       [](C c) -> Results { return c.builder().Integer(c.has(0) ? 1 : 0, DType::kBool); }},
  };
}

}  // namespace tallow::compiler::onnx
