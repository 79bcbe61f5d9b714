#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {

Expr Full(Builder& builder, const Dims& shape, double value, DType type) {
  return Expand(builder.Real(value, type), shape);
}

Expr WithLength(Expr x, int axis, const SymInt& length) {
  const Expr kept = Slice(x, axis, 0, Min(length, x.size(axis)));
  return Pad(kept, WithSize(Dims(x.shape().size() * 2, 0), axis * 2 + 1, length - kept.size(axis)),
             Like(x, 0));
}

Expr KeepTriangle(Expr x, bool is_upper, const SymInt& diagonal) {
  const Expr column = x.builder().Iota(x.size(-1));
  const Expr edge = Unsqueeze(x.builder().Iota(x.size(-2)), 1) + diagonal;
  return Where(is_upper ? column >= edge : column <= edge, x, Like(x, 0));
}

SymInt Wrapped(const SymInt& index, const SymInt& size) { return index + IsLess(index, 0) * size; }

SymInt SliceEnd(const SymInt& index, const SymInt& size) {
  if (index.is_constant() && index.constant() >= kMaxTensorBytes) return size;
  if (index.is_constant() && index.constant() <= -kMaxTensorBytes) return 0;
  return Min(Max(Wrapped(index, size), 0), size);
}

ops::AsStridedAttrs<SymInt> AsStridedAttrsOf(const SymInt& offset, const Dims& strides) {
  if (strides.size() > kMaxRank)
    Unsupported(Text("a tensor has ", strides.size(), " dimensions, and the limit is ", kMaxRank));
  ops::AsStridedAttrs<SymInt> attrs = {offset};
  for (const SymInt& stride : strides) attrs.strides.Append(stride);
  return attrs;
}

Expr AsStrided(Expr x, const SymInt& offset, const Dims& shape, const Dims& strides) {
  return x.builder().Emit(ops::kAsStrided, {x}, x.type(), shape, AsStridedAttrsOf(offset, strides));
}

Expr Diagonal(Expr x, int first, int second, const SymInt& offset) {
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == first || axis == second) continue;
    shape.push_back(x.size(axis));
    strides.push_back(Count(x.shape(), axis + 1));
  }
  const SymInt row = Max(-offset, 0);
  const SymInt column = Max(offset, 0);
  const SymInt row_stride = Count(x.shape(), first + 1);
  const SymInt column_stride = Count(x.shape(), second + 1);
  shape.push_back(Max(Min(x.size(first) - row, x.size(second) - column), 0));
  strides.push_back(row_stride + column_stride);
  return AsStrided(x, row * row_stride + column * column_stride, shape, strides);
}

Expr Unfold(Expr x, int axis, const SymInt& size, const SymInt& step) {
  Dims shape = WithSize(x.shape(), axis, (x.size(axis) - size) / step + 1);
  Dims strides;
  for (int i = 0; i < x.rank(); ++i) strides.push_back(Count(x.shape(), i + 1));
  shape.push_back(size);
  strides.push_back(SymInt(strides[axis]));
  strides[axis] = strides[axis] * step;
  return AsStrided(x, 0, shape, strides);
}

Expr RepeatAxis(Expr x, int axis, const SymInt& times, bool whole) {
  if (times == 1) return x;
  const SymInt outer = Count(x.shape(), 0, axis + (whole ? 0 : 1));
  const SymInt inner = Count(x.shape(), axis + (whole ? 0 : 1));
  return Reshape(Expand(Reshape(x, {outer, 1, inner}), {outer, times, inner}),
                 WithSize(x.shape(), axis, x.size(axis) * times));
}

Expr PadWithMode(Expr x, const List<ops::Padding<SymInt>>& amounts, PadMode mode, Expr fill) {
  const auto cuts = [](const ops::Padding<SymInt>& p) {
    return std::min(p.before.bounds().min, p.after.bounds().min) < 0;
  };
  if (mode != PadMode::kConstant && std::none_of(amounts.begin(), amounts.end(), cuts)) {
    ops::PadEdgesAttrs<SymInt> attrs = {mode == PadMode::kReflect     ? ops::kMirror
                                        : mode == PadMode::kReplicate ? ops::kRepeatEdge
                                                                      : ops::kWrap};
    for (const auto& amount : amounts) attrs.pad.padding.Append(amount);
    const Dims shape = attrs.pad.ResultShape(x.shape());
    return shape == x.shape() ? x : x.builder().Emit(ops::kPadEdges, {x}, x.type(), shape, attrs);
  }
  Dims padding(x.shape().size() * 2, 0);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    auto [before, after] = amounts[axis];
    if (before == 0 && after == 0) continue;
    const SymInt length = x.size(axis) + before + after;
    if (mode == PadMode::kConstant || mode == PadMode::kCircular) {
      // These two cut first.
      const SymInt start = Min(Max(-before, 0), x.size(axis));
      x = Slice(x, axis, start, Max(x.size(axis) - start + Min(after, 0), 0));
      before = Min(Max(before, 0), length - x.size(axis));
    }
    if (mode == PadMode::kConstant) {
      padding[axis * size_t{2}] = before;
      padding[axis * size_t{2} + 1] = length - x.size(axis) - before;
      continue;
    }
    const SymInt last = x.size(axis) - 1;
    Expr source = x.builder().Iota(length) - before;
    if (mode == PadMode::kReflect) {
      source = last - Apply(ops::kAbs, last - Apply(ops::kAbs, source));
    } else if (mode == PadMode::kReplicate) {
      source =
          Apply(ops::kMinimum, Apply(ops::kMaximum, source, Like(source, 0)), Like(source, last));
    } else {
      source = source % x.size(axis);
    }
    x = Index(x, {source}, axis);
  }
  return Pad(x, padding, fill);
}

}  // namespace tallow::compiler
