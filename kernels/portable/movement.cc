// Operators that move elements without looking at them.
#include "kernels/portable/movement.h"

#include "kernels/portable/shapes.h"

namespace tallow::ops {
namespace {

void CopyPortably(const KernelContext& call, const Shape& shape, const Strided& to,
                  const Strided& from) {
  CopyStrided(shape, to, from, ElementBytes(call.output().type));
}

template <void kCopies(const KernelContext&, CopyFunction)>
Status Portably(const KernelContext& call) {
  kCopies(call, CopyPortably);
  return {};
}

void Fill(const KernelContext& call, const Strided& source, CopyFunction copy) {
  copy(call, call.output().shape, Contiguous(call.output()), source);
}

Status CheckReshape(const KernelContext& call) {
  TALLOW_REQUIRE(call, call.input(0).count() == call.output().count());
  return call.ExpectOutput(call.input(0).type, call.output().shape);
}

Status CheckBitcast(const KernelContext& call) {
  TALLOW_REQUIRE(call, call.input(0).bytes() == call.output().bytes());
  return {};
}

Status RunCopy(const KernelContext& call) {
  CopyContents(call.output(), call.input(0));
  return {};
}

Status CheckExpand(const KernelContext& call) {
  TALLOW_REQUIRE(call, BroadcastsTo(call.input(0).shape, call.output().shape));
  return call.ExpectOutput(call.input(0).type, call.output().shape);
}

void CopiesOfExpand(const KernelContext& call, CopyFunction copy) {
  Fill(call, Broadcast(call.input(0), call.output().rank()), copy);
}

Status CheckPermute(const KernelContext& call) {
  const Tensor& input = call.input(0);
  const auto attrs = Decode<PermuteAttrs>(call);
  TALLOW_REQUIRE(call, attrs.order.size() == input.rank());
  bool taken[kMaxRank] = {};
  for (const int axis : attrs.order) {
    TALLOW_REQUIRE(call, IsAxis(axis, input) && !taken[axis]);
    taken[axis] = true;
  }
  return call.ExpectOutput(input.type, attrs.ResultShape(input.shape));
}

void CopiesOfPermute(const KernelContext& call, CopyFunction copy) {
  const Strided input = Contiguous(call.input(0));
  Strided permuted = {input.data};
  const auto order = Decode<PermuteAttrs>(call).order;
  for (int i = 0; i < order.size(); ++i) permuted.strides[i] = input.strides[order[i]];
  Fill(call, permuted, copy);
}

// That `part` is the slice of input 0 which the call's axis, start and step describe.
Status CheckSliceOf(const KernelContext& call, const Tensor& part) {
  const Tensor& whole = call.input(0);
  const auto [axis, start, step] = Decode<SliceAttrs>(call);
  TALLOW_REQUIRE(call, IsAxis(axis, whole) && part.rank() == whole.rank());
  const int64_t size = whole.shape[axis];
  const int64_t length = part.shape[axis];
  TALLOW_REQUIRE(call, part.type == whole.type);
  TALLOW_REQUIRE(call, part.shape == WithSize(whole.shape, axis, length));
  if (length == 0) return {};
  if (start < 0 || start >= size) return TALLOW_REJECT(call, "an index within the dimension");
  TALLOW_REQUIRE(call, step != 0 && length - 1 <= (step > 0 ? size - 1 - start : -start) / step);
  return {};
}

Strided SliceOf(const KernelContext& call, const Tensor& whole, const Tensor& part) {
  Strided slice = Contiguous(whole);
  const auto [axis, start, step] = Decode<SliceAttrs>(call);
  slice.data += start * slice.strides[axis];
  if (part.shape[axis] > 1) slice.strides[axis] *= step;
  return slice;
}

Status CheckSlice(const KernelContext& call) { return CheckSliceOf(call, call.output()); }

void CopiesOfSlice(const KernelContext& call, CopyFunction copy) {
  Fill(call, SliceOf(call, call.input(0), call.output()), copy);
}

Status CheckSliceScatter(const KernelContext& call) {
  TALLOW_TRY(CheckSliceOf(call, call.input(1)));
  return CheckSameShape(call);
}

void CopiesOfSliceScatter(const KernelContext& call, CopyFunction copy) {
  const Tensor& part = call.input(1);
  CopyContents(call.output(), call.input(0));
  if (part.count() > 0)
    copy(call, part.shape, SliceOf(call, call.output(), part), Contiguous(part));
}

Status CheckAsStrided(const KernelContext& call) {
  const Tensor& output = call.output();
  const auto [offset, strides] = Decode<AsStridedAttrs>(call);
  TALLOW_REQUIRE(call, strides.size() == output.rank());
  if (output.count() > 0) {
    int64_t room = call.input(0).count() - 1;
    TALLOW_REQUIRE(call, offset >= 0 && offset <= room);
    room -= offset;
    for (int i = 0; i < output.rank(); ++i) {
      const int64_t steps = output.shape[i] - 1;
      if (steps == 0) continue;
      TALLOW_REQUIRE(call, strides[i] >= 0 && strides[i] <= room / steps);
      room -= strides[i] * steps;
    }
  }
  return call.ExpectOutput(call.input(0).type, output.shape);
}

void CopiesOfAsStrided(const KernelContext& call, CopyFunction copy) {
  const Tensor& output = call.output();
  const int64_t width = ElementBytes(output.type);
  const auto [offset, strides] = Decode<AsStridedAttrs>(call);
  Strided source = {call.input(0).as<uint8_t>() + offset * width};
  for (int i = 0; i < output.rank(); ++i) {
    if (output.shape[i] > 1) source.strides[i] = strides[i] * width;
  }
  Fill(call, source, copy);
}

Status CheckConcat(const KernelContext& call) {
  const Tensor& first = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), first) && HaveOneType(call));
  const int axis = AxisOf(call);
  int64_t length = 0;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Shape& shape = call.input(i).shape;
    TALLOW_REQUIRE(call, shape == WithSize(first.shape, axis, shape[axis]));
    length += shape[axis];
    TALLOW_REQUIRE(call, length <= kMaxTensorBytes);
  }
  return call.ExpectOutput(first.type, WithSize(first.shape, axis, length));
}

