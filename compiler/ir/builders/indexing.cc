#include "compiler/ir/builders/indexing.h"

#include <cmath>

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

}  // namespace tallow::compiler
