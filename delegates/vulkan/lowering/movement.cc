#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/strided.h"
#include "kernels/portable/shapes.h"

namespace tallow::vulkan {
namespace {

using ops::Decode;

Strided InputOf(Lowering& l, size_t index) {
  return Strided::Contiguous(l.Input(index), l.call().input(index).shape);
}

Strided ResultOf(Lowering& l) { return Strided::Contiguous(l.Result(), l.call().output().shape); }

// The result is a view, if its elements lie in order.
void TakeFrom(Lowering& l, const Strided& source) {
  const Shape& shape = l.call().output().shape;
  bool is_view = l.call().op->Has(kIsView);
  for (int i = 0; i < shape.rank; ++i)
    is_view &= shape[i] == 1 || source.strides[i] == shape.Count(i + 1, shape.rank);
  if (!is_view || !l.TakeAsResult(source.ref)) Copy(l, shape, ResultOf(l), source);
}

Strided SliceOf(const KernelContext& call, const Strided& whole, const Shape& part) {
  const auto [axis, start, step] = Decode<ops::SliceAttrs>(call);
  Strided slice = whole.From(axis, start);
  if (part[axis] > 1) slice.strides[axis] *= step;
  return slice;
}

// Copies the input into the padded result, and gives where it lies.
Strided CopyInside(Lowering& l, const ops::PadAttrs<>& attrs) {
  Strided inside = ResultOf(l);
  for (int i = 0; i < attrs.padding.size(); ++i) inside = inside.From(i, attrs.padding[i].before);
  Copy(l, l.call().input(0).shape, inside, InputOf(l, 0));
  return inside;
}

}  // namespace

void LowerReshape(Lowering& l) {
  if (!l.TakeAsResult(l.Input(0).As(l.call().output().type))) LowerCopy(l);
}

void LowerCopy(Lowering& l) {
  Copy(l, static_cast<int64_t>(l.call().output().bytes()), l.Result().As(DType::kUInt8),
       l.Input(0).As(DType::kUInt8));
}

void LowerExpand(Lowering& l) {
  TakeFrom(l, Strided::Broadcast(l.Input(0), l.call().input(0).shape, l.call().output().rank()));
}

void LowerPermute(Lowering& l) {
  const Strided input = InputOf(l, 0);
  Strided permuted = {input.ref};
  const auto order = Decode<ops::PermuteAttrs>(l.call()).order;
  for (int i = 0; i < order.size(); ++i) permuted.strides[i] = input.strides[order[i]];
  TakeFrom(l, permuted);
}

void LowerSlice(Lowering& l) {
  TakeFrom(l, SliceOf(l.call(), InputOf(l, 0), l.call().output().shape));
}

void LowerSliceScatter(Lowering& l) {
  const Shape& part = l.call().input(1).shape;
  l.UpdatedResult();
  if (part.Count() > 0) Copy(l, part, SliceOf(l.call(), ResultOf(l), part), InputOf(l, 1));
}

void LowerAsStrided(Lowering& l) {
  const auto [offset, strides] = Decode<ops::AsStridedAttrs>(l.call());
  Strided source = {l.Input(0).Plus(offset)};
  std::copy(strides.begin(), strides.end(), source.strides.begin());
  TakeFrom(l, source);
}

void LowerConcat(Lowering& l) {
  const int axis = ops::AxisOf(l.call());
  Strided target = ResultOf(l);
  for (size_t i = 0; i < l.call().input_count(); ++i) {
    const Shape& part = l.call().input(i).shape;
    Copy(l, part, target, InputOf(l, i));
    target = target.From(axis, part[axis]);
  }
}

void LowerPad(Lowering& l) {
  Copy(l, l.call().output().shape, ResultOf(l), {l.Input(1)});
  CopyInside(l, Decode<ops::PadAttrs>(l.call()));
}

// Each border is copied from what the result holds by then.
void LowerPadEdges(Lowering& l) {
  const auto attrs = Decode<ops::PadEdgesAttrs>(l.call());
  const int mode = attrs.mode;
  Shape shape = l.call().input(0).shape;
  Strided filled = CopyInside(l, attrs.pad);
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    const auto [before, after] = attrs.pad.padding[axis];
    const int64_t size = shape[axis];
    const auto copy = [&](int64_t length, int64_t to, int64_t mirrored, int64_t wrapped,
                          int64_t edge) {
      Strided source = filled.From(axis, mode == ops::kMirror ? mirrored
                                         : mode == ops::kWrap ? wrapped
                                                              : edge);
      source.strides[axis] *= mode == ops::kMirror ? -1 : mode == ops::kWrap ? 1 : 0;
      Copy(l, ops::WithSize(shape, axis, length), filled.From(axis, to), source);
    };
    copy(before, -before, before, size - before, 0);
    copy(after, size, size - 2, 0, size - 1);
    filled = filled.From(axis, -before);
    shape[axis] += before + after;
  }
}

}  // namespace tallow::vulkan
