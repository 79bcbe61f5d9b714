#include "compiler/passes/passes.h"
#include "kernels/portable/chain.h"

namespace tallow::compiler {
namespace {

// Whether float32 holds each of its values.
bool FitsFloat(DType type) { return type == DType::kFloat32 || ElementBytes(type) < 4; }

// The ElementOp that gives the node's result from its operands as float32, or -1.
int StepOf(const Node& node) {
  if (node.inputs.empty()) return -1;
  const DType type = node.inputs.back()->type;
  if (node.op == &ops::kWhere)
    return IsFloat(type) && FitsFloat(type) ? ops::FindElementOp(node.op) : -1;
  if (type == DType::kBool) {
    if (node.op != &ops::kBitwiseAnd && node.op != &ops::kBitwiseOr) return -1;
    return ops::FindElementOp(node.op == &ops::kBitwiseAnd ? &ops::kMinimum : &ops::kMaximum);
  }
  const bool has_room = node.floats.size() < 3 || node.floats[2] == 1;
  return type == DType::kFloat32 && has_room ? ops::FindElementOp(node.op) : -1;
}

bool IsChainable(const Node* node) {
  return node != nullptr && node->op != nullptr && (node->op == &ops::kChain || StepOf(*node) >= 0);
}

// Whether a later step may take the last one's float32 for the node's result.
bool IsUncast(const Node& node) {
  if (node.output()->type == DType::kFloat32) return true;
  if (node.output()->type != DType::kBool) return false;
  if (node.op != &ops::kChain) return node.inputs[0]->type == DType::kFloat32;
  // Each of these has given 0 or 1.
  std::vector<bool> is_truth;
  for (const Value* input : node.inputs) is_truth.push_back(input->type == DType::kBool);
  for (int i = 0; i < ops::CountRecords<ops::ChainStep>(node); ++i) {
    const auto step = ops::DecodeRecord<ops::ChainStep>(node, i);
    const auto op = static_cast<ops::ElementOp>(step.op);
    const bool chooses = op == ops::ElementOp::kMinimum || op == ops::ElementOp::kMaximum;
    is_truth.push_back((op >= ops::ElementOp::kEqual && op <= ops::ElementOp::kLessEqual) ||
                       (chooses && is_truth[step.a] && is_truth[step.b]));
  }
  return is_truth.back();
}

// The steps of some nodes, in order. An operand is an input's number, or ~n for step n.
class Chain {
 public:
  // Reads this value's source in its place.
  void SkipCast(const Value* cast) { skipped_ = cast; }

  void Append(const Node& node) {
    std::vector<int> operands;
    for (Value* input : node.inputs) operands.push_back(OperandOf(input));
    if (node.op == &ops::kWhere) {
      steps_.push_back(
          {StepOf(node), operands[0], operands[1], {static_cast<double>(operands[2])}});
    } else if (node.op != &ops::kChain) {
      steps_.push_back({StepOf(node), operands.front(), operands.back()});
      std::copy_n(node.floats.begin(), std::min<size_t>(node.floats.size(), 2),
                  steps_.back().parameters);
    }
    for (int i = 0; node.op == &ops::kChain && i < ops::CountRecords<ops::ChainStep>(node); ++i) {
      steps_.push_back(Renumbered(ops::DecodeRecord<ops::ChainStep>(node, i),
                                  [&](int operand) { return operands[operand]; }));
      operands.push_back(LastStep());
    }
    last_result_ = node.output();
  }

  bool Fits() const {
    return inputs_.size() <= ops::kMaxChainInputs && steps_.size() <= ops::kMaxChainSteps;
  }

  Expr Emit(Builder& b, DType type) const {
    const auto position = [&](int operand) {
      return operand >= 0 ? operand : static_cast<int>(inputs_.size()) + ~operand;
    };
    Attributes attributes;
    for (const ops::ChainStep& step : steps_)
      attributes = Encode(ops::kChain, Renumbered(step, position), std::move(attributes));
    std::vector<Expr> inputs;
    for (Value* input : inputs_) inputs.push_back(b(input));
    return b.Emit(ops::kChain, inputs, type, last_result_->shape, attributes);
  }

 private:
  template <typename Function>
  static ops::ChainStep Renumbered(ops::ChainStep step, const Function& number) {
    step.a = number(step.a);
    step.b = number(step.b);
    if (step.op == static_cast<int>(ops::ElementOp::kWhere))
      step.parameters[0] = number(static_cast<int>(step.c()));
    return step;
  }

  int LastStep() const { return ~static_cast<int>(steps_.size() - 1); }

  int OperandOf(Value* value) {
    if (value == last_result_) return LastStep();
    if (value == skipped_) value = value->producer->inputs[0];
    const auto index = std::find(inputs_.begin(), inputs_.end(), value) - inputs_.begin();
    if (index == static_cast<ptrdiff_t>(inputs_.size())) inputs_.push_back(value);
    return static_cast<int>(index);
  }

  std::vector<Value*> inputs_;
  std::vector<ops::ChainStep> steps_;
  const Value* last_result_ = nullptr;
  const Value* skipped_ = nullptr;
};

bool IsOnlyFor(const Value* input, const Node& node) {
  return input->uses <= std::count(node.inputs.begin(), node.inputs.end(), input);
}

// g(f(x), y) -> chain(x, y), if only g reads f's result, and does not broadcast it
Expr GrowChain(Builder& b, const Node& node) {
  if (!IsChainable(&node)) return {};
  for (const Value* input : node.inputs) {
    if (!IsChainable(input->producer) || input->shape != node.output()->shape) continue;
    if (!IsOnlyFor(input, node) || !IsUncast(*input->producer)) continue;
    Chain chain;
    chain.Append(*input->producer);
    chain.Append(node);
    if (chain.Fits()) return chain.Emit(b, node.output()->type);
  }
  return {};
}

// g(cast(x, float32)) -> chain(x), if that reads no more
Expr CastInput(Builder& b, const Node& node) {
  if (!IsChainable(&node)) return {};
  for (const Value* input : node.inputs) {
    const Node* cast = MadeBy(input, ops::kCast);
    if (cast == nullptr || input->type != DType::kFloat32 || input->shape != node.output()->shape)
      continue;
    if (!IsOnlyFor(input, node) && !FitsFloat(cast->inputs[0]->type)) continue;
    Chain chain;
    chain.SkipCast(input);
    chain.Append(node);
    return chain.Emit(b, node.output()->type);
  }
  return {};
}

// cast(f(x)) -> chain(x)
Expr CastResult(Builder& b, const Node& node) {
  const Node* last = node.inputs[0]->producer;
  if (!IsChainable(last) || !IsOnlyFor(node.inputs[0], node) || !IsUncast(*last)) return {};
  Chain chain;
  chain.Append(*last);
  return chain.Emit(b, node.output()->type);
}

}  // namespace

Rules ChainRules() {
  return {{"cast_input", nullptr, CastInput},
          {"grow_chain", nullptr, GrowChain},
          {"cast_result", &ops::kCast, CastResult}};
}

}  // namespace tallow::compiler
