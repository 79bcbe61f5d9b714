#include "compiler/passes/passes.h"
#include "kernels/portable/chain.h"

namespace tallow::compiler {
namespace {

bool IsChainable(const Node* node) {
  return node != nullptr && (node->op == &ops::kChain || ops::FindElementOp(node->op) >= 0) &&
         node->output()->type == DType::kFloat32;
}

// The steps of some nodes, in order. An operand is an input's number, or ~n for step n.
class Chain {
 public:
  void Append(const Node& node) {
    std::vector<int> operands;
    for (Value* input : node.inputs) operands.push_back(OperandOf(input));
    if (node.op != &ops::kChain) {
      steps_.push_back({ops::FindElementOp(node.op), operands.front(), operands.back()});
      std::copy(node.floats.begin(), node.floats.end(), steps_.back().parameters);
    }
    for (int i = 0; i < ops::CountRecords<ops::ChainStep>(node); ++i) {
      ops::ChainStep& step = steps_.emplace_back(ops::DecodeRecord<ops::ChainStep>(node, i));
      step.a = operands[step.a];
      step.b = operands[step.b];
      operands.push_back(LastStep());
    }
    last_result_ = node.output();
  }

  bool Fits() const {
    return inputs_.size() <= ops::kMaxChainInputs && steps_.size() <= ops::kMaxChainSteps;
  }

  Expr Emit(Builder& b) const {
    const auto position = [&](int operand) {
      return operand >= 0 ? operand : static_cast<int>(inputs_.size()) + ~operand;
    };
    Attributes attributes;
    for (ops::ChainStep step : steps_) {
      step.a = position(step.a);
      step.b = position(step.b);
      attributes = Encode(ops::kChain, step, std::move(attributes));
    }
    std::vector<Expr> inputs;
    for (Value* input : inputs_) inputs.push_back(b(input));
    return b.Emit(ops::kChain, inputs, DType::kFloat32, last_result_->shape, attributes);
  }

 private:
  int LastStep() const { return ~static_cast<int>(steps_.size() - 1); }

  int OperandOf(Value* value) {
    if (value == last_result_) return LastStep();
    const auto index = std::find(inputs_.begin(), inputs_.end(), value) - inputs_.begin();
    if (index == static_cast<ptrdiff_t>(inputs_.size())) inputs_.push_back(value);
    return static_cast<int>(index);
  }

  std::vector<Value*> inputs_;
  std::vector<ops::ChainStep> steps_;
  const Value* last_result_ = nullptr;
};

// g(f(x), y) -> chain(x, y), if only g reads f's result, and does not broadcast it
Expr GrowChain(Builder& b, const Node& node) {
  if (!IsChainable(&node)) return {};
  for (const Value* input : node.inputs) {
    if (!IsChainable(input->producer) || input->shape != node.output()->shape) continue;
    if (input->uses > std::count(node.inputs.begin(), node.inputs.end(), input)) continue;
    Chain chain;
    chain.Append(*input->producer);
    chain.Append(node);
    if (chain.Fits()) return chain.Emit(b);
  }
  return {};
}

}  // namespace

Rules ChainRules() { return {{"grow_chain", nullptr, GrowChain}}; }

}  // namespace tallow::compiler
