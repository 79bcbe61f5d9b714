// Operators that call subgraphs, and variables.
#include "compiler/frontends/tflite/lowering.h"

namespace tallow::compiler::tflite {
namespace {

// Handles are known when compiling, so only the other slots are a block's operands.
List<Expr> TensorsOf(const List<Slot>& slots, Builder& builder) {
  List<Expr> tensors;
  for (const Slot& slot : slots) {
    if (slot.value != nullptr) tensors.push_back(builder(slot.value));
  }
  return tensors;
}

List<Slot> WithTensors(List<Slot> slots, const List<Expr>& tensors) {
  size_t next = 0;
  for (Slot& slot : slots) slot.value = slot.value != nullptr ? tensors[next++].value() : nullptr;
  return slots;
}

List<Slot> SlotsOf(Call& call, size_t first) {
  List<Slot> slots;
  for (size_t i = first; i < call.input_count(); ++i) slots.push_back(call.slot(i));
  return slots;
}

Results Finish(Call& call, const List<Slot>& results) {
  for (size_t i = 0; i < call.output_count(); ++i) call.Define(i, results[i]);
  return {};
}

Results LowerIf(Call& call) {
  const auto& subgraphs = call.options<file::TwoInts>();
  const List<Slot> operands = SlotsOf(call, 1);
  List<Slot> form;
  const auto body = [&](int subgraph) -> Region::Body {
    return [&, subgraph](Region& region, const List<Expr>& inputs) {
      form = call.importer().Run(subgraph, region, call.scope(), WithTensors(operands, inputs));
      if (TensorsOf(form, region.builder()).size() != form.size())
        Unsupported("it chooses between variables");
      return TensorsOf(form, region.builder());
    };
  };
  const List<Expr> results = call.region().If(call.stored(0), TensorsOf(operands, call.builder()),
                                              body(subgraphs.first()), body(subgraphs.second()));
  return Finish(call, WithTensors(form, results));
}

Results LowerWhile(Call& call) {
  const auto& subgraphs = call.options<file::TwoInts>();
  const List<Slot> slots = SlotsOf(call, 0);
  const file::Subgraph& body = call.importer().subgraph(subgraphs.second());
  // Converters pass weights around the loop too. Those that the body gives back as they are come
  // last, so that they stay constants.
  List<size_t> order;
  for (size_t i = 0; i < slots.size(); ++i) {
    if (slots[i].value != nullptr) order.push_back(i);
  }
  const auto varies = [&](size_t i) { return At(body.inputs(), i) != At(body.outputs(), i); };
  const size_t count = std::stable_partition(order.begin(), order.end(), varies) - order.begin();
  const auto placed = [&](const List<Expr>& tensors) {
    List<Slot> all = slots;
    for (size_t i = 0; i < tensors.size(); ++i) all[order[i]].value = tensors[i].value();
    return all;
  };
  List<Expr> operands;
  for (const size_t i : order) operands.push_back(call.builder()(slots[i].value));
  const auto run = [&](int subgraph, Region& region, const List<Expr>& inputs) {
    return call.importer().Run(subgraph, region, call.scope(), placed(inputs));
  };
  return Finish(call, placed(call.region().While(
                          operands, count,
                          [&](Region& region, const List<Expr>& inputs) {
                            return TensorsOf(run(subgraphs.first(), region, inputs),
                                             region.builder());
                          },
                          [&](Region& region, const List<Expr>& inputs) {
                            const List<Slot> outputs = run(subgraphs.second(), region, inputs);
                            List<Expr> next;
                            for (size_t i = 0; i < count; ++i)
                              next.push_back(region.builder()(outputs[order[i]].value));
                            return next;
                          })));
}

Results LowerComposite(Call& call) {
  return Finish(call, call.importer().Run(call.options<file::Composite>().subgraph(), call.region(),
                                          call.scope(), SlotsOf(call, 0)));
}

Expr& Variable(Call& call) {
  const auto found = call.region().state().find(call.slot(0).variable);
  if (found == call.region().state().end()) Unsupported("nothing tells the shape of its variable");
  return found->second;
}

Results LowerAssign(Call& call) {
  const Expr x = Cast(call.stored(1), TypeOf(call.tensor(1).type()));
  if (call.scope().initializes) {
    if (&call.region() != &call.importer().method().region())
      Unsupported("it initializes a variable in a branch");
    call.importer().method().AddState(call.slot(0).variable, x);
    return {};
  }
  Expr& variable = Variable(call);
  if (x.type() != variable.type() || x.rank() != variable.rank() ||
      (Count(x.shape()).is_constant() && x.shape() != variable.shape()))
    Unsupported("it changes the type or the shape of its variable");
  variable = Reshape(x, variable.shape());
  return {};
}

}  // namespace

Lowerings ControlFlowLowerings() {
  using C = Call&;
  return {
      {"IF", LowerIf},
      {"WHILE", LowerWhile},
      {"STABLEHLO_COMPOSITE", LowerComposite},
      // Its subgraph has given the variables their first contents.
      {"CALL_ONCE", [](Call& /*call*/) { return Results(); }},
      {"VAR_HANDLE", [](C c) { return Finish(c, {{nullptr, c.importer().VariableOf(c.op())}}); }},
      {"READ_VARIABLE", [](C c) { return Finish(c, {{Variable(c).value()}}); }},
      {"ASSIGN_VARIABLE", LowerAssign},
  };
}

}  // namespace tallow::compiler::tflite
