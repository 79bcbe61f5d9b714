// Operators that take positions from tensors. A bad position is found before anything is written,
// so a failed update leaves state as it was.
#include <cstring>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/strided.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

// Some runs of `length` elements, which follow each other in the tensor of picks.
struct Runs {
  static constexpr int64_t kMost = sizeof(void*) == 8 ? 512 : 16;

  int64_t indexed;         // where they are in the indexed tensor, but for their offsets
  const int64_t* offsets;  // of each
  int64_t picked;          // where the first is in the tensor of picks
  int64_t count;
  int64_t length;
};
using RunVisitor = FunctionRef<void(const Runs& runs)>;
using Walk = Status (*)(const KernelContext& call, RunVisitor visit);

Status RefuseIndex(const KernelContext& call, int64_t index, int64_t size) {
  return TALLOW_FAIL(call.diagnostic(), kBadData,
                     "index {} is out of range for a dimension of size {}", index, size);
}

// The shape that the indices, which are the inputs from `first` on, broadcast to.
bool BroadcastIndices(const KernelContext& call, size_t first, Shape* shape) {
  for (size_t i = first; i < call.input_count(); ++i) {
    const Tensor& index = call.input(i);
    if (index.type != DType::kInt64 || !BroadcastInto(index.shape, shape)) return false;
  }
  return true;
}

// The shape of input0[:, ..., index0, index1, ..., :].
Status PickedShape(const KernelContext& call, size_t first, Shape* shape) {
  const Tensor& input = call.input(0);
  Shape positions;
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), input) && BroadcastIndices(call, first, &positions));
  const int indexed = static_cast<int>(call.input_count() - first);
  TALLOW_REQUIRE(call, AxisOf(call) + indexed <= input.rank());
  TALLOW_REQUIRE(call, input.rank() - indexed + positions.rank <= kMaxRank);
  for (int i = 0; i < AxisOf(call); ++i) shape->Append(input.shape[i]);
  for (const int64_t size : positions) shape->Append(size);
  for (int i = AxisOf(call) + indexed; i < input.rank(); ++i) shape->Append(input.shape[i]);
  return {};
}

// The element of `index` that broadcasts to a flat position in `shape`.
int64_t BroadcastElement(const Tensor& index, const Shape& shape, int64_t position) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (int i = index.rank() - 1, k = shape.rank - 1; i >= 0; --i, --k) {
    if (index.shape[i] != 1) offset += position % shape[k] * stride;
    position /= shape[k];
    stride *= index.shape[i];
  }
  return index.as<int64_t>()[offset];
}

template <size_t kFirst>
Status WalkIndices(const KernelContext& call, RunVisitor visit) {
  const Shape& shape = call.input(0).shape;
  const int indexed = static_cast<int>(call.input_count() - kFirst);
  const auto [axis, wraps] = Decode<IndexAttrs>(call);
  const Lanes lanes(shape, axis, axis + indexed);
  Shape positions;
  BroadcastIndices(call, kFirst, &positions);
  const int64_t count = positions.Count();
  int64_t offsets[Runs::kMost];
  for (int64_t first = 0; first < count && !call.IsCancelled(); first += Runs::kMost) {
    const int64_t runs = std::min(Runs::kMost, count - first);
    std::fill_n(offsets, runs, 0);
    for (int k = 0; k < indexed; ++k) {
      const Tensor& indices = call.input(kFirst + k);
      const bool is_whole = indices.count() == count;
      const int64_t size = shape[axis + k];
      const int64_t stride = shape.Count(axis + k + 1, shape.rank);
      for (int64_t i = 0; i < runs; ++i) {
        const int64_t index = is_whole ? indices.as<int64_t>()[first + i]
                                       : BroadcastElement(indices, positions, first + i);
        if (index >= size || index < (wraps ? -size : 0)) return RefuseIndex(call, index, size);
        offsets[i] += (index < 0 ? index + size : index) * stride;
      }
    }
    for (int64_t outer = 0; outer < lanes.outer; ++outer) {
      visit({outer * lanes.length * lanes.inner, offsets, (outer * count + first) * lanes.inner,
             runs, lanes.inner});
    }
  }
  return {};
}

