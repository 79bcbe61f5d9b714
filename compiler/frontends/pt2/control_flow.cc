// PyTorch's higher-order operators, whose arguments go by position.
#include "compiler/ir/builders/control_flow.h"

#include "compiler/frontends/pt2/node_importer.h"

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

std::vector<TensorType> NodeImporter::ResultTypes(const ExportedNode& node) {
  const AtenCall call(node, scope_, "");
  std::vector<TensorType> types;
  for (size_t i = 0; i < call.results().size(); ++i) {
    if (call.results()[i]->kind != Argument::kTensor) {
      Unsupported("it gives a Python number; give a tensor instead");
    }
    if (!call.has_shape(i)) Unsupported("the shape of its result depends on data");
    types.push_back({call.type(i), call.shape(i)});
  }
  return types;
}

Graph NodeImporter::ImportBlock(const Argument& block, const List<const Argument*>& operands,
                                const std::vector<TensorType>& results) {
  const ExportedGraph& exported = GraphOf(block);
  Graph graph;
  Builder builder(builder_.module(), graph.nodes);
  Scope inner(exported, scope_.symbols, builder);
  inner.is_under_autocast = scope_.is_under_autocast;
  std::vector<std::shared_ptr<TensorRef>> parameters;
  for (size_t i = 0; i < operands.size(); ++i) {
    PassNumber(scope_, *operands[i], inner, exported.inputs.at(i));
    if (operands[i]->kind != Argument::kTensor) continue;
    const Expr outer = scope_.Ref(*operands[i])->Read(builder_);
    graph.inputs.push_back(builder.module().NewValue(outer.type(), outer.shape()));
    parameters.push_back(
        std::make_shared<TensorRef>(graph.inputs.back(), scope_.Meta(*operands[i])));
    inner.tensors[exported.inputs.at(i).text] = parameters.back();
  }
  NodeImporter(inner, refusals_, true).Run();
  for (size_t i = 0; i < results.size(); ++i) {
    const Expr result = inner.Operand(exported.outputs.at(i), results[i].type);
    graph.outputs.push_back(Reshape(result, results[i].shape).value());
  }
  for (const auto& parameter : parameters) {
    if (parameter->storage().was_written()) Unsupported("its body writes to a tensor from outside");
  }
  for (const Node* inner_node : graph.nodes) {
    if (inner_node->kind == NodeKind::kBind)
      Unsupported("its body has a size or an item() that depends on data");
  }
  return graph;
}

List<Expr> NodeImporter::TensorsOf(const List<const Argument*>& operands) {
  List<Expr> tensors;
  for (const Argument* operand : operands) {
    if (operand->kind == Argument::kTensor) tensors.push_back(scope_.Ref(*operand)->Read(builder_));
  }
  return tensors;
}

void NodeImporter::DefineResults(const ExportedNode& node, const List<Expr>& results) {
  const AtenCall call(node, scope_, "");
  for (size_t i = 0; i < results.size(); ++i) scope_.Define(*call.results()[i], results[i].value());
}

void NodeImporter::ImportIf(const ExportedNode& node) {
  const List<const Argument*> operands = node.SpreadInputs(3);
  const std::vector<TensorType> results = ResultTypes(node);
  const Expr condition = scope_.Operand(node.inputs.at(0).second, DType::kBool);
  Graph then = ImportBlock(node.inputs.at(1).second, operands, results);
  Graph otherwise = ImportBlock(node.inputs.at(2).second, operands, results);
  DefineResults(node, If(condition, TensorsOf(operands), std::move(then), std::move(otherwise)));
}

void NodeImporter::ImportWhile(const ExportedNode& node) {
  const List<const Argument*> operands = node.SpreadInputs(2);
  const std::vector<TensorType> results = ResultTypes(node);
  Graph condition = ImportBlock(node.inputs.at(0).second, operands, {{DType::kBool, {}}});
  Graph body = ImportBlock(node.inputs.at(1).second, operands, results);
  DefineResults(node, While(builder_, TensorsOf(operands), std::move(condition), std::move(body)));
}

}  // namespace tallow::compiler
