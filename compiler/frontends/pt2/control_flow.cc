// PyTorch's higher-order operators, whose arguments go by position.
#include "compiler/frontends/pt2/node_importer.h"
#include "compiler/frontends/pt2/origins.h"

namespace tallow::compiler {
namespace {

const ExportedGraph& GraphOf(const Argument& argument) {
  if (argument.graph == nullptr) Unsupported("it has something else where a graph should be");
  return *argument.graph;
}

void PassNumber(const Scope& from, const Argument& given, Scope& to, const Argument& taken) {
  if (const auto own = from.numbers.find(given.text); own != from.numbers.end())
    to.numbers[taken.text] = own->second;
}

bool Draws(const ExportedNode& node) {
  for (const auto& [name, argument] : node.inputs) {
    if (argument.graph != nullptr &&
        std::any_of(argument.graph->nodes.begin(), argument.graph->nodes.end(), Draws))
      return true;
  }
  return DrawsRandomNumbers(OriginOf(node).operator_name);
}

// A Python number is passed as a scalar.
Expr ValueOf(const Scope& scope, const Argument& argument) {
  if (argument.kind == Argument::kTensor) return scope.Ref(argument)->Read(scope.builder);
  return scope.Operand(
      argument, scope.NumberKind(argument) == Argument::kFloat ? DType::kFloat64 : DType::kInt64);
}

void DefineAs(Scope& scope, const Argument& name, Expr value) {
  if (name.kind == Argument::kTensor) return scope.Define(name, value.value());
  if (name.kind == Argument::kSymbolic) BindNumber(scope, name, value);
}

// The operands of a node with blocks. The first few arguments are the `variables` of a loop.
//
// A block's inputs are the counter of random numbers, if any block draws some, then the variables,
// and then the other tensors. Other numbers are formulas, which hold in the blocks too.
class Operands {
 public:
  Operands(const ExportedNode& node, size_t first, size_t variables, Scope& scope,
           Refusals& refusals)
      : arguments_(node.SpreadInputs(first)),
        variables_(variables),
        draws_(Draws(node)),
        scope_(scope),
        refusals_(refusals) {
    if (draws_) values.push_back(scope.random_counter->Read(scope.builder));
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (IsPassed(i)) values.push_back(ValueOf(scope, *arguments_[i]));
    }
  }

  // The position of the first variable or result.
  size_t first() const { return draws_ ? 1 : 0; }

  // Imports a block. Gives the counter, if there is one, and its outputs.
  List<Expr> Call(const Argument& block, Builder& builder, const List<Expr>& inputs) const {
    const ExportedGraph& graph = GraphOf(block);
    const Symbols::Meanings outside = scope_.symbols.meanings();
    Scope inner(graph, scope_.symbols, builder);
    inner.is_under_autocast = scope_.is_under_autocast;
    const TensorMeta counter_meta;
    if (draws_) inner.random_counter = std::make_shared<TensorRef>(inputs[0].value(), counter_meta);
    std::vector<std::shared_ptr<TensorRef>> parameters;
    for (size_t i = 0, next = first(); i < arguments_.size(); ++i) {
      const Argument& name = graph.inputs.at(i);
      if (IsPassed(i)) {
        DefineAs(inner, name, inputs[next++]);
      } else {
        PassNumber(scope_, *arguments_[i], inner, name);
      }
      if (name.kind == Argument::kTensor) parameters.push_back(inner.Ref(name));
    }
    NodeImporter(inner, refusals_, true).Run();
    for (const auto& parameter : parameters) {
      if (parameter->storage().was_written())
        Unsupported("its body writes to a tensor from outside");
    }
    List<Expr> outputs;
    if (draws_) outputs.push_back(inner.random_counter->Read(builder));
    for (const Argument& output : graph.outputs) {
      if (output.kind != Argument::kNone) outputs.push_back(ValueOf(inner, output));
    }
    scope_.symbols.Restore(outside);
    return outputs;
  }

  void Finish(const AtenCall& call, const List<Expr>& results) const {
    if (draws_) scope_.random_counter->Write(results[0]);
    size_t next = first();
    for (const Argument* result : call.results()) {
      if (result->kind != Argument::kNone) DefineAs(scope_, *result, results[next++]);
    }
  }