// For gather and scatter, whose last input has one position along the axis for each pick.
Status WalkAxis(const KernelContext& call, RunVisitor visit) {
  const Tensor& input = call.input(0);
  const Tensor& index = call.input(call.input_count() - 1);
  const int axis = AxisOf(call);
  const int64_t count = index.count();
  const int last = input.rank() - 1;
  const int64_t size = input.shape[axis];
  const int64_t along = input.shape.Count(axis + 1, input.rank());
  const int64_t across = axis == last ? 0 : 1;
  int64_t offsets[Runs::kMost];
  for (int64_t pick = 0, runs = 0; pick < count && !call.IsCancelled(); pick += runs) {
    runs = std::min(Runs::kMost, index.shape[last] - pick % index.shape[last]);
    int64_t start = 0;
    for (int64_t i = last, rest = pick, stride = 1; i >= 0; --i) {
      if (i != axis) start += rest % index.shape[i] * stride;
      rest /= index.shape[i];
      stride *= input.shape[i];
    }
    const int64_t* positions = index.as<int64_t>() + pick;
    for (int64_t i = 0; i < runs; ++i) {
      const int64_t position = positions[i];
      if (position < 0 || position >= size) return RefuseIndex(call, position, size);
      offsets[i] = position * along + i * across;
    }
    visit({start, offsets, pick, runs, 1});
  }
  return {};
}

Status CheckAxisIndex(const KernelContext& call, const Tensor& index) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), input));
  TALLOW_REQUIRE(call, index.type == DType::kInt64 && index.rank() == input.rank());
  for (int i = 0; i < input.rank() && index.count() > 0; ++i) {
    TALLOW_REQUIRE(call, i == AxisOf(call) || index.shape[i] <= input.shape[i]);
  }
  return {};
}

// Input 1 holds the new elements.
Status CheckUpdate(const KernelContext& call, int combine, const Shape& picked) {
  const Tensor& updates = call.input(1);
  TALLOW_REQUIRE(call, updates.type == call.input(0).type && updates.shape == picked);
  TALLOW_REQUIRE(call, combine >= kReplace && combine <= kCombineMin);
  TALLOW_REQUIRE(call, combine == kReplace || Contains(kNumbers, updates.type));
  return CheckSameShape(call);
}

template <bool kPicks>
void MoveRuns(const Tensor& indexed, const Tensor& picks, const Runs& shared) {
  DispatchWidth(ElementBytes(picks.type), [&](auto zero) {
    using T = decltype(zero);
    const Runs runs = shared;  // the stores below could otherwise change it
    T* start = indexed.as<T>() + runs.indexed;
    T* picked = picks.as<T>() + runs.picked;
    const auto move = [&](auto length) {
      for (int64_t i = 0; i < runs.count; ++i, picked += length) {
        T* place = start + runs.offsets[i];
        std::memmove(kPicks ? picked : place, kPicks ? place : picked, length * sizeof(T));
      }
    };
    !kIsFirmware&& runs.length == 1 ? move(std::integral_constant<size_t, 1>())
                                    : move(static_cast<size_t>(runs.length));
  });
}

template <Walk kWalk>
Status RunPick(const KernelContext& call) {
  return kWalk(call, [&](const Runs& runs) { MoveRuns<true>(call.input(0), call.output(), runs); });
}

template <typename T>
T Combined(int64_t combine, T old, T update) {
  switch (combine) {
    case kCombineAdd:
      return Plus(old, update);
    case kCombineMultiply:
      return Times(old, update);
    case kCombineMax:
      return Larger(old, update);
    default:
      return Smaller(old, update);
  }
}

