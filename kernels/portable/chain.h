// Chains of elementwise operators, which run block by block so that no intermediate result leaves
// the cache. They compute in float32, and cast their inputs and their result. The portable and the
// SIMD kernel differ only in how they take one step.
#pragma once

#include <cstdint>

#include "kernels/operators.h"
#include "kernels/portable/blocks.h"
#include "kernels/portable/cast.h"

namespace tallow::ops {

// The operators that a chain may hold. Their positions are stored in files. A comparison gives 0 or
// 1, and a condition holds unless it is 0.
// clang-format off
#define TALLOW_ELEMENT_OPS(X)                                                              \
  X(Add) X(Subtract) X(Multiply) X(Divide) X(Maximum) X(Minimum) X(Clamp) X(LeakyRelu)     \
  X(Abs) X(Negate) X(Sqrt) X(Rsqrt) X(Exp) X(Erf) X(Tanh) X(Sigmoid) X(Silu) X(Gelu)       \
  X(GeluTanh) X(HardSigmoid) X(HardSwish)                                                  \
  X(Equal) X(NotEqual) X(Less) X(LessEqual) X(Where) X(Ceil) X(Floor) X(Round) X(Truncate) \
  X(CopySign) X(Elu) X(Softplus) X(Acos) X(Acosh) X(Asin) X(Asinh) X(Atan) X(Atanh) X(Cos) \
  X(Cosh) X(Erfc) X(Exp2) X(Expm1) X(Log) X(Log10) X(Log1p) X(Log2) X(Sin) X(Sinh) X(Tan)  \
  X(Atan2) X(Hypot) X(Power) X(Fmod) X(Remainder) X(FloorDivide) X(InverseErf) X(Prelu)
// clang-format on

#define TALLOW_ENUMERATOR(name) k##name,
enum class ElementOp : uint8_t { TALLOW_ELEMENT_OPS(TALLOW_ENUMERATOR) };
#undef TALLOW_ENUMERATOR

// The number of an ElementOp, or -1.
int FindElementOp(const Operator* op);
// Null unless the number is that of an ElementOp.
const Operator* ElementOperator(int64_t number);

inline constexpr int kMaxChainInputs = kMaxBlockInputs;
inline constexpr int kMaxChainSteps = 24;

// One step, on contiguous elements. The output may be one of the operands.
struct ElementStep {
  ElementOp op;
  const float* a;
  const float* b;  // unused, but not null, for an operator of one operand
  float* output;
  int64_t count;
  float parameters[3];
  const float* c = nullptr;  // for kWhere
};

struct ChainFunctions {
  void (*take_step)(const ElementStep& step);
  void (*convert)(const Conversion& conversion);
};

void TakePortableStep(const ElementStep& step);

// These two take a call of kChain, or a call of one of its operators on float32.
void ReserveChainScratch(const KernelContext& call);
void RunChain(const KernelContext& call, ChainFunctions functions);

}  // namespace tallow::ops
