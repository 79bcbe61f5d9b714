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

Status CheckReshape(const Call& call) {
  TALLOW_REQUIRE(call, call.input(0).count() == call.output().count());
  return call.ExpectOutput(call.input(0).type, call.output().shape);
}

Status CheckBitcast(const Call& call) {
  TALLOW_REQUIRE(call, call.input(0).bytes() == call.output().bytes());
  return {};
}

Status RunCopy(const Call& call) {
  CopyContents(call.output(), call.input(0));
  return {};
}

Status CheckExpand(const Call& call) {
  TALLOW_REQUIRE(call, BroadcastsTo(call.input(0).shape, call.output().shape));
  return call.ExpectOutput(call.input(0).type, call.output().shape);
}

Status RunExpand(const Call& call) {
  return Fill(call.output(), Broadcast(call.input(0), call.output().rank()));
}

Status CheckPermute(const Call& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, static_cast<int>(call.int_count()) == input.rank());
  Shape shape;
  bool taken[kMaxRank] = {};
  for (int i = 0; i < input.rank(); ++i) {
    TALLOW_REQUIRE(call, IsAxis(call.integer(i), input) && !taken[call.axis(i)]);
    taken[call.axis(i)] = true;
    shape.Append(input.shape[call.axis(i)]);
  }
  return call.ExpectOutput(input.type, shape);
}

Status RunPermute(const Call& call) {
  const Strided input = Contiguous(call.input(0));
  Strided permuted = {input.data};
  for (size_t i = 0; i < call.int_count(); ++i) permuted.strides[i] = input.strides[call.axis(i)];
  return Fill(call.output(), permuted);
}

// That `part` is the slice of input 0 which the call's axis, start and step describe.
Status CheckSliceOf(const Call& call, const Tensor& part) {
  const Tensor& whole = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(call.integer(0), whole) && part.rank() == whole.rank());
  const int64_t size = whole.shape[call.axis()];
  const int64_t length = part.shape[call.axis()];
  const int64_t start = call.integer(1);
  const int64_t step = call.integer(2);
  TALLOW_REQUIRE(call, part.type == whole.type);
  TALLOW_REQUIRE(call, part.shape == WithSize(whole.shape, call.axis(), length));
  if (length == 0) return {};
  if (start < 0 || start >= size) return TALLOW_REJECT(call, "an index within the dimension");
  TALLOW_REQUIRE(call, step != 0 && length - 1 <= (step > 0 ? size - 1 - start : -start) / step);
  return {};
}

Strided SliceOf(const Call& call, const Tensor& whole, const Tensor& part) {
  Strided slice = Contiguous(whole);
  slice.data += call.integer(1) * slice.strides[call.axis()];
  if (part.shape[call.axis()] > 1) slice.strides[call.axis()] *= call.integer(2);
  return slice;
}

Status CheckSlice(const Call& call) { return CheckSliceOf(call, call.output()); }

Status RunSlice(const Call& call) {
  return Fill(call.output(), SliceOf(call, call.input(0), call.output()));
}

Status CheckSliceScatter(const Call& call) {
  TALLOW_TRY(CheckSliceOf(call, call.input(1)));
  return CheckSameShape(call);
}

Status RunSliceScatter(const Call& call) {
  const Tensor& part = call.input(1);
  CopyContents(call.output(), call.input(0));
  if (part.count() == 0) return {};
  CopyStrided(part.shape, SliceOf(call, call.output(), part), Contiguous(part),
              ElementBytes(part.type));
  return {};
}

Status CheckAsStrided(const Call& call) {
  const Tensor& output = call.output();
  TALLOW_REQUIRE(call, static_cast<int>(call.int_count()) == output.rank() + 1);
  if (output.count() > 0) {
    int64_t room = call.input(0).count() - 1;
    TALLOW_REQUIRE(call, call.integer(0) >= 0 && call.integer(0) <= room);
    room -= call.integer(0);
    for (int i = 0; i < output.rank(); ++i) {
      const int64_t steps = output.shape[i] - 1;
      if (steps == 0) continue;
      TALLOW_REQUIRE(call, call.integer(i + 1) >= 0 && call.integer(i + 1) <= room / steps);
      room -= call.integer(i + 1) * steps;
    }
  }
  return call.ExpectOutput(call.input(0).type, output.shape);
}

