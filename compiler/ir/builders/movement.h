// Builders that make tensors, and that view, repeat or pad them.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler {

Expr Full(Builder& builder, const Dims& shape, double value, DType type);

// start, start + step, ... up to before the end, of three scalars.
Expr Range(KnownValues& known, Expr start, Expr end, Expr step);

// Cuts the axis to a length, or fills it up with zeros.
Expr WithLength(Expr x, int axis, const SymInt& length);
// The diagonal counts upwards from the main one.
Expr KeepTriangle(Expr x, bool is_upper, const SymInt& diagonal = 0);

// An index that counts from the end if it is negative.
SymInt Wrapped(const SymInt& index, const SymInt& size);
// The same, and clamped, as Python takes the ends of a slice.
SymInt SliceEnd(const SymInt& index, const SymInt& size);

// In elements.
ops::AsStridedAttrs<SymInt> AsStridedAttrsOf(const SymInt& offset, const Dims& strides);
Expr AsStrided(Expr x, const SymInt& offset, const Dims& shape, const Dims& strides);
// These two add a last dimension.
Expr Diagonal(Expr x, int first, int second, const SymInt& offset = 0);
Expr Unfold(Expr x, int axis, const SymInt& size, const SymInt& step);

// Repeats the whole axis, or else each of its elements.
Expr RepeatAxis(Expr x, int axis, const SymInt& times, bool whole);

enum class PadMode : uint8_t { kConstant, kReflect, kReplicate, kCircular };
// For each dimension. A negative amount cuts.
Expr PadWithMode(Expr x, const List<ops::Padding<SymInt>>& amounts, PadMode mode, Expr fill);

// One of the sizes may be -1, for whatever is left.
Expr ReshapeInferring(Expr x, Dims shape);
// The axes must have size 1.
Expr DropAxes(Expr x, List<int> axes);
// The rank must be fixed, so a free size has to be 1 in all runs or in none, as its hint is.
Expr DropOnes(Expr x);
Expr Stack(List<Expr> parts, int axis);
List<Expr> Split(Expr x, int axis, const Dims& lengths);
Expr Tile(Expr x, const Dims& times);
Expr Flip(Expr x, int axis);
// As x[start:end:step] in Python.
Expr SliceBetween(Expr x, int axis, const std::optional<SymInt>& start,
                  const std::optional<SymInt>& end, int64_t step);

// These two are channels-last. If `blocks_are_inner`, the channels of one block lie side by side.
Expr DepthToSpace(Expr x, const SymInt& block, bool blocks_are_inner = false);
Expr SpaceToDepth(Expr x, const SymInt& block, bool blocks_are_inner = false);

}  // namespace tallow::compiler
