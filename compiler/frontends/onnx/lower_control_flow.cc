// If, Loop and Scan.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/limits.h"

namespace tallow::compiler::onnx {
namespace {

// What some subgraphs read of the graphs around them.
class Captures {
 public:
  Captures(Call& call, std::initializer_list<const GraphProto*> graphs) : call_(call) {
    for (const GraphProto* graph : graphs) Collect(*graph);
    for (const Name name : names_) items_.push_back(*call.scope().Find(name));
  }

  // The given operands, and then the captured ones.
  List<Expr> After(List<Expr> operands) const {
    for (const Expr& x : TensorsOf(items_, call_.builder())) operands.push_back(x);
    return operands;
  }

  // In a block, whose inputs from `first` on are the captured ones.
  List<Item> Run(const GraphProto& graph, Region& region, const List<Expr>& block_inputs,
                 size_t first, const List<Item>& inputs) const {
    Scope inner = call_.scope().Inner(region);
    auto name = names_.begin();
    for (const Item& item : WithTensors(items_, block_inputs, first)) inner.items[*name++] = item;
    return call_.importer().Run(graph, inner, inputs);
  }

 private:
  void Collect(const GraphProto& graph) {
    kRecords.Check(visited_ += graph.nodes.size() + 1);
    const auto note = [&](Name name) {
      if (!name.empty() && call_.scope().Find(name) != nullptr) names_.insert(name);
    };
    for (const ValueInfoProto& output : graph.outputs) note(output.name);
    for (const NodeProto& node : graph.nodes) {
      std::for_each(node.inputs.begin(), node.inputs.end(), note);
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph != nullptr) Collect(*attribute.graph);
      }
    }
  }

  Call& call_;
  std::set<Name> names_;
  List<Item> items_;
  uint64_t visited_ = 0;
};

bool AreAlike(const Item& a, const Item& b) {
  if (a.sequence == nullptr || b.sequence == nullptr)
    return a.sequence == b.sequence && static_cast<bool>(a) == static_cast<bool>(b);
  return a.sequence->items.size() == b.sequence->items.size() &&
         (a.sequence->stack == nullptr) == (b.sequence->stack == nullptr) &&
         a.sequence->is_tail == b.sequence->is_tail;
}

Results LowerIf(Call& call) {
  const GraphProto& then = call.graph("then_branch");
  const GraphProto& otherwise = call.graph("else_branch");
  const Captures captures(call, {&then, &otherwise});
  std::optional<List<Item>> form;
  const auto body = [&](const GraphProto& graph) -> Region::Body {
    return [&](Region& region, const List<Expr>& inputs) {
      const List<Item> outputs = captures.Run(graph, region, inputs, 0, {});
      if (form && !std::equal(form->begin(), form->end(), outputs.begin(), outputs.end(), AreAlike))
        Unsupported("its branches give sequences of different lengths");
      form = outputs;
      return TensorsOf(outputs, region.builder());
    };
  };
  const List<Expr> results =
      call.region().If(call.input(), captures.After({}), body(then), body(otherwise));
  return WithTensors(form.value_or(List<Item>()), results);
}

// For the results of all steps.
Expr NewStack(Builder& builder, const SymInt& steps, const TensorType& each) {
  Dims shape = each.shape;
  shape.insert(shape.begin(), steps);
  return Full(builder, shape, 0, each.type);
}

Expr WithRow(Expr stack, Expr step, Expr row) {
  return IndexPut(stack, {step}, Reshape(row, {stack.shape().position(1), stack.shape().end()}), 0);
}

// Where its shape depends on data, the file may say what that is.
TensorType TypeOfStep(const Region& region, const Item& result, const ValueInfoProto& declared) {
  if (result.tensor == nullptr) Unsupported("its body gives a sequence where a tensor should be");
  Dims shape = result.tensor->shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!region.IsLocal(shape[axis])) continue;
    if (!declared.shape || declared.shape->size() != shape.size() ||
        (*declared.shape)[axis].size < 0)
      Unsupported("its steps give results whose shapes depend on data");
    shape[axis] = (*declared.shape)[axis].size;
  }
  return {result.tensor->type, shape};
}

// The variables of the loop are the step, the condition, the tensors that the body carries, and
// then a stack for each sequence that it appends to and for each of its further results.
class Loop {
 public:
  explicit Loop(Call& call)
      : call_(call),
        builder_(call.builder()),
        body_(call.graph("body")),
        captures_(call, {&body_}) {
    limit_ = call.has(0) ? Reshape(call.input(), {}) : builder_.Integer(INT64_MAX);
    variables_ = {builder_.Integer(0),
                  call.has(1) ? Reshape(call.input(1), {}) : builder_.Integer(1, DType::kBool)};
    for (size_t i = 2; i < call.input_count(); ++i) {
      carried_.push_back(call.item(i));
      if (carried_.back().sequence == nullptr) variables_.push_back(call.input(i));
    }
  }