void CopiesOfConcat(const KernelContext& call, CopyFunction copy) {
  Strided target = Contiguous(call.output());
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& part = call.input(i);
    copy(call, part.shape, target, Contiguous(part));
    target.data += part.shape[AxisOf(call)] * target.strides[AxisOf(call)];
  }
}

Status CheckPadding(const KernelContext& call, const PadAttrs<>& attrs) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, attrs.padding.size() == input.rank());
  for (const auto& [before, after] : attrs.padding)
    TALLOW_REQUIRE(call,
                   std::min(before, after) >= 0 && std::max(before, after) <= kMaxTensorBytes);
  return call.ExpectOutput(input.type, attrs.ResultShape(input.shape));
}

Status CheckPad(const KernelContext& call) {
  TALLOW_REQUIRE(call, HaveOneType(call) && call.input(1).rank() == 0);
  PadAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  return CheckPadding(call, attrs);
}

// Copies the input, and then each border from the innermost out. source(axis, is_after, inside)
// gives a border's elements, where `inside` has the input's extent up to that axis.
template <typename Function>
void PadWith(const KernelContext& call, const PadAttrs<>& attrs, CopyFunction copy,
             const Function& source) {
  Shape shape = call.input(0).shape;
  Strided inside = Contiguous(call.output());
  for (int i = 0; i < shape.rank; ++i) inside.data += attrs.padding[i].before * inside.strides[i];
  copy(call, shape, inside, Contiguous(call.input(0)));
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    const auto [before, after] = attrs.padding[axis];
    Strided border = inside;
    border.data += shape[axis] * inside.strides[axis];
    copy(call, WithSize(shape, axis, after), border, source(axis, true, inside));
    border.data = inside.data - before * inside.strides[axis];
    copy(call, WithSize(shape, axis, before), border, source(axis, false, inside));
    inside = border;
    shape[axis] += before + after;
  }
}

void CopiesOfPad(const KernelContext& call, CopyFunction copy) {
  const Strided value = {call.input(1).as<uint8_t>()};
  if (call.input(0).count() == 0) return Fill(call, value, copy);
  PadWith(call, Decode<PadAttrs>(call), copy, [&](int, bool, const Strided&) { return value; });
}

