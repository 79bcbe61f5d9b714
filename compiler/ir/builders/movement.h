// Builders that make tensors, and that view, repeat or pad them.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

Expr Full(Builder& builder, const Dims& shape, double value, DType type);

// An index that counts from the end if it is negative.
Size Wrapped(const Size& index, const Size& size);
// The same, and clamped, as Python takes the ends of a slice.
Size SliceEnd(const Size& index, const Size& size);

// In elements.
ops::AsStridedAttrs<Size> AsStridedAttrsOf(const Size& offset, const Dims& strides);
Expr AsStrided(Expr x, const Size& offset, const Dims& shape, const Dims& strides);
// These two add a last dimension.
Expr Diagonal(Expr x, int first, int second, const Size& offset = 0);
Expr Unfold(Expr x, int axis, const Size& size, const Size& step);

// Repeats the whole axis, or else each of its elements.
Expr RepeatAxis(Expr x, int axis, const Size& times, bool whole);

enum class PadMode : uint8_t { kConstant, kReflect, kReplicate, kCircular };
// For each dimension. A negative amount cuts.
Expr PadWithMode(Expr x, const List<ops::Padding<Size>>& amounts, PadMode mode, Expr fill);

}  // namespace tallow::compiler