  List<Item> Lower() {
    const std::optional<Dims> limit = call_.has(0) ? call_.known().Sizes(limit_) : std::nullopt;
    try {
      Probe();
      return AsLoop();
    } catch (const Failure&) {
      // With each step on its own, shapes may change and sequences may be read.
      if (!limit || !(*limit)[0].is_constant() || (*limit)[0].constant() < 1) throw;
    }
    return Unrolled((*limit)[0].constant());
  }

 private:
  bool IsTrue(Expr x) const { return call_.known().Sizes(x) == Dims{1}; }

  struct Step {
    List<Expr> variables;
    List<std::pair<Item, const ValueInfoProto*>> stacked;
  };

  Step RunStep(Region& region, const List<Expr>& inputs, size_t first_capture) const {
    Builder& builder = region.builder();
    List<Item> own = {inputs[0], builder.Integer(1, DType::kBool)};
    size_t next = 2;
    for (const Item& item : carried_) {
      own.push_back(item.sequence != nullptr ? Item(Sequence{{}, nullptr, true}) : item);
      if (item.sequence == nullptr) own.back().tensor = inputs[next++].value();
    }
    const List<Item> outputs = captures_.Run(body_, region, inputs, first_capture, own);
    Step step = {{inputs[0] + 1, Reshape(builder(outputs[0].tensor), {})}, {}};
    for (size_t i = 1; i < std::max(outputs.size(), carried_.size() + 1); ++i) {
      const Sequence* sequence = outputs[i].sequence.get();
      if (i > carried_.size()) {
        step.stacked.emplace_back(outputs[i], &body_.outputs[i]);
      } else if (carried_[i - 1].sequence == nullptr) {
        step.variables.push_back(builder(outputs[i].tensor));
      } else if (sequence != nullptr && sequence->is_tail && sequence->items.size() == 1) {
        step.stacked.emplace_back(sequence->items[0], &body_.outputs[i]);
      } else {
        Unsupported("it does more to a sequence than append one tensor in each step");
      }
    }
    return step;
  }

  void Probe() {
    const size_t count = variables_.size();
    call_.region().Probe(
        captures_.After(variables_), count, [&](Region& region, const List<Expr>& inputs) {
          const Step step = RunStep(region, inputs, count);
          goes_to_limit_ = call_.has(0) && IsTrue(variables_[1]) && IsTrue(step.variables[1]);
          for (const auto& [result, declared] : step.stacked)
            stacked_.push_back(TypeOfStep(region, result, *declared));
          return List<Expr>();
        });
  }

  List<Expr> Run(const List<Expr>& stacks) const {
    List<Expr> operands = variables_;
    operands.insert(operands.end(), stacks.begin(), stacks.end());
    const size_t count = operands.size();
    operands.push_back(limit_);
    return call_.region().While(
        captures_.After(operands), count,
        [&](Region& /*region*/, const List<Expr>& in) {
          return List<Expr>{(in[0] < in[count]) & in[1]};
        },
        [&](Region& region, const List<Expr>& in) {
          Step step = RunStep(region, in, count + 1);
          for (size_t i = 0; i < stacks.size(); ++i) {
            step.variables.push_back(WithRow(in[variables_.size() + i], in[0],
                                             region.builder()(step.stacked[i].first.tensor)));
          }
          return step.variables;
        });
  }

  // Results are placed before the loop runs, so one that may end early is run to count its steps.
  SymInt Steps() const {
    if (goes_to_limit_) return call_.known().Read(ClampTo(limit_, 0, HUGE_VAL), {0, kUnbounded})[0];
    const std::map<std::string, Expr> before = call_.region().state();
    const Expr count = Run({})[0];
    call_.region().state() = before;
    return builder_.Bind(count, {0, kUnbounded});
  }

  List<Item> AsLoop() const {
    List<Expr> stacks;
    const SymInt steps = stacked_.empty() ? 0 : Steps();
    for (const TensorType& each : stacked_) stacks.push_back(NewStack(builder_, steps, each));
    const List<Expr> results = Run(stacks);
    size_t variable = 2;
    size_t stack = variables_.size();
    List<Item> outputs = carried_;
    for (Item& output : outputs) {
      if (output.sequence == nullptr) {
        output.tensor = results[variable++].value();
        continue;
      }
      if (output.sequence->is_tail) Unsupported("two nested loops append to one sequence");
      List<Expr> parts = TensorsOf({output}, builder_);
      for (Expr& part : parts) part = output.sequence->stack != nullptr ? part : Unsqueeze(part, 0);
      parts.push_back(results[stack++]);
      output = Sequence{{}, Concat(parts, 0).value()};
    }
    while (stack < results.size()) outputs.push_back(results[stack++]);
    return outputs;
  }

