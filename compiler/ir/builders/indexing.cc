#include "compiler/ir/builders/indexing.h"

#include <cmath>

#include "compiler/ir/builders/control_flow.h"
#include "compiler/ir/builders/movement.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler {

Expr Embedding(Expr table, Expr indices) {
  const Expr rows = Index(table, {indices}, 0);
  rows.value()->producer->is_embedding = true;
  return rows;
}

Expr Scatter(Expr x, Expr index, Expr updates, int axis, ops::Combine combine) {
  return x.builder().Emit(ops::kScatter, {x, Expand(updates, index.shape()), index}, x.type(),
                          x.shape(), ops::ScatterAttrs{axis, combine});
}

Expr FirstTruePositions(Expr mask, const SymInt& count) {
  return mask.builder().Emit(ops::kNonzero, {mask}, DType::kInt64, {count});
}

Expr FlatTruePositions(Expr mask) {
  const Expr flat = Flatten(Cast(mask, DType::kBool));
  const SymInt count = mask.builder().Bind(Reduce(ops::kSum, Cast(flat, DType::kInt64), {0}),
                                           {0, std::max<int64_t>(flat.size(0).bounds().max, 0)});
  return FirstTruePositions(flat, count);
}

List<Expr> TruePositions(Expr mask) {
  Expr rest = FlatTruePositions(mask);
  List<Expr> positions(mask.rank());
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    positions[axis] = rest % mask.size(axis);
    rest = rest / mask.size(axis);
  }
  positions.at(0) = rest;
  return positions;
}

Expr ArgExtreme(Expr x, int axis, bool largest) {
  return x.builder().Emit(largest ? ops::kArgMax : ops::kArgMin, {Cast(x, ComputeType(x.type()))},
                          DType::kInt64, WithSize(x.shape(), axis, 1), ops::AxisAttrs{axis});
}

Expr ArgSort(Expr x, int axis, bool descending, const SymInt& count) {
  return x.builder().Emit(ops::kArgSort, {Cast(x, ComputeType(x.type()))}, DType::kInt64,
                          WithSize(x.shape(), axis, count), ops::ArgSortAttrs{axis, descending});
}

Expr SearchSorted(Expr bounds, Expr values, bool right) {
  const DType type = ComputeType(bounds.type());
  const SymInt rows = Count(bounds.shape(), 0, bounds.rank() - 1);
  const Dims shape = {rows, Count(values.shape(), bounds.rank() - 1)};
  const List<Expr> inputs = {Reshape(Cast(bounds, type), {rows, bounds.size(-1)}),
                             Reshape(Cast(values, type), shape)};
  return Reshape(bounds.builder().Emit(ops::kSearchSorted, inputs, DType::kInt64, shape,
                                       ops::SearchAttrs{right}),
                 values.shape());
}

Expr IsIn(Expr x, Expr set) {
  set = Flatten(set);
  const SymInt count = set.size(0);
  const Expr sorted = Gather(set, ArgSort(set, 0, false, count), 0);
  // NaN sorts last, and would lead the search past everything.
  const Expr bounds =
      IsFloat(set.type()) ? Where(sorted != sorted, Like(set, HUGE_VAL), sorted) : sorted;
  const Expr place = SearchSorted(bounds, x, false);
  return (place < count) & (Index(Pad(sorted, {0, 1}, Like(set, 0)), {place}, 0) == x);
}

Expr SuppressBoxes(Expr boxes, Expr scores, double most_overlap, Expr groups) {
  const SymInt& count = scores.size(0);
  const Expr order = ArgSort(scores, 0, true, count);
  const Expr by_group = groups ? ArgSort(Gather(groups, order, 0), 0, false, count) : Expr();
  const Expr turns = groups ? Gather(order, by_group, 0) : order;
  const List<Expr> inputs = {Cast(Index(boxes, {turns}, 0), ComputeType(boxes.type())),
                             groups ? Cast(Gather(groups, turns, 0), DType::kInt64) : Expr()};
  Expr keep = boxes.builder().Emit(ops::kSuppressBoxes, inputs, DType::kBool, {count},
                                   ops::SuppressBoxesAttrs{most_overlap});
  if (groups) keep = IndexPut(keep, {by_group}, keep, 0);
  return Index(order, {FlatTruePositions(keep)}, 0);
}

std::pair<Expr, Expr> RunningExtreme(Expr x, int axis, bool largest) {
  const Operator& op = largest ? ops::kCumMax : ops::kCumMin;
  const Expr wide = Cast(x, ComputeType(x.type()));
  const List<Expr> results =
      x.builder().EmitAll(op, {wide}, {{wide.type(), x.shape()}, {DType::kInt64, x.shape()}},
                          Encode(op, ops::AxisAttrs{axis}));
  return {Cast(results[0], x.type()), results[1]};
}

Expr CountBins(Expr bins, Expr weights, const SymInt& count) {
  const List<Expr> inputs = {Flatten(Cast(bins, ComputeType(bins.type()))),
                             weights ? Flatten(Cast(weights, DType::kFloat64)) : Expr()};
  return bins.builder().Emit(ops::kCountBins, inputs, DType::kFloat64, {count});
}

Expr Changes(Expr x, int axis) {
  const SymInt rest = Max(x.size(axis) - 1, 0);
  const SymInt first = x.size(axis) - rest;
  const Expr differ = Slice(x, axis, first, rest) != Slice(x, axis, 0, rest);
  return Pad(differ, WithSize(Dims(x.shape().size() * 2, 0), 2 * axis, first), Like(differ, 1));
}

