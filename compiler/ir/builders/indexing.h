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

}  // namespace tallow::compiler