Status CheckPadEdges(const KernelContext& call) {
  PadEdgesAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs) && attrs.mode >= kMirror && attrs.mode <= kWrap);
  TALLOW_TRY(CheckPadding(call, attrs.pad));
  for (int i = 0; i < attrs.pad.padding.size(); ++i) {
    const int64_t most = std::max(attrs.pad.padding[i].before, attrs.pad.padding[i].after);
    const int64_t needed = attrs.mode == kMirror ? most + 1 : attrs.mode == kWrap ? most : 1;
    if (most > 0 && call.input(0).shape[i] < needed)
      return TALLOW_REJECT(call, "padding that the dimension has the elements for");
  }
  return {};
}

void CopiesOfPadEdges(const KernelContext& call, CopyFunction copy) {
  const auto attrs = Decode<PadEdgesAttrs>(call);
  PadWith(call, attrs.pad, copy, [&](int axis, bool is_after, Strided inside) {
    const int64_t size = call.input(0).shape[axis];
    const auto [before, after] = attrs.pad.padding[axis];
    if ((is_after ? after : before) == 0) return inside;
    const int64_t start = attrs.mode == kMirror ? (is_after ? size - 2 : before)
                          : attrs.mode == kWrap ? (is_after ? 0 : size - before)
                                                : (is_after ? size - 1 : 0);
    inside.data += start * inside.strides[axis];
    inside.strides[axis] *= attrs.mode == kMirror ? -1 : attrs.mode == kWrap ? 1 : 0;
    return inside;
  });
}

constexpr Traits kViewTraits = kMovesElements | kIsView | kKeepsQuantization;

}  // namespace

void RunCopies(const KernelContext& call, CopyFunction copy) {
#define TALLOW_CASE(name) \
  if (call.op == &k##name) return CopiesOf##name(call, copy);
  TALLOW_COPYING_OPS(TALLOW_CASE)
#undef TALLOW_CASE
}

// These take their result's shape from the output. The memory plan makes a reshape a view, and
// keeps a copy apart from its input.
const Operator kReshape = {"reshape", kAnyType, {1}, CheckReshape, RunCopy, kViewTraits};
const Operator kCopy = {"copy", kAnyType, {1}, CheckSameShape, RunCopy, kMovesElements};
const Operator kBitcast = {"bitcast", kAnyType, {1}, CheckBitcast, RunCopy};
const Operator kExpand = {"expand",
                          kAnyType,
                          {1},
                          CheckExpand,
                          Portably<CopiesOfExpand>,
                          kMovesElements | kKeepsQuantization};

const Operator kPermute = Define<PermuteAttrs>("permute", kAnyType, {1}, CheckPermute,
                                               Portably<CopiesOfPermute>, kViewTraits);
const Operator kSlice = Define<SliceAttrs<>>("slice", kAnyType, {1}, CheckSlice,
                                             Portably<CopiesOfSlice>, kViewTraits | kIsAlongAxis);
// Inputs: tensor, the slice's new contents.
const Operator kSliceScatter =
    Define<SliceAttrs<>>("slice_scatter", kAnyType, {2}, CheckSliceScatter,
                         Portably<CopiesOfSliceScatter>, kMovesElements | kUpdatesInput);
const Operator kAsStrided = Define<AsStridedAttrs<>>("as_strided", kAnyType, {1}, CheckAsStrided,
                                                     Portably<CopiesOfAsStrided>, kMovesElements);
const Operator kConcat =
    Define<AxisAttrs>("concat", kAnyType, {{1, Arity::kMany}}, CheckConcat,
                      Portably<CopiesOfConcat>, kMovesElements | kIsAlongAxis | kHasInt8Form);
// Inputs: tensor, scalar to pad with.
const Operator kPad =
    Define<PadAttrs<>>("pad", kAnyType, {2}, CheckPad, Portably<CopiesOfPad>, kMovesElements);
const Operator kPadEdges =
    Define<PadEdgesAttrs<>>("pad_edges", kAnyType, {1}, CheckPadEdges, Portably<CopiesOfPadEdges>,
                            kMovesElements | kKeepsQuantization);

}  // namespace tallow::ops
