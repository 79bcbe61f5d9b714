// Operators that make tensors from sizes, and the run-time assertion.
#include <cstring>
#include <numeric>

#include "kernels/operators.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

Status CheckIota(const KernelContext& call) {
  return call.ExpectOutput(DType::kInt64, {call.output().count()});
}

Status RunIota(const KernelContext& call) {
  int64_t* begin = call.output().as<int64_t>();
  std::iota(begin, begin + call.output().count(), int64_t{0});
  return {};
}

Status CheckSizeValue(const KernelContext& call) {
  return call.ExpectOutput(call.output().type, {});
}

Status RunSizeValue(const KernelContext& call) {
  const int64_t bits = Decode<SizeValueAttrs>(call).value;
  std::memcpy(call.output().data, &bits, sizeof(bits));
  return {};
}

Status CheckAssert(const KernelContext& call) {
  TALLOW_REQUIRE(call, call.input(0).count() == 1);
  return {};
}

Status RunAssert(const KernelContext& call) {
  if (*call.input(0).as<uint8_t>() != 0) return {};
  return TALLOW_FAIL(call.diagnostic(), kBadData, "a check inside the model failed");
}

}  // namespace

// 0, 1, 2, ...
const Operator kIota = {"iota", SetOf(DType::kInt64), {0}, CheckIota, RunIota};

const Operator kSizeValue = Define<SizeValueAttrs<>>(
    "size_value", SetOf(DType::kInt64) | SetOf(DType::kFloat64), {0}, CheckSizeValue, RunSizeValue);

const Operator kAssert = {"assert", kBools, {1, 0, 0, 0}, CheckAssert, RunAssert};

}  // namespace tallow::ops
