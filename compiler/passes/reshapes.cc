// Takes permutes through the reshapes after them, as models go between images and lists of tokens.
#include <numeric>

#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

// reshape(permute(x)), on the coarsest dimensions that both shapes are made of. Those of size 1 are
// left out.
struct Factors {
  static std::optional<Factors> Of(const Node& reshape) {
    const Node* permute = MadeOnlyBy(reshape.inputs[0], ops::kPermute);
    if (permute == nullptr) return std::nullopt;
    const Dims& from = permute->output()->shape;
    const Dims& to = reshape.output()->shape;
    const List<int> order = OrderOf(*permute);
    struct Factor {
      SymInt size;
      int source;  // its axis in x
      int target;
    };
    std::vector<Factor> all;
    SymInt rests[] = {1, 1};
    for (size_t i = 0, j = 0;;) {
      while (rests[0] == 1 && i < from.size()) rests[0] = from[i++];
      while (rests[1] == 1 && j < to.size()) rests[1] = to[j++];
      if (rests[0] == 1 && rests[1] == 1) break;
      const SymInt size = rests[rests[0].hint() <= rests[1].hint() ? 0 : 1];
      if (size == 1 || size.hint() <= 0 || all.size() == kMaxRank) return std::nullopt;
      for (SymInt& rest : rests) {
        const SymInt quotient = rest == size ? SymInt(1) : rest / size;
        if (quotient * size != rest) return std::nullopt;
        rest = quotient;
      }
      all.push_back({size, order[i - 1], static_cast<int>(j - 1)});
    }
    List<int> in_memory(all.size());
    std::iota(in_memory.begin(), in_memory.end(), 0);
    std::stable_sort(in_memory.begin(), in_memory.end(),
                     [&](int a, int b) { return all[a].source < all[b].source; });
    Factors factors = {permute->inputs[0], {}, std::vector<List<int>>(to.size())};
    for (const int index : in_memory) factors.sizes.push_back(all[index].size);
    const List<int> places = Inverse(in_memory);
    for (size_t i = 0; i < all.size(); ++i) factors.of_axis[all[i].target].push_back(places[i]);
    return factors;
  }

  // The elements of the reshape's result, with its axes in this order.
  Expr InOrder(Builder& b, const List<int>& axes) const {
    List<int> order;
    for (const int axis : axes)
      order.insert(order.end(), of_axis[axis].begin(), of_axis[axis].end());
    return std::is_sorted(order.begin(), order.end()) ? b(x) : Permute(Reshape(b(x), sizes), order);
  }

  Value* x;
  Dims sizes;                      // in the order of x
  std::vector<List<int>> of_axis;  // for each of the result
};

// reshape(permute(x)) -> permute(reshape(x)), if each axis of the result is one run of those of x.
// Within a run they may be shuffled, as channels are.
Expr SinkThroughReshape(Builder& b, const Node& node) {
  const std::optional<Factors> factors = Factors::Of(node);
  if (!factors) return {};
  // An axis of size 1 stays in front, or else beside the next.
  const int rank = node.output()->rank();
  List<int> places(rank, -1);
  for (int axis = 0; axis < rank; ++axis) {
    const List<int>& own = factors->of_axis[axis];
    if (own.empty()) continue;
    const auto [first, last] = std::minmax_element(own.begin(), own.end());
    if (*last - *first + 1 != static_cast<int>(own.size())) return {};
    places[axis] = *first;
  }
  const auto lead = static_cast<int>(
      std::find_if(places.begin(), places.end(), [](int place) { return place >= 0; }) -
      places.begin());
  for (int axis = rank - 2; axis > lead; --axis) {
    if (places[axis] < 0) places[axis] = places[axis + 1];
  }
  for (int axis = lead + 1; axis < rank; ++axis) {
    if (places[axis] < 0) places[axis] = places[axis - 1];
  }
  List<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::stable_sort(axes.begin(), axes.end(), [&](int i, int j) { return places[i] < places[j]; });
  if (std::is_sorted(axes.begin(), axes.end())) return {};
  Dims shape;
  for (const int axis : axes) shape.push_back(node.output()->shape[axis]);
  return Permute(Reshape(factors->InOrder(b, axes), shape), Inverse(axes));
}

// permute(reshape(permute(x))) -> reshape(permute(reshape(x)))
Expr MergeAcrossReshape(Builder& b, const Node& node) {
  const Node* reshape = MadeOnlyBy(node.inputs[0], ops::kReshape);
  const std::optional<Factors> factors = reshape != nullptr ? Factors::Of(*reshape) : std::nullopt;
  return factors ? factors->InOrder(b, OrderOf(node)) : Expr();
}

// permute(resize(x)) -> resize(permute(x)), if x is smaller and whole rows are still resized
Expr HoistOverResize(Builder& b, const Node& node) {
  const Node* resize = MadeOnlyBy(node.inputs[0], ops::kResize);
  if (resize == nullptr || resize->inputs[0]->bytes().hint() >= resize->output()->bytes().hint())
    return {};
  const int axis = Inverse(OrderOf(node))[resize->axis()];
  if (Count(node.output()->shape, axis + 1).hint() < 16) return {};
  const Expr moved = Permute(b(resize->inputs[0]), OrderOf(node));
  return Rebuild(b, *resize, {moved}, node.output()->shape,
                 AttributesOf(*resize, ops::AxisAttrs{axis}));
}

}  // namespace

Rules ReshapeLayoutRules() {
  return {{"sink_through_reshape", &ops::kReshape, SinkThroughReshape}};
}

Rules PermuteMergingRules() {
  return {{"merge_across_reshape", &ops::kPermute, MergeAcrossReshape},
          {"hoist_over_resize", &ops::kPermute, HoistOverResize}};
}

}  // namespace tallow::compiler