  List<Expr> values;

 private:
  bool IsPassed(size_t index) const {
    return index < variables_ || arguments_[index]->kind == Argument::kTensor;
  }

  List<const Argument*> arguments_;
  size_t variables_;
  bool draws_;
  Scope& scope_;
  Refusals& refusals_;
};

// A loop's variables keep their types and shapes.
List<Expr> LikeVariables(List<Expr> next, const List<Expr>& variables) {
  for (size_t i = 0; i < next.size(); ++i)
    next[i] = Reshape(Cast(next[i], variables[i].type()), variables[i].shape());
  return next;
}

}  // namespace

bool NodeImporter::ImportControlFlow(const ExportedNode& node, const std::string& target) {
  if (target == "higher_order.wrap_with_set_grad_enabled") {
    Inline(node, 1, scope_.is_under_autocast);
  } else if (target == "higher_order.wrap_with_autocast") {
    // Its casts are implicit, but lowerings round their operands to the recorded type of the
    // result.
    Inline(node, 4, node.inputs.at(2).second.integer != 0);
  } else if (target == "higher_order.cond") {
    ImportIf(node);
  } else if (target == "higher_order.while_loop") {
    ImportWhile(node);
  } else if (target == "higher_order.scan" || target == "higher_order.map_impl") {
    ImportScan(node, target == "higher_order.scan");
  } else if (target == "higher_order.with_effects" &&
             node.inputs.at(1).second.text == "torch.ops.aten._linalg_check_errors.default") {
    AssertAll(scope_.Operand(node.inputs.at(2).second, DType::kInt32) == 0);
  } else {
    return false;
  }
  return true;
}

void NodeImporter::Inline(const ExportedNode& node, size_t graph_position, bool is_under_autocast) {
  const ExportedGraph& graph = GraphOf(node.inputs.at(graph_position).second);
  const List<const Argument*> operands = node.SpreadInputs(graph_position + 1);
  Scope inner(graph, scope_.symbols, builder_);
  inner.random_counter = scope_.random_counter;
  inner.is_under_autocast = is_under_autocast;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    PassNumber(scope_, *operands.at(i), inner, graph.inputs[i]);
    if (graph.inputs[i].kind != Argument::kTensor) continue;
    inner.tensors[graph.inputs[i].text] = scope_.Ref(*operands.at(i));
  }
  NodeImporter(inner, refusals_, is_conditional_).Run();
  const AtenCall call(node, scope_, "");
  for (size_t i = 0; i < call.results().size(); ++i) {
    if (call.results()[i]->kind == Argument::kSymbolic)
      PassNumber(inner, graph.outputs.at(i), scope_, *call.results()[i]);
    if (call.results()[i]->kind != Argument::kTensor) continue;
    scope_.tensors[call.results()[i]->text] = inner.Ref(graph.outputs.at(i));
  }
}

