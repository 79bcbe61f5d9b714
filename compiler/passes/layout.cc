#include "compiler/passes/passes.h"
#include "kernels/portable/attention.h"

namespace tallow::compiler {
namespace {

using Order = std::vector<int>;

// Whether permuting changes the order of the elements in memory.
bool MovesData(const Dims& shape, const Order& order) {
  Order moved;
  std::copy_if(order.begin(), order.end(), std::back_inserter(moved),
               [&](int axis) { return shape[axis] != 1; });
  return !std::is_sorted(moved.begin(), moved.end());
}

Dims Permuted(const Dims& shape, const Order& order) {
  Dims result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

// The permute that made one of the node's operands of full rank.
const Node* LeadingPermute(const Node& node) {
  const Node* found = nullptr;
  for (const Value* input : node.inputs) {
    const Node* permute = MadeBy(input, ops::kPermute);
    if (permute == nullptr || input->rank() != node.output()->rank()) continue;
    if (MovesData(permute->inputs[0]->shape, OrderOf(*permute))) return permute;
    if (found == nullptr) found = permute;
  }
  return found;
}

// Whether the value, permuted by `order`, can be had without moving any more data at run time.
bool IsFreeToPermute(const Value& value, const Order& order) {
  if (value.constant) return true;
  const Node* permute = MadeBy(&value, ops::kPermute);
  if (permute != nullptr && static_cast<size_t>(value.rank()) == order.size()) {
    Order both = order;
    for (int& axis : both) axis = OrderOf(*permute)[axis];
    if (!MovesData(permute->inputs[0]->shape, both)) return true;
  }
  if (value.permuted_as == order) return true;
  Dims shape = value.shape;
  shape.insert(shape.begin(), order.size() - shape.size(), 1);
  return !MovesData(shape, order);
}

Expr Unpermute(Expr x, const Order& undo) {
  const Node* permute = MadeBy(x.value(), ops::kPermute);
  if (permute != nullptr && Inverse(OrderOf(*permute)) == undo)
    return x.builder()(permute->inputs[0]);
  return x.rank() == 0 ? x : Permute(WithRank(x, static_cast<int>(undo.size())), undo);
}

// The node's attributes for operands that are not permuted, or nothing if it needs its own layout.
std::optional<Attributes> UnpermutedAttributes(const Node& node, const Order& order) {
  if (node.Has(kElementwise)) return AttributesOf(node);
  const auto unpermuted = [&](const ops::PadAttrs<SymInt>& old) {
    auto attrs = old;
    for (int i = 0; i < old.padding.size(); ++i) attrs.padding[order[i]] = old.padding[i];
    return attrs;
  };
  if (node.op == &ops::kPad) return Encode(*node.op, unpermuted(Decode<ops::PadAttrs>(node)));
  if (node.op == &ops::kPadEdges) {
    const auto [mode, pad] = Decode<ops::PadEdgesAttrs>(node);
    return Encode(*node.op, ops::PadEdgesAttrs<SymInt>{mode, unpermuted(pad)});
  }
  if (node.Has(kReducesAxes)) {
    const auto old = Decode<ops::ReduceAttrs>(node);
    const auto [first, last] =
        std::minmax_element(order.begin() + old.first, order.begin() + old.end);
    if (*last - *first + 1 != old.end - old.first) return std::nullopt;
    return Encode(*node.op, ops::ReduceAttrs{*first, *last + 1});
  }
  if (!node.Has(kIsAlongAxis)) return std::nullopt;
  const int last_axis = static_cast<int>(order.size()) - 1;
  if (node.Has(kPrefersLastAxis) && node.axis() == last_axis && order[last_axis] != last_axis)
    return std::nullopt;
  return AttributesOf(node, ops::AxisAttrs{order[node.axis()]});
}

// f(permute(x), y) -> permute(f(x, unpermute(y))), if unpermute(y) is free
Expr SinkPermute(Builder& b, const Node& node) {
  if (node.op == &ops::kPermute) node.inputs[0]->permuted_as = OrderOf(node);
  const Node* permute = LeadingPermute(node);
  if (permute == nullptr) return {};
  const Order order = OrderOf(*permute);
  const Order undo = Inverse(order);
  const std::optional<Attributes> attributes = UnpermutedAttributes(node, order);
  if (!attributes) return {};
  for (const Value* input : node.inputs) {
    if (!IsFreeToPermute(*input, undo)) return {};
  }
  std::vector<Expr> inputs = InputsOf(b, node);
  for (Expr& input : inputs) input = Unpermute(input, undo);
  const Dims shape = Permuted(node.output()->shape, undo);
  return Permute(Rebuild(b, node, inputs, shape, *attributes), order);
}

bool SwapsHeadsAndRows(const Node* permute) {
  return permute != nullptr && OrderOf(*permute) == Order{0, 2, 1, 3};
}

// attention(swap(q), ...) -> attention(q, ...), which reads either layout
Expr AbsorbIntoAttention(Builder& b, const Node& node) {
  std::vector<Expr> inputs = InputsOf(b, node);
  auto attrs = Decode<ops::AttentionAttrs>(node);
  const int old_flags = attrs.flags;
  for (const int operand : {ops::kQuery, ops::kKey, ops::kValue}) {
    const Node* permute = MadeBy(node.inputs[operand], ops::kPermute);
    if (!SwapsHeadsAndRows(permute)) continue;
    inputs[operand] = b(permute->inputs[0]);
    attrs.SwapHeadsAndRows(operand);
  }
  if (attrs.flags == old_flags) return {};
  return Rebuild(b, node, inputs, node.output()->shape, attrs);
}

// swap(attention(...)) -> attention(...), which writes either layout
Expr AbsorbAfterAttention(Builder& b, const Node& node) {
  const Node* attention = MadeBy(node.inputs[0], ops::kAttention);
  if (attention == nullptr || node.inputs[0]->uses > 1 || !SwapsHeadsAndRows(&node)) return {};
  auto attrs = Decode<ops::AttentionAttrs>(*attention);
  attrs.SwapHeadsAndRows(ops::kResult);
  return Rebuild(b, *attention, InputsOf(b, *attention), node.output()->shape, attrs);
}

// permute(x) -> reshape(x), if only dimensions of size 1 move
Expr PermuteToView(Builder& b, const Node& node) {
  return MovesData(node.inputs[0]->shape, OrderOf(node)) ? Expr() : b(node.inputs[0]);
}

}  // namespace

Rules LayoutRules() {
  return {{"sink_permute", nullptr, SinkPermute},
          {"absorb_into_attention", &ops::kAttention, AbsorbIntoAttention},
          {"absorb_after_attention", &ops::kPermute, AbsorbAfterAttention}};
}

Rules ViewRules() { return {{"permute_to_view", &ops::kPermute, PermuteToView}}; }

}  // namespace tallow::compiler
