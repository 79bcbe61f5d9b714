#include "runtime/executor/operator.h"

namespace tallow {

void KernelContext::ParallelFor(int64_t count, ThreadPool::Task task) const {
  if (frame->threads != nullptr && count > 1) {
    frame->threads->ParallelFor(count, [&](int thread, int64_t index) {
      if (!IsCancelled()) task(thread, index);
    });
    return;
  }
  for (int64_t index = 0; index < count && !IsCancelled(); ++index) task(0, index);
}

Status KernelContext::ExpectOutput(DType type, const Shape& shape, size_t index) const {
  const Tensor& actual = output(index);
  if (actual.type == type && actual.shape == shape) return {};
  return TALLOW_FAIL(diagnostic(), kBadOperands,
                     "an operator gives {} {} for these inputs, but the model expects {} {}", type,
                     shape, actual.type, actual.shape);
}

Status KernelContext::Reject(const char* requirement) const {
  const Status status =
      TALLOW_FAIL(diagnostic(), kBadOperands, "an operator requires {}", requirement);
  for (size_t i = 0; i < input_count(); ++i) {
    diagnostic().Append(i == 0 ? "\n  given: {} {}" : ", {} {}", input(i).type, input(i).shape);
  }
  return status;
}

Status CheckCall(const Operator& op, const KernelContext& call) {
  const Signature& signature = op.signature;
  if (!signature.inputs.Allows(call.input_count()) || !signature.ints.Allows(call.int_count()) ||
      !signature.floats.Allows(call.floats.size()) ||
      !signature.outputs.Allows(call.output_count())) {
    return TALLOW_REJECT(call, "another number of operands");
  }
  const DType type = (call.input_count() > 0 ? call.input(0) : call.output()).type;
  if (!Contains(op.types & kBuiltTypes, type)) return TALLOW_REJECT(call, "another type");
  return op.check(call);
}

bool HasWork(const KernelContext& call) {
  for (size_t i = 0; i < call.output_count(); ++i) {
    if (call.output(i).count() > 0) return true;
  }
  return call.output_count() == 0;
}

}  // namespace tallow