  List<Item> Unrolled(int64_t steps) const {
    kOperands.Check(steps);
    List<Item> state = carried_;
    Expr goes_on = variables_[1];
    List<List<Expr>> stacked;
    for (int64_t step = 0; step < steps; ++step) {
      if (!IsTrue(goes_on))
        Unsupported("it may end early, and changes the shape of a variable or reads a sequence");
      state.insert(state.begin(), {builder_.Integer(step), goes_on});
      Scope inner = call_.scope().Inner(call_.region());
      const List<Item> outputs = call_.importer().Run(body_, inner, state);
      goes_on = builder_(outputs[0].tensor);
      state.assign(outputs.position(1), outputs.position(1 + carried_.size()));
      stacked.resize(outputs.size() - 1 - carried_.size());
      for (size_t i = 0; i < stacked.size(); ++i)
        stacked[i].push_back(builder_(outputs[1 + carried_.size() + i].tensor));
    }
    for (const List<Expr>& parts : stacked) state.push_back(Stack(parts, 0));
    return state;
  }

  Call& call_;
  Builder& builder_;
  const GraphProto& body_;
  Captures captures_;
  Expr limit_;
  List<Item> carried_;
  List<Expr> variables_;
  std::vector<TensorType> stacked_;
  bool goes_to_limit_ = false;
};

Results LowerScan(Call& call) {
  if (call.version() < 9) Unsupported("it has the batches of opset 8");
  Builder& builder = call.builder();
  const GraphProto& body = call.graph("body");
  const Captures captures(call, {&body});
  const List<Expr> inputs = call.inputs();
  const size_t states =
      inputs.position(inputs.size() - call.integer("num_scan_inputs")) - inputs.begin();
  const auto setting = [&](const char* name, size_t index) {
    const Dims all = call.integers(name);
    return all.empty() ? 0 : all[index].constant();
  };
  call.ignore({"scan_output_axes", "scan_output_directions"});
  List<Expr> scanned;
  for (size_t i = 0; states + i < inputs.size(); ++i) {
    const Expr x = inputs[states + i];
    scanned.push_back(MoveAxis(x, WrapAxis(setting("scan_input_axes", i), x.rank()), 0));
    if (setting("scan_input_directions", i) != 0) scanned.back() = Flip(scanned.back(), 0);
  }
  const SymInt steps = scanned[0].size(0);

  // The operands are the step, the states, the stacks, what is scanned and what is captured.
  List<Expr> variables(inputs.begin(), inputs.position(states));
  variables.insert(variables.begin(), builder.Integer(0));
  const auto operands = [&] {
    List<Expr> all = variables;
    all.insert(all.end(), scanned.begin(), scanned.end());
    return captures.After(all);
  };
  const auto run = [&](Region& region, const List<Expr>& in) {
    List<Item> own(in.position(1), in.position(1 + states));
    for (size_t i = 0; i < scanned.size(); ++i)
      own.push_back(Index(in[variables.size() + i], {in[0]}, 0));
    for (size_t i = 0; i < own.size(); ++i) own[i].narrow_type = call.item(i).narrow_type;
    return captures.Run(body, region, in, variables.size() + scanned.size(), own);
  };
  std::vector<TensorType> stacked;
  call.region().Probe(operands(), variables.size(), [&](Region& region, const List<Expr>& in) {
    const List<Item> outputs = run(region, in);
    for (size_t i = states; i < outputs.size(); ++i)
      stacked.push_back(TypeOfStep(region, outputs[i], body.outputs[i]));
    return List<Expr>();
  });
  for (const TensorType& each : stacked) variables.push_back(NewStack(builder, steps, each));
  List<Expr> results = call.region().While(
      operands(), variables.size(),
      [&](Region& /*region*/, const List<Expr>& in) { return List<Expr>{in[0] < steps}; },
      [&](Region& region, const List<Expr>& in) {
        List<Expr> next = {in[0] + 1};
        for (const Item& output : run(region, in)) {
          const Expr x = region.builder()(output.tensor);
          next.push_back(next.size() > states ? WithRow(in[next.size()], in[0], x) : x);
        }
        return next;
      });
  results.erase_at(0);
  for (size_t i = 0; i < stacked.size(); ++i) {
    Expr& x = results[states + i];
    if (setting("scan_output_directions", i) != 0) x = Flip(x, 0);
    x = MoveAxis(x, 0, WrapAxis(setting("scan_output_axes", i), x.rank()));
  }
  return results;
}

}  // namespace

Lowerings ControlFlowLowerings() {
  using C = Call&;
  return {
      {"If", LowerIf},
      {"Loop", [](C c) -> Results { return Loop(c).Lower(); }},
      {"Scan", LowerScan},
  };
}

}  // namespace tallow::compiler::onnx
