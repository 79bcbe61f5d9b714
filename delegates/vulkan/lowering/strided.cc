#include "delegates/vulkan/lowering/strided.h"

#include "delegates/vulkan/lowering/probe.h"
#include "kernels/operators.h"

namespace tallow::vulkan {
namespace {

void ProbeCopy(const KernelContext& /*real*/, Probe& probe) {
  probe.SetOperator(ops::kPermute, ops::PermuteAttrs{{{1, 0, 2}, 3}});
  probe.AddInput(DType::kUInt8, {7, 5, 48}, 0, UINT8_MAX);
  probe.SetResult(DType::kUInt8, {5, 7, 48});
}

// As Axis. The first number is the result's.
void AddAxis(Words& params, int64_t size, const std::vector<int64_t>& numbers) {
  params.Add(size, numbers[0]).Align();
  for (size_t i = 1; i <= kResultSlot; ++i) params.Add(i < numbers.size() ? numbers[i] : 0);
}

}  // namespace

Strided Strided::Contiguous(const Ref& ref, const Shape& shape) {
  Strided strided = {ref};
  for (int i = 0; i < shape.rank; ++i) strided.strides[i] = shape.Count(i + 1, shape.rank);
  return strided;
}

Strided Strided::Broadcast(const Ref& ref, const Shape& shape, int rank) {
  Strided strided = {ref};
  for (int i = 0; i < shape.rank; ++i)
    strided.strides[rank - shape.rank + i] = shape[i] == 1 ? 0 : shape.Count(i + 1, shape.rank);
  return strided;
}

Points::Points(const Shape& shape, const Strided& result, std::vector<Strided> inputs) {
  inputs.insert(inputs.begin(), result);
  for (const Strided& operand : inputs) operands_.push_back({operand.ref});
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    const int top = shape_.rank - 1;
    bool merges = top >= 0;
    for (size_t k = 0; merges && k < inputs.size(); ++k)
      merges = inputs[k].strides[axis] == operands_[k].strides[top] * shape_[top];
    if (merges) {
      shape_[top] *= shape[axis];
      continue;
    }
    for (size_t k = 0; k < inputs.size(); ++k)
      operands_[k].strides[top + 1] = inputs[k].strides[axis];
    shape_.Append(shape[axis]);
  }
  if (shape_.rank == 0) shape_.Append(1);
}

bool Points::HasFours() const {
  return shape_[0] % 4 == 0 &&
         std::all_of(operands_.begin(), operands_.end(), [](const Strided& own) {
           return own.strides[0] == 0 ||
                  (own.strides[0] == 1 && own.ref.IsAligned() &&
                   std::all_of(own.strides.begin() + 1, own.strides.end(),
                               [](int64_t stride) { return stride % 4 == 0; }));
         });
}

void Points::TakeFours() {
  width_ = 4;
  shape_[0] /= width_;
  for (Strided& operand : operands_) operand.strides[0] *= width_;
}

int Points::WidestUnit() const {
  const int size = SizeOf(operands_[0].ref.type);
  int64_t bits = 16 | shape_[0] * size;
  for (const Strided& operand : operands_) {
    if (operand.strides[0] != 1) return size;
    bits |= operand.ref.offset;
    for (int i = 1; i < shape_.rank; ++i) bits |= operand.strides[i] * size;
  }
  return static_cast<int>(bits & -bits);
}

void Points::TakeUnit(int bytes) {
  const int elements = bytes / SizeOf(operands_[0].ref.type);
  shape_[0] /= elements;
  for (Strided& operand : operands_) {
    operand.ref = operand.ref.As(UnitType(bytes));
    for (int i = 1; i < shape_.rank; ++i) operand.strides[i] /= elements;
  }
}

void Points::Run(Lowering& lowering, const Launch& launch) const {
  lowering.Split(shape_, [&](const Box& box) {
    Launch own = launch;
    own.groups = CeilDivide(box.Count(), kThreads);
    own.operations *= static_cast<double>(box.Count() * width_);
    own.bytes = 0;
    std::vector<int64_t> numbers;
    for (size_t k = 0; k < operands_.size(); ++k) {
      const auto& [ref, strides] = operands_[k];
      Reach reach = {ref, 0, strides[0] != 0 ? width_ : 1};
      int64_t& start = numbers.emplace_back();
      for (int i = 0; i < shape_.rank; ++i) {
        start += box.first[i] * strides[i];
        reach.first += std::min(box.first[i] * strides[i], box.last(i) * strides[i]);
        reach.end += std::max(box.first[i] * strides[i], box.last(i) * strides[i]);
      }
      if (!ref) continue;
      own.operands[k == 0 ? kResultSlot : k - 1] = reach;
      own.bytes += std::min(reach.bytes(), box.Count() * width_ * SizeOf(ref.type));
    }
    own.params = Words().Add(box.Count(), shape_.rank).Align();
    AddAxis(own.params, 0, numbers);
    for (int i = 0; i < kMaxRank; ++i) {
      for (size_t k = 0; k < operands_.size(); ++k) numbers[k] = operands_[k].strides[i];
      AddAxis(own.params, i < shape_.rank ? box.size(i) : 1, numbers);
    }
    own.params.Add(launch.params);
    return own;
  });
}

void Copy(Lowering& lowering, const Shape& shape, const Strided& to, const Strided& from) {
  if (shape.Count() == 0) return;
  const Lowering::Tried tried(lowering, ProbeCopy);
  Points points(shape, to, {from});
  points.TakeUnit(lowering.Choose(points.WidestUnit()));
  points.Run(lowering, Launch{"copy"});
}

void Copy(Lowering& lowering, int64_t count, const Ref& to, const Ref& from) {
  Copy(lowering, {count}, {to, {1}}, {from, {1}});
}

}  // namespace tallow::vulkan