template <typename Attrs, Walk kWalk>
Status RunUpdate(const KernelContext& call) {
  const Tensor& output = call.output();
  const Tensor& updates = call.input(1);
  const int combine = Decode<Attrs>(call).combine;
  TALLOW_TRY(kWalk(call, [](const Runs&) {}));
  CopyContents(output, call.input(0));
  if (combine == kReplace)
    return kWalk(call, [&](const Runs& runs) { MoveRuns<false>(output, updates, runs); });
  return Dispatch<kNumbers>(output.type, [&](auto zero) {
    using T = decltype(zero);
    return kWalk(call, [&](const Runs& shared) {
      const Runs runs = shared;
      const T* source = updates.as<T>() + runs.picked;
      if (!kIsFirmware && combine == kCombineAdd && runs.length == 1) {
        T* start = output.as<T>() + runs.indexed;
        for (int64_t i = 0; i < runs.count; ++i)
          start[runs.offsets[i]] = Plus(start[runs.offsets[i]], source[i]);
        return;
      }
      for (int64_t run = 0; run < runs.count; ++run, source += runs.length) {
        T* target = output.as<T>() + runs.indexed + runs.offsets[run];
        int64_t i = 0;
        // Sums are the usual case, and in this form they become vectors.
        for (T sums[8]; !kIsFirmware && combine == kCombineAdd && i + 8 <= runs.length; i += 8) {
          for (int k = 0; k < 8; ++k) sums[k] = Plus(target[i + k], source[i + k]);
          std::memcpy(target + i, sums, sizeof(sums));
        }
        for (; i < runs.length; ++i) target[i] = Combined(combine, target[i], source[i]);
      }
    });
  });
}

Status CheckIndex(const KernelContext& call) {
  Shape picked;
  TALLOW_TRY(PickedShape(call, 1, &picked));
  return call.ExpectOutput(call.input(0).type, picked);
}

Status CheckIndexPut(const KernelContext& call) {
  Shape picked;
  TALLOW_TRY(PickedShape(call, 2, &picked));
  return CheckUpdate(call, Decode<IndexPutAttrs>(call).combine, picked);
}

Status CheckGather(const KernelContext& call) {
  TALLOW_TRY(CheckAxisIndex(call, call.input(1)));
  return call.ExpectOutput(call.input(0).type, call.input(1).shape);
}

Status CheckScatter(const KernelContext& call) {
  TALLOW_TRY(CheckAxisIndex(call, call.input(2)));
  return CheckUpdate(call, Decode<ScatterAttrs>(call).combine, call.input(2).shape);
}

Status CheckNonzero(const KernelContext& call) {
  return call.ExpectOutput(DType::kInt64, {call.output().count()});
}

Status RunNonzero(const KernelContext& call) {
  const uint8_t* mask = call.input(0).as<uint8_t>();
  const int64_t count = call.input(0).count();
  int64_t* next = call.output().as<int64_t>();
  int64_t* end = next + call.output().count();
  for (int64_t i = 0; i < count && next != end; ++i) {
    *next = i;  // with no branch to guess wrong
    next += mask[i] != 0 ? 1 : 0;
  }
  std::fill(next, end, -1);
  return {};
}

}  // namespace

// Inputs: tensor, then one index for each of a run of dimensions.
const Operator kIndex = Define<IndexAttrs>("index", kAnyType, {{2, 1 + kMaxRank}}, CheckIndex,
                                           RunPick<WalkIndices<1>>, kMovesElements);
// Inputs: tensor, updates, indices.
const Operator kIndexPut =
    Define<IndexPutAttrs>("index_put", kAnyType, {{3, 2 + kMaxRank}}, CheckIndexPut,
                          RunUpdate<IndexPutAttrs, WalkIndices<2>>, kMovesElements | kUpdatesInput);
// Inputs: tensor, index.
const Operator kGather =
    Define<AxisAttrs>("gather", kAnyType, {2}, CheckGather, RunPick<WalkAxis>, kMovesElements);
// Inputs: tensor, updates, index.
const Operator kScatter =
    Define<ScatterAttrs>("scatter", kAnyType, {3}, CheckScatter, RunUpdate<ScatterAttrs, WalkAxis>,
                         kMovesElements | kUpdatesInput);

// The flat positions of the true elements. As many as the output holds, filled up with -1.
const Operator kNonzero = {"nonzero", kBools, {1}, CheckNonzero, RunNonzero};

}  // namespace tallow::ops
