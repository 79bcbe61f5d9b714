#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {

Expr Full(Builder& builder, const Dims& shape, double value, DType type) {
  return Expand(builder.Real(value, type), shape);
}

Expr Range(KnownValues& known, Expr start, Expr end, Expr step) {
  start = Reshape(start, {});
  step = Reshape(step, {});
  const DType wide = IsFloat(start.type()) ? DType::kFloat64 : DType::kInt64;
  const Expr span = Cast(Reshape(end, {}), wide) - Cast(start, wide);
  const std::optional<Dims> steps = known.Sizes(step);
  const bool is_one = steps == Dims{1};
  Expr count = span;
  if (IsFloat(wide)) {
    count = Cast(Apply(ops::kCeil, span / Cast(step, wide)), DType::kInt64);
  } else if (!is_one) {
    count = -Apply(ops::kFloorDivide, -span, Cast(step, wide));
  }
  const bool is_first_zero = known.Sizes(start) == Dims{0};
  const SymInt length = known.Read(Apply(ops::kMaximum, count, Like(count, 0)), {0, kUnbounded})[0];
  const Expr index = Cast(start.builder().Iota(length), start.type());
  const Expr scaled = is_one ? index : index * step;
  return is_first_zero ? scaled : scaled + start;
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

Expr ReshapeInferring(Expr x, Dims shape) {
  const auto open = std::find(shape.begin(), shape.end(), SymInt(-1));
  if (open != shape.end()) {
    *open = 1;
    *open = Count(shape) == 0 ? 0 : Count(x.shape()) / Count(shape);
  }
  return Reshape(x, shape);
}

Expr DropAxes(Expr x, List<int> axes) {
  std::sort(axes.rbegin(), axes.rend());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  Dims shape = x.shape();
  for (const int axis : axes) shape.erase_at(axis);
  return Reshape(x, shape);
}

Expr DropOnes(Expr x) {
  List<int> axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const SymInt& size = x.size(axis);
    if (size.hint() == 1) axes.push_back(axis);
    if (size.hint() != 1)
      x.builder().Guard(1 - IsEqual(size, 1), Text(size, " != 1, as it is squeezed"));
  }
  return DropAxes(x, axes);
}

Expr Stack(List<Expr> parts, int axis) {
  for (Expr& part : parts) part = Unsqueeze(part, axis);
  return Concat(parts, axis);
}

List<Expr> Split(Expr x, int axis, const Dims& lengths) {
  List<Expr> parts;
  SymInt start = 0;
  for (const SymInt& length : lengths) {
    parts.push_back(Slice(x, axis, start, length));
    start = start + length;
  }
  if ((start - x.size(axis)).is_constant() && start != x.size(axis))
    Unsupported(Text("its parts add up to ", start, ", and not ", x.size(axis)));
  x.builder().Guard(IsEqual(start, x.size(axis)), Text(start, " == ", x.size(axis)));
  return parts;
}

Expr Tile(Expr x, const Dims& times) {
  for (int axis = 0; axis < x.rank(); ++axis) x = RepeatAxis(x, axis, times[axis], true);
  return x;
}

Expr Flip(Expr x, int axis) { return Slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Expr SliceBetween(Expr x, int axis, const std::optional<SymInt>& start,
                  const std::optional<SymInt>& end, int64_t step) {
  if (step == 0) Unsupported("its step is 0");
  step = std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX);
  const SymInt& size = x.size(axis);
  const SymInt least = step < 0 ? -1 : 0;
  const auto place = [&](const std::optional<SymInt>& index, bool is_high) {
    if (index && index->is_constant()) {
      // Exporters write such numbers for an open end.
      constexpr int64_t kFar = 1'000'000'000;
      if (index->constant() >= kFar || index->constant() <= -kFar)
        return index->constant() > 0 ? size + least : least;
    }
    if (!index) return is_high ? size + least : least;
    return Min(Max(Wrapped(*index, size), least), size + least);
  };
  const SymInt first = place(start, step < 0);
  const SymInt last = place(end, step > 0);
  // Where the ends need no clamps for it, the size stands in the length only once.
  const bool skips = step > 0 && start && start->bounds().min >= 0;
  const bool cuts = step > 0 && end && end->bounds().max < 0 && end->bounds().min > -INT32_MAX;
  const SymInt span =
      step < 0 ? first - last
               : (cuts ? size + *end : last) - (skips ? Min(*start, kMaxTensorBytes) : first);
  // No size is negative, even where its formula's bounds allow that.
  const SymInt length = (span == size ? span : Max(span, 0)) + (std::abs(step) - 1);
  return Slice(x, axis, first, length / std::abs(step), step);
}

Expr DepthToSpace(Expr x, const SymInt& block, bool blocks_are_inner) {
  const SymInt rows = x.size(0) * x.size(1);
  const SymInt channels = x.size(3) / (block * block);
  const Expr moved =
      blocks_are_inner
          ? Permute(Reshape(x, {rows, x.size(2), channels, block, block}), {0, 3, 1, 4, 2})
          : Transpose(Reshape(x, {rows, x.size(2), block, block * channels}), 1, 2);
  return Reshape(moved, {x.size(0), x.size(1) * block, x.size(2) * block, channels});
}

Expr SpaceToDepth(Expr x, const SymInt& block, bool blocks_are_inner) {
  const Dims shape = {x.size(0), x.size(1) / block, x.size(2) / block, x.size(3) * block * block};
  const Expr split = Reshape(x, {shape[0] * shape[1], block, shape[2], block, x.size(3)});
  return Reshape(blocks_are_inner ? Permute(split, {0, 2, 4, 1, 3}) : Transpose(split, 1, 2),
                 shape);
}

}  // namespace tallow::compiler