namespace {

// Stable sorts by each column in turn, from the last.
Expr OrderOfRows(Expr rows) {
  const SymInt& count = rows.size(0);
  if (rows.size(1) == 1) return ArgSort(Flatten(rows), 0, false, count);
  return For(rows.builder(), rows.size(1), {rows.builder().Iota(count), rows},
             [&](Builder& /*b*/, const List<Expr>& in) {
               const Expr keys = Index(in[1], {in[0], (rows.size(1) - 1) - in[2]}, 0);
               return List<Expr>{Gather(in[0], ArgSort(keys, 0, false, count), 0)};
             })[0];
}

}  // namespace

std::pair<Expr, Expr> FindUnique(Expr x, int axis, bool sorts) {
  const Expr moved = MoveAxis(x, axis, 0);
  const SymInt& count = x.size(axis);
  const Expr rows = Reshape(moved, {count, Count(moved.shape(), 1)});
  const Expr order = sorts ? OrderOfRows(rows) : x.builder().Iota(count);
  const Expr changes = Cast(Changes(sorts ? Index(rows, {order}, 0) : rows, 0), DType::kInt64);
  const Expr is_first = Flatten(Reduce(ops::kSum, changes, {1})) != 0;
  const Expr firsts = Gather(order, FlatTruePositions(is_first), 0);
  const Expr runs = Apply(ops::kCumSum, Cast(is_first, DType::kInt64), ops::AxisAttrs{0}) - 1;
  return {firsts, IndexPut(runs, {order}, runs, 0)};
}

std::pair<Expr, Expr> FindUniqueInOrder(Expr x, int axis) {
  const auto [firsts, inverse] = FindUnique(x, axis, true);
  const Expr order = ArgSort(firsts, 0, false, firsts.size(0));
  const Expr places = IndexPut(order, {order}, x.builder().Iota(order.size(0)), 0);
  return {Gather(firsts, order, 0), Gather(places, inverse, 0)};
}

Expr FirstOfEachGroup(Expr groups, Expr most) {
  const Expr order = ArgSort(groups, 0, false, groups.size(0));
  const Expr sorted = Gather(groups, order, 0);
  const Expr ranks = groups.builder().Iota(groups.size(0)) - SearchSorted(sorted, sorted, false);
  return Gather(order, FlatTruePositions(ranks < most), 0);
}

Expr Take(Expr x, Expr indices, int axis, int batch) {
  if (batch == 0) return Index(x, {indices}, axis, true);
  Ensure(batch <= axis && batch <= indices.rank(), "the batch comes before the axis");
  const SymInt rows = Count(x.shape(), 0, batch);
  const SymInt outer = Count(x.shape(), batch, axis);
  const Expr table = Reshape(x, {rows, outer, x.size(axis), Count(x.shape(), axis + 1)});
  const List<Expr> places = {AlongAxis(x.builder().Iota(rows), 0, 3),
                             AlongAxis(x.builder().Iota(outer), 1, 3),
                             Reshape(indices, {rows, 1, Count(indices.shape(), batch)})};
  Dims shape(x.shape().begin(), x.shape().position(axis));
  shape.insert(shape.end(), indices.shape().position(batch), indices.shape().end());
  shape.insert(shape.end(), x.shape().position(axis + 1), x.shape().end());
  return Reshape(Index(table, places, 0, true), shape);
}

namespace {

List<Expr> Coordinates(Expr x, Expr indices, int batch) {
  const int64_t count = FixedValue(indices.size(-1));
  Ensure(batch >= 0 && batch < indices.rank() && count > 0 && batch + count <= x.rank(),
         "there is a dimension for each coordinate");
  List<Expr> all;
  for (int axis = 0; axis < batch; ++axis)
    all.push_back(AlongAxis(x.builder().Iota(indices.size(axis)), axis, indices.rank() - 1));
  for (int64_t i = 0; i < count; ++i) all.push_back(Select(indices, indices.rank() - 1, i));
  return all;
}

}  // namespace

Expr GatherNd(Expr x, Expr indices, int batch) {
  return Index(x, Coordinates(x, indices, batch), 0, true);
}

Expr ScatterNd(Expr x, Expr indices, Expr updates, ops::Combine combine) {
  return IndexPut(x, Coordinates(x, indices, 0), updates, 0, combine, true);
}

Expr OneHot(Expr indices, const SymInt& depth, int axis, Expr on, Expr off) {
  const Expr classes = AlongAxis(indices.builder().Iota(depth), axis, indices.rank() + 1);
  return Where(Unsqueeze(Cast(indices, DType::kInt64), axis) == classes, on, off);
}

Expr ReverseSequences(Expr x, Expr lengths, int time_axis, int batch_axis) {
  const Expr time = AlongAxis(x.builder().Iota(x.size(time_axis)), time_axis, x.rank());
  const Expr ends = AlongAxis(Cast(lengths, DType::kInt64), batch_axis, x.rank());
  return Gather(x, Expand(Where(time < ends, ends - 1 - time, time), x.shape()), time_axis);
}

Expr Cumulative(const Operator& op, Expr x, int axis, bool is_exclusive, bool is_reversed) {
  if (is_reversed) return Flip(Cumulative(op, Flip(x, axis), axis, is_exclusive, false), axis);
  if (is_exclusive) {
    const Dims before = WithSize(Dims(2 * x.shape().size(), 0), 2 * axis, 1);
    x = Slice(Pad(x, before, Like(x, &op == &ops::kCumSum ? 0 : 1)), axis, 0, x.size(axis));
  }
  return Apply(op, x, ops::AxisAttrs{axis});
}

}  // namespace tallow::compiler
