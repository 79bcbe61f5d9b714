#include "kernels/operators.h"
#include "kernels/portable/binary.h"

namespace tallow::ops {
namespace {

Status CheckMultiplyPairs(const KernelContext& call) {
  for (const Shape& shape : {call.input(0).shape, call.input(1).shape})
    TALLOW_REQUIRE(call, shape.rank > 0 && shape.back() == 2);
  return CheckArithmetic(call);
}

// As neither operand repeats along the last dimension, a row is whole pairs in order.
Status RunMultiplyPairs(const KernelContext& call) {
  ForEachBroadcastRow(call, [](const Row& row) {
    const float* a = row.start<float>(1);
    const float* b = row.start<float>(2);
    float* output = row.start<float>(0);
    for (int64_t i = 0; i < row.count; i += 2) {
      output[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
      output[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    }
  });
  return {};
}

}  // namespace

// The product of complex numbers, whose real and imaginary parts are the last dimension.
const Operator kMultiplyPairs = {
    "multiply_pairs", SetOf(DType::kFloat32), {2}, CheckMultiplyPairs, RunMultiplyPairs};

}  // namespace tallow::ops
