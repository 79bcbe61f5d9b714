// Builders that make tensors, and that view, repeat or pad them.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

Expr Full(Builder& builder, const Dims& shape, double value, DType type);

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

}  // namespace tallow::compiler
