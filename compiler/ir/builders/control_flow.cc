#include "compiler/ir/builders/control_flow.h"

namespace tallow::compiler {
namespace {

Graph GraphOf(const Block& block, const Builder& outer, const List<Expr>& operands) {
  Graph graph;
  Builder builder(outer.module(), graph.nodes);
  builder.set_debug_handle(outer.debug_handle());
  List<Expr> inputs;
  for (const Expr& operand : operands) {
    graph.inputs.push_back(builder.module().NewValue(operand.type(), operand.shape()));
    inputs.push_back(builder(graph.inputs.back()));
  }
  for (const Expr& output : block(builder, inputs)) graph.outputs.push_back(output.value());
  return graph;
}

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

List<Expr> If(Expr condition, const List<Expr>& operands, const Block& then,
              const Block& otherwise) {
  Builder& builder = condition.builder();
  List<Expr> inputs = {Reshape(Cast(condition, DType::kBool), {})};
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  return AddControlNode(builder, NodeKind::kIf, inputs,
                        {GraphOf(then, builder, operands), GraphOf(otherwise, builder, operands)});
}

List<Expr> While(Builder& builder, const List<Expr>& operands, const Block& condition,
                 const Block& body) {
  return AddControlNode(builder, NodeKind::kWhile, operands,
                        {GraphOf(condition, builder, operands), GraphOf(body, builder, operands)});
}

List<Expr> For(Builder& builder, const SymInt& steps, const List<Expr>& operands,
               const Block& body) {
  List<Expr> all = operands;
  all.insert(all.begin(), builder.Integer(0));
  List<Expr> results = While(
      builder, all,
      [&](Builder& /*b*/, const List<Expr>& inputs) { return List<Expr>{inputs[0] < steps}; },
      [&](Builder& b, List<Expr> inputs) {
        std::rotate(inputs.begin(), inputs.begin() + 1, inputs.end());
        List<Expr> next = body(b, inputs);
        next.insert(next.begin(), inputs.back() + 1);
        return next;
      });
  results.erase_at(0);
  return results;
}

void AssertAll(Expr holds) {
  const Expr all = Pad(Flatten(holds), {0, IsEqual(Count(holds.shape()), 0)}, Like(holds, 1));
  holds.builder().EmitAll(ops::kAssert, {Reduce(ops::kMin, all, {0})}, {});
}

}  // namespace tallow::compiler