Status RunAsStrided(const Call& call) {
  const Tensor& output = call.output();
  const int64_t width = ElementBytes(output.type);
  Strided source = {call.input(0).as<uint8_t>() + call.integer(0) * width};
  for (int i = 0; i < output.rank(); ++i) {
    if (output.shape[i] > 1) source.strides[i] = call.integer(i + 1) * width;
  }
  return Fill(output, source);
}

Status CheckConcat(const Call& call) {
  const Tensor& first = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(call.integer(0), first) && HaveOneType(call));
  const int axis = call.axis();
  int64_t length = 0;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Shape& shape = call.input(i).shape;
    TALLOW_REQUIRE(call, shape == WithSize(first.shape, axis, shape[axis]));
    length += shape[axis];
    TALLOW_REQUIRE(call, length <= kMaxTensorBytes);
  }
  return call.ExpectOutput(first.type, WithSize(first.shape, axis, length));
}

Status RunConcat(const Call& call) {
  Strided target = Contiguous(call.output());
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& part = call.input(i);
    CopyStrided(part.shape, target, Contiguous(part), ElementBytes(part.type));
    target.data += part.shape[call.axis()] * target.strides[call.axis()];
  }
  return {};
}

Status CheckPad(const Call& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, HaveOneType(call) && call.input(1).rank() == 0);
  TALLOW_REQUIRE(call, call.int_count() == static_cast<size_t>(input.rank()) * 2);
  Shape shape = input.shape;
  for (int i = 0; i < input.rank() * 2; ++i) {
    TALLOW_REQUIRE(call, call.integer(i) >= 0 && call.integer(i) <= kMaxTensorBytes);
    shape[i / 2] += call.integer(i);
  }
  return call.ExpectOutput(input.type, shape);
}

Status RunPad(const Call& call) {
  const Tensor& input = call.input(0);
  TALLOW_TRY(Fill(call.output(), Broadcast(call.input(1), input.rank())));
  if (input.count() == 0) return {};
  Strided inside = Contiguous(call.output());
  for (size_t i = 0; i < call.int_count(); i += 2) {
    inside.data += call.integer(i) * inside.strides[i / 2];
  }
  CopyStrided(input.shape, inside, Contiguous(input), ElementBytes(input.type));
  return {};
}

constexpr Arity kAnyNumber = {0, Arity::kMany};

}  // namespace

// These take their result's shape from the output. The memory plan makes a reshape a view, and
// keeps a copy apart from its input.
const Operator kReshape = {"reshape", kAnyType, {1}, CheckReshape, RunCopy};
const Operator kCopy = {"copy", kAnyType, {1}, CheckSameShape, RunCopy};
const Operator kBitcast = {"bitcast", kAnyType, {1}, CheckBitcast, RunCopy};
const Operator kExpand = {"expand", kAnyType, {1}, CheckExpand, RunExpand};

// Ints: for each dimension of the output, that of the input.
const Operator kPermute = {"permute", kAnyType, {1, kAnyNumber}, CheckPermute, RunPermute};

// Ints: axis, start, step. The step may be negative.
const Operator kSlice = {"slice", kAnyType, {1, 3}, CheckSlice, RunSlice};
// Inputs: tensor, the slice's new contents. Ints: as for slice.
const Operator kSliceScatter = {"slice_scatter",   kAnyType,        {2, 3},
                                CheckSliceScatter, RunSliceScatter, kUpdatesInput};

// Ints, in elements: offset, then a stride for each dimension of the output.
const Operator kAsStrided = {"as_strided", kAnyType, {1, kAnyNumber}, CheckAsStrided, RunAsStrided};

// Ints: axis.
const Operator kConcat = {"concat", kAnyType, {{1, Arity::kMany}, 1}, CheckConcat, RunConcat};

// Inputs: tensor, scalar to pad with. Ints: before and after, for each dimension.
const Operator kPad = {"pad", kAnyType, {2, kAnyNumber}, CheckPad, RunPad};

}  // namespace tallow::ops
