#include "compiler/ir/builders/control_flow.h"

namespace tallow::compiler {

namespace {

List<Expr> AddControlNode(Builder& builder, NodeKind kind, const List<Expr>& inputs,
                          std::vector<Graph> blocks) {
  Node node;
  node.kind = kind;
  for (const Expr& input : inputs) node.inputs.push_back(input.value());
  List<Expr> results;
  for (const Value* output : blocks.back().outputs) {
    node.outputs.push_back(builder.module().NewValue(output->type, output->shape));
    results.push_back(builder(node.outputs.back()));
  }
  node.blocks = std::move(blocks);
  builder.Add(std::move(node));
  return results;
}

}  // namespace

List<Expr> If(Expr condition, const List<Expr>& operands, Graph then, Graph otherwise) {
  List<Expr> inputs = {Reshape(Cast(condition, DType::kBool), {})};
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  return AddControlNode(condition.builder(), NodeKind::kIf, inputs,
                        {std::move(then), std::move(otherwise)});
}

List<Expr> While(Builder& builder, const List<Expr>& operands, Graph condition, Graph body) {
  return AddControlNode(builder, NodeKind::kWhile, operands,
                        {std::move(condition), std::move(body)});
}

}  // namespace tallow::compiler
