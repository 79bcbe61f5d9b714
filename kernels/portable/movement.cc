// Operators that move elements without looking at them.
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/strided.h"

namespace tallow::ops {
namespace {

Status Fill(const Tensor& output, const Strided& source) {
  CopyStrided(output.shape, Contiguous(output), source, ElementBytes(output.type));
  return {};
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

Status RunExpand(const KernelContext& call) {
  return Fill(call.output(), Broadcast(call.input(0), call.output().rank()));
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

Status RunPermute(const KernelContext& call) {
  const Strided input = Contiguous(call.input(0));
  Strided permuted = {input.data};
  const auto order = Decode<PermuteAttrs>(call).order;
  for (int i = 0; i < order.size(); ++i) permuted.strides[i] = input.strides[order[i]];
  return Fill(call.output(), permuted);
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

Status RunSlice(const KernelContext& call) {
  return Fill(call.output(), SliceOf(call, call.input(0), call.output()));
}

Status CheckSliceScatter(const KernelContext& call) {
  TALLOW_TRY(CheckSliceOf(call, call.input(1)));
  return CheckSameShape(call);
}

Status RunSliceScatter(const KernelContext& call) {
  const Tensor& part = call.input(1);
  CopyContents(call.output(), call.input(0));
  if (part.count() == 0) return {};
  CopyStrided(part.shape, SliceOf(call, call.output(), part), Contiguous(part),
              ElementBytes(part.type));
  return {};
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

Status RunAsStrided(const KernelContext& call) {
  const Tensor& output = call.output();
  const int64_t width = ElementBytes(output.type);
  const auto [offset, strides] = Decode<AsStridedAttrs>(call);
  Strided source = {call.input(0).as<uint8_t>() + offset * width};
  for (int i = 0; i < output.rank(); ++i) {
    if (output.shape[i] > 1) source.strides[i] = strides[i] * width;
  }
  return Fill(output, source);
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

Status RunConcat(const KernelContext& call) {
  Strided target = Contiguous(call.output());
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& part = call.input(i);
    CopyStrided(part.shape, target, Contiguous(part), ElementBytes(part.type));
    target.data += part.shape[AxisOf(call)] * target.strides[AxisOf(call)];
  }
  return {};
}

Status CheckPad(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, HaveOneType(call) && call.input(1).rank() == 0);
  PadAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs) && attrs.padding.size() == input.rank());
  for (const auto& [before, after] : attrs.padding)
    TALLOW_REQUIRE(call,
                   std::min(before, after) >= 0 && std::max(before, after) <= kMaxTensorBytes);
  return call.ExpectOutput(input.type, attrs.ResultShape(input.shape));
}

Status RunPad(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_TRY(Fill(call.output(), Broadcast(call.input(1), input.rank())));
  if (input.count() == 0) return {};
  Strided inside = Contiguous(call.output());
  const auto padding = Decode<PadAttrs>(call).padding;
  for (int i = 0; i < padding.size(); ++i) inside.data += padding[i].before * inside.strides[i];
  CopyStrided(input.shape, inside, Contiguous(input), ElementBytes(input.type));
  return {};
}

constexpr Traits kViewTraits = kMovesElements | kIsView | kKeepsQuantization;

}  // namespace

// These take their result's shape from the output. The memory plan makes a reshape a view, and
// keeps a copy apart from its input.
const Operator kReshape = {"reshape", kAnyType, {1}, CheckReshape, RunCopy, kViewTraits};
const Operator kCopy = {"copy", kAnyType, {1}, CheckSameShape, RunCopy, kMovesElements};
const Operator kBitcast = {"bitcast", kAnyType, {1}, CheckBitcast, RunCopy};
const Operator kExpand = {"expand",    kAnyType,  {1},
                          CheckExpand, RunExpand, kMovesElements | kKeepsQuantization};

const Operator kPermute =
    Define<PermuteAttrs>("permute", kAnyType, {1}, CheckPermute, RunPermute, kViewTraits);
const Operator kSlice =
    Define<SliceAttrs<>>("slice", kAnyType, {1}, CheckSlice, RunSlice, kViewTraits | kIsAlongAxis);
// Inputs: tensor, the slice's new contents.
const Operator kSliceScatter =
    Define<SliceAttrs<>>("slice_scatter", kAnyType, {2}, CheckSliceScatter, RunSliceScatter,
                         kMovesElements | kUpdatesInput);
const Operator kAsStrided = Define<AsStridedAttrs<>>("as_strided", kAnyType, {1}, CheckAsStrided,
                                                     RunAsStrided, kMovesElements);
const Operator kConcat = Define<AxisAttrs>("concat", kAnyType, {{1, Arity::kMany}}, CheckConcat,
                                           RunConcat, kMovesElements | kIsAlongAxis | kHasInt8Form);
// Inputs: tensor, scalar to pad with.
const Operator kPad = Define<PadAttrs<>>("pad", kAnyType, {2}, CheckPad, RunPad, kMovesElements);

}  // namespace tallow::ops
