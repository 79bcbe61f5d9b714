// Builders that find positions, or use them.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// The rows of a table of weights, which the compiler may quantize.
Expr Embedding(Expr table, Expr indices);
// The updates broadcast to the index's shape.
Expr Scatter(Expr x, Expr index, Expr updates, int axis, ops::Combine combine);

// The flat positions of the first `count` true elements, filled up with -1.
Expr FirstTruePositions(Expr mask, const SymInt& count);
// These two end a stage. The second gives an index for each dimension of the mask.
Expr FlatTruePositions(Expr mask);
List<Expr> TruePositions(Expr mask);

// The axis stays, with size 1.
Expr ArgExtreme(Expr x, int axis, bool largest);
// The first `count` positions in a stable order where NaN is largest.
Expr ArgSort(Expr x, int axis, bool descending, const SymInt& count);
// The positions of the boxes that survive non-maximum suppression, best first. It ends a stage.
// Boxes of different groups leave each other alone. Those are optional.
Expr SuppressBoxes(Expr boxes, Expr scores, double most_overlap, Expr groups = {});
// The largest or least element so far, and its position.
std::pair<Expr, Expr> RunningExtreme(Expr x, int axis, bool largest);
// In float64. Elements outside the bins are left out, and the weights are optional.
Expr CountBins(Expr bins, Expr weights, const SymInt& count);

// How many of the bounds come before each value. They are one row, or one for each row of values.
Expr SearchSorted(Expr bounds, Expr values, bool right);
Expr IsIn(Expr x, Expr set);

// Whether each element differs from the one before it. The first does.
Expr Changes(Expr x, int axis);
// Where each distinct slice along the axis first stands, and which of those each slice is. Unless
// it `sorts`, only neighbours are compared. It ends a stage.
std::pair<Expr, Expr> FindUnique(Expr x, int axis, bool sorts);
// The same two in the order in which the slices first appear.
std::pair<Expr, Expr> FindUniqueInOrder(Expr x, int axis);
// The positions of the first `most` elements of each group, group by group. It ends a stage.
Expr FirstOfEachGroup(Expr groups, Expr most);

// In these three, x and the indices share their first `batch` dimensions, and a negative index
// counts from the end.
Expr Take(Expr x, Expr indices, int axis, int batch = 0);
// The last dimension of the indices holds coordinates.
Expr GatherNd(Expr x, Expr indices, int batch = 0);
Expr ScatterNd(Expr x, Expr indices, Expr updates, ops::Combine combine);

// An index that is out of range gives only `off`.
Expr OneHot(Expr indices, const SymInt& depth, int axis, Expr on, Expr off);
// Reverses the first `lengths` elements of each sequence.
Expr ReverseSequences(Expr x, Expr lengths, int time_axis, int batch_axis);
// kCumSum or kCumProd. An exclusive one leaves out each element itself.
Expr Cumulative(const Operator& op, Expr x, int axis, bool is_exclusive, bool is_reversed);

}  // namespace tallow::compiler
