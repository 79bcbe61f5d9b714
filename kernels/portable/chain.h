// Chains of elementwise float32 operators, which run block by block so that no intermediate result
// leaves the cache. The portable and the SIMD kernel differ only in how they take one step.
#pragma once

#include <cstdint>

#include "kernels/operators.h"

namespace tallow::ops {

// The operators that a chain may hold. Their positions are stored in files.
// clang-format off
#define TALLOW_ELEMENT_OPS(X)                                                              \
  X(Add) X(Subtract) X(Multiply) X(Divide) X(Maximum) X(Minimum) X(Clamp) X(LeakyRelu)     \
  X(Abs) X(Negate) X(Sqrt) X(Rsqrt) X(Exp) X(Erf) X(Tanh) X(Sigmoid) X(Silu) X(Gelu)       \
  X(GeluTanh) X(HardSigmoid) X(HardSwish)
// clang-format on

#define TALLOW_ENUMERATOR(name) k##name,
enum class ElementOp : uint8_t { TALLOW_ELEMENT_OPS(TALLOW_ENUMERATOR) };
#undef TALLOW_ENUMERATOR

// The number of an ElementOp, or -1.
int FindElementOp(const Operator* op);
// Null unless the number is that of an ElementOp.
const Operator* ElementOperator(int64_t number);

inline constexpr int kMaxChainInputs = 8;
inline constexpr int kMaxChainSteps = 24;

// One step, on contiguous elements. The output may be one of the operands.
struct ElementStep {
  ElementOp op;
  const float* a;
  const float* b;  // unused, but not null, for an operator of one operand
  float* output;
  int64_t count;
  float parameters[2];
};

using StepFunction = void (*)(const ElementStep& step);

void TakePortableStep(const ElementStep& step);

// These two take a call of kChain, or a float32 call of one of its operators.
void ReserveChainScratch(const KernelContext& call);
void RunChain(const KernelContext& call, StepFunction take_step);

}  // namespace tallow::ops
