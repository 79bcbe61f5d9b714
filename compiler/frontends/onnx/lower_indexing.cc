// Operators that pick, place, find or order elements.
#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

// A negative index counts from the end.
Expr Positive(Expr index, const SymInt& size) {
  index = Cast(index, DType::kInt64);
  return Where(index < 0, index + size, index);
}

// A mean counts the old element too.
Expr Scattered(Call& call,
               const std::function<Expr(Expr x, Expr updates, ops::Combine combine)>& scatter) {
  const int way = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const DType type = way == 0 ? call.input().type() : ComputeType(call.input().type());
  const Expr x = call.input(0, type);
  if (way <= ops::kCombineMin)
    return Cast(scatter(x, call.input(2, type), static_cast<ops::Combine>(way)),
                call.input().type());
  const Expr counts = scatter(Expand(Like(x, 1), x.shape()), Like(x, 1), ops::kCombineAdd);
  const Expr sums = scatter(x, call.input(2, type), ops::kCombineAdd);
  return Cast(Apply(IsFloat(type) ? ops::kDivide : ops::kFloorDivide, sums, counts),
              call.input().type());
}

Results LowerGather(Call& call) {
  const Expr x = call.input();
  const Expr indices = call.input(1);
  const int axis = call.axis(x.rank());
  if (const auto one = indices.rank() == 0 ? call.known().Sizes(indices) : std::nullopt)
    return Select(x, axis, Wrapped((*one)[0], x.size(axis)));
  const Expr rows = Take(x, indices, axis);
  rows.value()->producer->is_embedding = axis == 0 && IsFloat(x.type());
  return rows;
}

Results LowerGatherElements(Call& call) {
  const int axis = call.axis(call.input().rank());
  return Gather(call.input(), Positive(call.input(1), call.input().size(axis)), axis);
}

Results LowerScatterElements(Call& call) {
  const int axis = call.axis(call.input().rank());
  const Expr index = Positive(call.input(1), call.input().size(axis));
  return Scattered(call, [&](Expr x, Expr updates, ops::Combine combine) {
    return Scatter(x, index, updates, axis, combine);
  });
}

Results LowerScatterNd(Call& call) {
  return Scattered(call, [&](Expr x, Expr updates, ops::Combine combine) {
    return ScatterNd(x, call.input(1), updates, combine);
  });
}

Results LowerTensorScatter(Call& call) {
  const Expr cache = call.input();
  const Expr update = call.input(1);
  const int axis = call.axis(cache.rank(), -2);
  Expr places = AlongAxis(call.builder().Iota(update.size(axis)), axis, cache.rank());
  if (call.has(2)) places = places + AlongAxis(call.input(2), 0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == 1) places = places % cache.size(axis);
  return Scatter(cache, Expand(places, update.shape()), update, axis, ops::kReplace);
}

Results LowerOneHot(Call& call) {
  const SymInt depth = call.known().Read(call.input(1, DType::kInt64), {0, kUnbounded})[0];
  const Expr indices = call.version() < 11 ? call.input() : Positive(call.input(), depth);
  Item result = call.item(2);
  result.tensor = OneHot(indices, depth, call.axis(indices.rank() + 1, -1),
                         Select(call.input(2), 0, 1), Select(call.input(2), 0, 0))
                      .value();
  return result;
}

Results LowerCompress(Call& call) {
  const Expr x = call.has("axis") ? call.input() : Flatten(call.input());
  return Index(x, {FlatTruePositions(call.input(1))}, call.axis(x.rank()));
}

Results LowerTopK(Call& call) {
  const Expr x = call.input();
  const int axis = call.axis(x.rank(), -1);
  call.ignore({"sorted"});
  const SymInt count = call.has("k") ? call.integer("k") : call.size(1, {0, kUnbounded});
  const Expr order = ArgSort(x, axis, call.flag("largest", true), count);
  return {Gather(x, order, axis), order};
}

Results LowerUnique(Call& call) {
  const Expr x = call.has("axis") ? call.input() : Flatten(call.input());
  const int axis = call.axis(x.rank());
  const auto [firsts, inverse] =
      call.flag("sorted", true) ? FindUnique(x, axis, true) : FindUniqueInOrder(x, axis);
  return {Index(x, {firsts}, axis), firsts, inverse,
          Cast(CountBins(inverse, {}, firsts.size(0)), DType::kInt64)};
}

Results LowerSuppression(Call& call) {
  const Expr scores = call.input(1);
  const Expr first = Slice(call.input(), 2, 0, 2);
  const Expr second = Slice(call.input(), 2, 2, 2);
  const Expr boxes =
      call.flag("center_point_box")
          ? Concat({first - second / 2, first + second / 2}, 2)
          : Concat({Apply(ops::kMinimum, first, second), Apply(ops::kMaximum, first, second)}, 2);
  const Expr least = call.has(4) ? Reshape(call.input(4), {}) : Expr();
  const List<Expr> found = TruePositions(least ? scores > least : scores == scores);
  const Expr groups = found[0] * scores.size(1) + found[1];
  const Expr kept = SuppressBoxes(Index(boxes, {found[0], found[2]}, 0), Index(scores, found, 0),
                                  call.number(3, 0), groups);
  const Expr most = call.has(2) ? Reshape(call.input(2), {}) : call.builder().Integer(0);
  const Expr best = Gather(kept, FirstOfEachGroup(Gather(groups, kept, 0), most), 0);
  return Index(Stack(found, 1), {best}, 0);
}

}  // namespace

Lowerings IndexingLowerings() {
  using C = Call&;
  return {
      {"Gather", LowerGather},
      {"GatherElements", LowerGatherElements},
      {"GatherND",
       [](C c) -> Results {
         return GatherNd(c.input(), c.input(1),
                         WrapAxis(c.integer("batch_dims"), c.input().rank()));
       }},
      {"Scatter ScatterElements", LowerScatterElements},
      {"ScatterND", LowerScatterNd},
      {"TensorScatter", LowerTensorScatter},
      {"OneHot", LowerOneHot},
      {"Compress", LowerCompress},
      {"NonZero", [](C c) -> Results { return Stack(TruePositions(WithRank(c.input(), 1)), 0); }},
      {"TopK", LowerTopK},
      {"Unique", LowerUnique},
      {"NonMaxSuppression", LowerSuppression},
      {"ReverseSequence",
       [](C c) -> Results {
         return ReverseSequences(c.input(), c.input(1), WrapAxis(c.integer("time_axis"), 2),
                                 WrapAxis(c.integer("batch_axis", 1), 2));
       }},
  };
}

}  // namespace tallow::compiler::onnx
