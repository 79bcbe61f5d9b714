// Lets attention read its operands where they lie, and gives them one projection in place of three.
#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "kernels/portable/attention.h"

namespace tallow::compiler {
namespace {

// In elements.
struct Strides {
  // The columns of a wider matrix, from `first` on.
  static Strides OfColumns(const Dims& shape, const SymInt& first, const SymInt& width) {
    Strides view = {shape, {}, first};
    for (size_t i = 1; i < shape.size(); ++i)
      view.steps.push_back(Count(shape, i, shape.size() - 1) * width);
    view.steps.emplace_back(1);
    return view;
  }

  // False if the node's result is no view.
  bool Follow(const Node& node) {
    if (node.op == &ops::kReshape) return Reshape(node.output()->shape);

    if (node.op == &ops::kPermute) {
      steps = Decode<ops::PermuteAttrs>(node).ResultShape(steps);
    } else {
      const auto [axis, start, step] = Decode<ops::SliceAttrs>(node);
      const SymInt room = shape[axis] - start - node.output()->shape[axis];
      if (step != 1 || start.bounds().min < 0 || room.bounds().min < 0) return false;
      offset = offset + start * steps[axis];
    }
    shape = node.output()->shape;
    return true;
  }

  // Each run of dimensions that is evenly spaced must be cut up on its own.
  bool Reshape(const Dims& wanted) {
    std::vector<std::pair<SymInt, SymInt>> runs;  // length and step
    for (size_t i = 0; i < shape.size(); ++i) {
      if (shape[i] == 1) continue;
      if (runs.empty() || runs.back().second != steps[i] * shape[i]) runs.emplace_back(1, 0);
      runs.back() = {runs.back().first * shape[i], steps[i]};
    }
    shape = wanted;
    steps.assign(shape.size(), 1);
    SymInt taken = 1;
    for (size_t i = shape.size(); i-- > 0;) {
      if (shape[i] == 1) continue;
      if (runs.empty()) return false;
      steps[i] = runs.back().second * taken;
      taken = taken * shape[i];
      if (taken != runs.back().first) continue;
      runs.pop_back();
      taken = 1;
    }
    return runs.empty();
  }

  Dims shape;
  Dims steps;
  SymInt offset;
};

// An operand, as the nodes that only move elements make it from some value.
struct Operand {
  explicit Operand(Value* value) : root(value) {
    while (root->producer != nullptr && root->producer->Has(kIsView)) {
      is_alone &= root->uses <= 1;
      path.insert(path.begin(), root->producer);
      root = root->producer->inputs[0];
    }
    // It starts as early as it can.
    while (!Aim(0, root->rank() > 0 ? root->shape.back() : 1)) {
      root = path[0]->output();
      path.erase(path.begin());
    }
  }

  // Given where the root's rows lie. False if a row of the operand would have gaps.
  bool Aim(const SymInt& first, const SymInt& width) {
    if (root->rank() == 0) return false;
    view = Strides::OfColumns(root->shape, first, width);
    return std::all_of(path.begin(), path.end(),
                       [&](const Node* node) { return view.Follow(*node); }) &&
           view.steps.back() == 1;
  }

  bool SavesACopy() const {
    return std::any_of(path.begin(), path.end(),
                       [](const Node* node) { return !ViewOffset(*node); });
  }

  // The linear layer with weights of its own that serves only this operand.
  const Node* Projection() const {
    const Node* linear = is_alone ? MadeOnlyBy(root, ops::kLinear) : nullptr;
    if (linear == nullptr || !IsUnclamped(*linear) || linear->inputs[1]->uses > 1) return nullptr;
    const auto is_constant = [](const Value* value) { return value->constant.has_value(); };
    return std::all_of(linear->inputs.begin() + 1, linear->inputs.end(), is_constant) ? linear
                                                                                      : nullptr;
  }

  Value* root;
  std::vector<const Node*> path;
  bool is_alone = true;
  Strides view;
};

// Merges the projections of the operands from `first` on, if they have one input.
bool MergeProjections(Builder& b, std::vector<Operand>& operands, size_t first) {
  std::vector<Operand> merged(operands.begin() + static_cast<ptrdiff_t>(first), operands.end());
  const Node* leader = merged[0].Projection();
  SymInt width = 0;
  for (const Operand& operand : merged) {
    const Node* linear = operand.Projection();
    if (linear == nullptr || linear->inputs[0] != leader->inputs[0] ||
        KeepsPrecision(b.module(), *linear))
      return false;
    width = width + operand.root->shape.back();
  }
  SymInt column = 0;
  for (Operand& operand : merged) {
    if (!operand.Aim(column, width)) return false;
    column = column + operand.root->shape.back();
  }
  const uint32_t handle = b.debug_handle();
  b.set_debug_handle(leader->debug_handle);
  std::vector<Expr> weights;
  std::vector<Expr> biases;
  for (const Operand& operand : merged) {
    b.module().JoinOrigins(leader->debug_handle, operand.root->producer->debug_handle);
    const std::vector<Expr> inputs = InputsOf(b, *operand.root->producer);
    weights.push_back(inputs[1]);
    biases.push_back(inputs.size() > 2 ? inputs[2]
                                       : Expand(Like(inputs[1], 0), {inputs[1].size(0)}));
  }
  const Expr weight = Concat(weights, 0);
  Value* result = Linear(b(leader->inputs[0]), weight, Concat(biases, 0)).value();
  b.set_debug_handle(handle);
  for (size_t i = 0; i < merged.size(); ++i) (operands[first + i] = merged[i]).root = result;
  return true;
}

Expr ReadInPlace(Builder& b, const Node& node, bool merges_weights) {
  std::vector<Operand> operands;
  for (const int i : {ops::kQuery, ops::kKey, ops::kValue}) operands.emplace_back(node.inputs[i]);
  const bool has_merged = merges_weights && (MergeProjections(b, operands, ops::kQuery) ||
                                             MergeProjections(b, operands, ops::kKey));
  if (!has_merged && std::none_of(operands.begin(), operands.end(),
                                  [](const Operand& x) { return x.SavesACopy(); })) {
    return {};
  }
  std::vector<Expr> inputs = InputsOf(b, node);
  ops::StridedAttentionAttrs<SymInt> attrs = {Decode<ops::AttentionAttrs>(node)};
  for (const int i : {ops::kQuery, ops::kKey, ops::kValue}) {
    auto& [shape, steps, offset] = operands[i].view;
    if (attrs.attention.HasRowsFirst(i)) {
      std::swap(shape[1], shape[2]);
      std::swap(steps[1], steps[2]);
    }
    inputs[i] = b(operands[i].root);
    attrs.views[i] = {
        offset, {shape[0], shape[1], shape[2], shape[3]}, {steps[0], steps[1], steps[2]}};
  }
  return b.Emit(ops::kStridedAttention, inputs, node.output()->type, node.output()->shape, attrs);
}

}  // namespace

Rules AttentionViewRules(bool merges_weights) {
  return {{"read_in_place", &ops::kAttention,
           [=](Builder& b, const Node& node) { return ReadInPlace(b, node, merges_weights); }}};
}

}  // namespace tallow::compiler
