#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"
#include "kernels/portable/window.h"

namespace tallow::compiler {
namespace {

template <typename Predicate>
bool AllElements(const Value& constant, const Predicate& predicate) {
  const auto check = [&](auto zero) {
    const auto* begin = reinterpret_cast<const decltype(zero)*>(constant.constant->bytes.data());
    return std::all_of(begin, begin + Count(constant.shape).constant(), predicate);
  };
  return constant.type == DType::kFloat32 ? check(float{}) : check(double{});
}

// A layer with constant weights and no activation, and a finite constant for each of its channels.
struct ChannelOperation {
  const Node* layer = nullptr;
  Expr constant;
};

ChannelOperation MatchChannelOperation(Builder& b, const Node& node, bool commutes) {
  for (size_t side = 0; side < (commutes ? 2 : 1); ++side) {
    const Node* layer = SoleLayer(node.inputs[side]);
    Value* other = node.inputs[1 - side];
    if (layer == nullptr || !other->constant) continue;
    const SymInt channels = layer->output()->shape.back();
    const SymInt count = Count(other->shape);
    const bool per_channel = count == 1 || (count == channels && other->shape.back() == channels);
    const bool is_plain =
        IsUnclamped(*layer) && std::all_of(layer->inputs.begin() + 1, layer->inputs.end(),
                                           [](const Value* input) { return input->constant; });
    if (per_channel && is_plain && AllElements(*other, [](auto x) { return std::isfinite(x); })) {
      return {layer, Expand(Flatten(b(other)), {channels})};
    }
  }
  return {};
}

// layer(x, w, bias) * s -> layer(x, w * s, bias * s)
Expr FoldScale(Builder& b, const Node& node) {
  // A weight that others use would be stored twice.
  for (const Value* input : node.inputs) {
    if (const Node* layer = SoleLayer(input); layer != nullptr && layer->inputs[1]->uses > 1)
      return {};
  }
  const auto [layer, scale] = MatchChannelOperation(b, node, true);
  if (layer == nullptr) return {};
  std::vector<Expr> inputs = InputsOf(b, *layer);
  inputs[1] = inputs[1] * AlongAxis(scale, 0, inputs[1].rank());
  if (inputs.size() > 2) inputs[2] = inputs[2] * scale;
  return Rebuild(b, *layer, inputs, layer->output()->shape, AttributesOf(*layer));
}

// layer(x, w, bias) + c -> layer(x, w, bias + c), and likewise for -
Expr FoldShift(Builder& b, const Node& node) {
  const bool adds = node.op == &ops::kAdd;
  const auto [layer, constant] = MatchChannelOperation(b, node, adds);
  if (layer == nullptr) return {};
  const Expr shift = adds ? constant : -constant;
  const Expr bias = layer->inputs.size() > 2 ? b(layer->inputs[2]) + shift : shift;
  return Rebuild(b, *layer, {b(layer->inputs[0]), b(layer->inputs[1]), bias},
                 layer->output()->shape, AttributesOf(*layer));
}

// clamp(layer(x)) -> layer(x) with bounds
Expr FuseClamp(Builder& b, const Node& node) {
  const Node* layer = SoleLayer(node.inputs[0]);
  if (layer == nullptr) return {};
  auto attrs = Decode<ops::LayerAttrs>(*layer);
  attrs.epilogue.bounds = ClampedBounds(attrs.epilogue.bounds, node);
  return Rebuild(b, *layer, InputsOf(b, *layer), layer->output()->shape, attrs);
}

// permute(pad(x)) -> pad(permute(x)), which brings the padding up to a first convolution
Expr HoistPermute(Builder& b, const Node& node) {
  const Node* pad = MadeBy(node.inputs[0], ops::kPad);
  if (pad == nullptr || node.inputs[0]->uses > 1) return {};
  const auto old = Decode<ops::PadAttrs>(*pad).padding;
  Dims padding;
  for (const int axis : OrderOf(node))
    padding.insert(padding.end(), {old[axis].before, old[axis].after});
  return Pad(Permute(b(pad->inputs[0]), OrderOf(node)), padding, b(pad->inputs[1]));
}

// convolution(pad(x, 0)) -> convolution(x) with more padding, and likewise max_pool(pad(x, -inf))
template <bool kPools>
Expr FusePadding(Builder& b, const Node& node) {
  const Node* pad = MadeBy(node.inputs[0], ops::kPad);
  if (pad == nullptr || !pad->inputs[1]->constant) return {};
  if (kPools ? ScalarOf(pad->inputs[1]) != -INFINITY
             : !AllElements(*pad->inputs[1], [](auto x) { return x == 0; }))
    return {};
  const Dims& before = pad->inputs[0]->shape;
  const Dims& after = pad->output()->shape;
  if (before.front() != after.front() || before.back() != after.back()) return {};
  auto attrs = [&] {
    if constexpr (kPools)
      return Decode<ops::PoolAttrs>(node);
    else
      return Decode<ops::LayerAttrs>(node);
  }();
  const auto padding = Decode<ops::PadAttrs>(*pad).padding;
  for (int i = 0; i < attrs.window.size(); ++i) {
    auto& axis = attrs.window[i];
    axis.before = axis.before + padding[1 + i].before;
    axis.after = axis.after + padding[1 + i].after;
    // Each of a pool's windows must meet the input. An adaptive one has no kernel.
    if (kPools &&
        (axis.dilation != 1 || (axis.kernel - Max(axis.before, axis.after)).bounds().min < 1))
      return {};
  }
  std::vector<Expr> inputs = InputsOf(b, node);
  inputs[0] = b(pad->inputs[0]);
  return Rebuild(b, node, inputs, node.output()->shape, attrs);
}

// A convolution loses the outer taps that only ever meet padding, as a wide dilation's do.
Expr DropIdleTaps(Builder& b, const Node& node) {
  auto attrs = Decode<ops::LayerAttrs>(node);
  std::vector<Expr> inputs = InputsOf(b, node);
  for (int i = 0; i < attrs.window.size(); ++i) {
    auto& axis = attrs.window[i];
    const SymInt& size = node.inputs[0]->shape[1 + i];
    const SymInt first_reach = (node.output()->shape[1 + i] - 1) * axis.stride - axis.before;
    const SymInt last_start = axis.extent() - 1 - axis.before - size;
    const auto is_at_least_0 = [](const SymInt& x) { return x.bounds().min >= 0; };
    const bool drops_first =
        is_at_least_0(-first_reach - 1) && is_at_least_0(axis.before - axis.dilation);
    const bool drops_last = is_at_least_0(last_start) && is_at_least_0(axis.after - axis.dilation);
    if (!(drops_first || drops_last) || !is_at_least_0(axis.kernel - 2)) continue;
    if (node.inputs[1]->uses > 1 || !IsFiniteConstant(*node.inputs[1])) return {};
    SymInt& padding = drops_first ? axis.before : axis.after;
    padding = padding - axis.dilation;
    axis.kernel = axis.kernel - 1;
    inputs[1] = Slice(inputs[1], 1 + i, drops_first ? 1 : 0, axis.kernel);
    return Rebuild(b, node, inputs, node.output()->shape, attrs);
  }
  return {};
}

// linear(flatten(permute(x)), w) -> linear(flatten(x), w with its columns in that order)
Expr FoldPermute(Builder& b, const Node& node) {
  const Node* flatten = MadeOnlyBy(node.inputs[0], ops::kReshape);
  const Node* permute =
      flatten != nullptr ? MadeOnlyBy(flatten->inputs[0], ops::kPermute) : nullptr;
  if (permute == nullptr || !node.inputs[1]->constant || node.inputs[1]->uses > 1) return {};
  std::vector<Expr> inputs = InputsOf(b, node);
  const Dims& shape = permute->output()->shape;
  const List<int> moved = OrderOf(*permute);
  int kept = 0;
  while (kept < static_cast<int>(shape.size()) && moved[kept] == kept) ++kept;
  if (kept == 0 || Count(shape, kept) != inputs[1].size(1)) return {};
  const Dims columns = WithSize({shape.begin() + kept - 1, shape.end()}, 0, inputs[1].size(0));
  std::vector<int> order;
  for (size_t i = kept - 1; i < shape.size(); ++i) order.push_back(moved[i] - kept + 1);
  inputs[0] = Reshape(b(permute->inputs[0]), inputs[0].shape());
  inputs[1] = Reshape(Permute(Reshape(inputs[1], columns), Inverse(order)), inputs[1].shape());
  return Rebuild(b, node, inputs, node.output()->shape, AttributesOf(node));
}

}  // namespace

// A batch norm arrives as a scale and a shift, so the first rules fold it.
Rules FusionRules() {
  return {{"fold_scale", &ops::kMultiply, FoldScale},
          {"fold_shift", &ops::kAdd, FoldShift},
          {"fold_shift", &ops::kSubtract, FoldShift},
          {"fuse_clamp", &ops::kClamp, FuseClamp},
          {"hoist_permute", &ops::kPermute, HoistPermute},
          {"fold_permute", &ops::kLinear, FoldPermute},
          {"fuse_padding", &ops::kConvolution, FusePadding<false>},
          {"fuse_padding", &ops::kMaxPool, FusePadding<true>},
          {"drop_idle_taps", &ops::kConvolution, DropIdleTaps}};
}

}  // namespace tallow::compiler