void NodeImporter::ImportIf(const ExportedNode& node) {
  const AtenCall call(node, scope_, "");
  const Operands operands(node, 3, 0, scope_, refusals_);
  const Expr condition = scope_.Operand(node.inputs.at(0).second, DType::kBool);
  const auto branch = [&](const Block& finish) {
    const auto block = [&](size_t position) -> Block {
      return [&, position](Builder& b, const List<Expr>& inputs) {
        return finish(b, operands.Call(node.inputs.at(position).second, b, inputs));
      };
    };
    return If(condition, operands.values, block(1), block(2));
  };
  List<const Argument*> results;
  std::copy_if(call.results().begin(), call.results().end(), std::back_inserter(results),
               [](const Argument* result) { return result->kind != Argument::kNone; });

  // Results are placed before a branch runs. Where it decides their sizes, it is run for those
  // first.
  std::map<std::string, std::pair<size_t, int>> unknown;
  for (size_t i = 0; i < results.size(); ++i) {
    const List<Formula> sizes =
        results[i]->kind == Argument::kTensor ? scope_.Meta(*results[i]).sizes : List<Formula>();
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (const auto name = scope_.symbols.Undefined(sizes[axis]))
        unknown.emplace(*name, std::pair{operands.first() + i, axis});
    }
  }
  if (!unknown.empty()) {
    const List<Expr> sizes = branch([&](Builder& b, const List<Expr>& outputs) {
      List<Expr> found;
      for (const auto& [name, place] : unknown)
        found.push_back(b.Integer(outputs[place.first].size(place.second)));
      return found;
    });
    size_t next = 0;
    for (const auto& [name, place] : unknown)
      scope_.symbols.Define(name, {builder_.Bind(sizes[next++], {0, kUnbounded})});
  }

  operands.Finish(call, branch([&](Builder& /*b*/, List<Expr> outputs) {
                    for (size_t i = 0; i < results.size(); ++i) {
                      if (results[i]->kind != Argument::kTensor) continue;
                      Expr& x = outputs[operands.first() + i];
                      const Dims shape = scope_.symbols.Shape(scope_.Meta(*results[i]).sizes);
                      // The branch that is not taken must fit them too.
                      for (int axis = 0; !unknown.empty() && axis < x.rank(); ++axis)
                        x = WithLength(x, axis, shape[axis]);
                      x = Reshape(Cast(x, scope_.Meta(*results[i]).type()), shape);
                    }
                    return outputs;
                  }));
}

void NodeImporter::ImportWhile(const ExportedNode& node) {
  const AtenCall call(node, scope_, "");
  const Operands operands(node, 2, call.results().size(), scope_, refusals_);
  const auto condition = [&](Builder& b, List<Expr> inputs) {
    // It cannot move the counter on, so it draws from a far part of the sequence.
    if (operands.first() > 0) inputs[0] = (inputs[0] + 1) * SymInt(0x2545F4914F6CDD1D);
    return List<Expr>{
        Reshape(Cast(operands.Call(node.inputs.at(0).second, b, inputs).back(), DType::kBool), {})};
  };
  const auto body = [&](Builder& b, const List<Expr>& inputs) {
    List<Expr> next = LikeVariables(operands.Call(node.inputs.at(1).second, b, inputs), inputs);
    if (operands.first() > 0) next[0] = next[0] + 1;
    return next;
  };
  List<Expr> results = While(builder_, operands.values, condition, body);
  if (operands.first() > 0) results[0] = results[0] + 1;
  operands.Finish(call, results);
}

// The arguments are the body, what it carries, the tensors whose rows it takes, and others.
void NodeImporter::ImportScan(const ExportedNode& node, bool carries) {
  const AtenCall call(node, scope_, "");
  const size_t carried = carries ? node.inputs.at(1).second.items.size() : 0;
  const size_t scanned = node.inputs.at(carries ? 2 : 1).second.items.size();
  const Operands operands(node, 1, carried, scope_, refusals_);
  const size_t variables = operands.first() + carried;
  const SymInt steps = operands.values[variables].size(0);
  // The stacked results are variables too, after those.
  List<Expr> values = operands.values;
  size_t stacks = 0;
  for (size_t i = carried; i < call.results().size(); ++i) {
    if (call.results()[i]->kind == Argument::kNone) continue;
    if (!call.has_shape(i)) Unsupported("the shape of its result depends on data");
    values.insert(values.position(variables + stacks++),
                  Full(builder_, call.shape(i), 0, call.type(i)));
  }
  operands.Finish(call, For(builder_, steps, values, [&](Builder& b, const List<Expr>& all) {
                    const Expr step = all.back();
                    List<Expr> inputs = all;
                    inputs.erase(inputs.position(variables), inputs.position(variables + stacks));
                    for (size_t i = variables; i < variables + scanned; ++i)
                      inputs[i] = Index(inputs[i], {step}, 0);
                    List<Expr> next = operands.Call(node.inputs.at(0).second, b, inputs);
                    for (size_t i = variables; i < variables + stacks; ++i)
                      next[i] = IndexPut(all[i], {step}, next[i], 0);
                    return LikeVariables(next, all);
                  }));
}

}  // namespace tallow::compiler
