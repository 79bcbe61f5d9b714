#include "kernels/portable/chain.h"

#include <iterator>
#include <utility>

#include "kernels/portable/shapes.h"

// These bring the steps' operators into a bundle.
#include "kernels/portable/binary.h"
#include "kernels/portable/special.h"
#include "kernels/portable/unary.h"

namespace tallow::ops {
namespace {

// Firmware may define it with a bit for each ElementOp that its model uses.
#ifndef TALLOW_BUILT_ELEMENT_OPS
#define TALLOW_BUILT_ELEMENT_OPS UINT64_MAX
#endif

#define TALLOW_ADDRESS(name)                                                                       \
  (uint64_t{TALLOW_BUILT_ELEMENT_OPS} >> static_cast<int>(ElementOp::k##name) & 1) != 0 ? &k##name \
                                                                                        : nullptr,
constexpr const Operator* kElementOperators[] = {TALLOW_ELEMENT_OPS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS

static_assert(std::size(kElementOperators) <= 64);

constexpr int64_t kBlock = sizeof(void*) == 8 ? 512 : 32;

int StepCount(const KernelContext& call) {
  return call.op == &kChain ? CountRecords<ChainStep>(call) : 1;
}

bool NeedsCast(const Tensor& tensor) {
  return kBuiltTypes != SetOf(DType::kFloat32) && tensor.type != DType::kFloat32;
}

// Each step but the last has a block of scratch, and so has each cast.
BlockSizes SizesOfChain(const KernelContext& call) {
  int64_t blocks = StepCount(call) - (NeedsCast(call.output()) ? 0 : 1);
  for (size_t i = 0; i < call.input_count(); ++i) blocks += NeedsCast(call.input(i)) ? 1 : 0;
  return {kBlock, blocks * kBlock};
}

ElementStep DescribeStep(const KernelContext& call, int index, const float* const* operands) {
  if (call.op != &kChain) {
    ElementStep step = {static_cast<ElementOp>(FindElementOp(call.op)),
                        operands[0],
                        operands[call.input_count() - 1],
                        nullptr,
                        0,
                        {}};
    std::copy(call.floats.begin(), call.floats.end(), step.parameters);
    return step;
  }
  const auto step = DecodeRecord<ChainStep>(call, index);
  const auto op = static_cast<ElementOp>(step.op);
  return {op,
          operands[step.a],
          operands[step.b],
          nullptr,
          0,
          {static_cast<float>(step.parameters[0]), static_cast<float>(step.parameters[1]), 1},
          op == ElementOp::kWhere ? operands[static_cast<int>(step.c())] : nullptr};
}

// The operators themselves take or give bools.
bool TakeLogicalStep(const ElementStep& step) {
  if (step.op < ElementOp::kEqual || step.op > ElementOp::kWhere) return false;
  for (int64_t i = 0; i < step.count; ++i) {
    const float a = step.a[i];
    const float b = step.b[i];
    const bool holds = step.op == ElementOp::kEqual      ? a == b
                       : step.op == ElementOp::kNotEqual ? a != b
                       : step.op == ElementOp::kLess     ? a < b
                                                         : a <= b;
    step.output[i] = step.op == ElementOp::kWhere ? (a != 0 ? b : step.c[i]) : holds;
  }
  return true;
}

Status CheckChain(const KernelContext& call) {
  TALLOW_REQUIRE(call,
                 HasWholeRecords<ChainStep>(call) && Contains(kBuiltTypes, call.output().type));
  for (int i = 0; i < StepCount(call); ++i) {
    const auto step = DecodeRecord<ChainStep>(call, i);
    const int known = static_cast<int>(call.input_count()) + i;
    TALLOW_REQUIRE(call, ElementOperator(step.op) != nullptr);
    TALLOW_REQUIRE(call, std::min(step.a, step.b) >= 0 && std::max(step.a, step.b) < known);
    TALLOW_REQUIRE(call, step.op != static_cast<int>(ElementOp::kWhere) ||
                             (step.c() >= 0 && step.c() < known));
  }
  Shape shape;
  for (size_t i = 0; i < call.input_count(); ++i) {
    TALLOW_REQUIRE(call, Contains(kBuiltTypes, call.input(i).type));
    TALLOW_REQUIRE(call, BroadcastInto(call.input(i).shape, &shape));
  }
  ReserveChainScratch(call);
  return call.ExpectOutput(call.output().type, shape);
}

Status RunPortableChain(const KernelContext& call) {
  RunChain(call, {TakePortableStep, ConvertPortably});
  return {};
}

}  // namespace

int FindElementOp(const Operator* op) {
  const auto* found = std::find(std::begin(kElementOperators), std::end(kElementOperators), op);
  return found != std::end(kElementOperators) ? static_cast<int>(found - kElementOperators) : -1;
}

const Operator* ElementOperator(int64_t number) {
  return static_cast<uint64_t>(number) < std::size(kElementOperators) ? kElementOperators[number]
                                                                      : nullptr;
}

void TakePortableStep(const ElementStep& step) {
  if (TakeLogicalStep(step)) return;
  const Operator& op = *kElementOperators[static_cast<int>(step.op)];
  const auto tensor = [&](const float* data) {
    return Tensor{const_cast<float*>(data), DType::kFloat32, {step.count}};
  };
  const Tensor tensors[] = {tensor(step.a), tensor(step.b), tensor(step.output)};
  constexpr uint32_t kIds[] = {0, 1, 2};
  const double parameters[] = {step.parameters[0], step.parameters[1], step.parameters[2]};
  Frame frame = {tensors};
  // On float32, none of these can fail.
  static_cast<void>(op.run({&frame,
                            {kIds, op.signature.inputs.min},
                            {kIds + 2, 1},
                            {},
                            {parameters, op.signature.floats.min},
                            &op}));
}

void ReserveChainScratch(const KernelContext& call) {
  ReserveBlockScratch(call, SizesOfChain(call));
}

void RunChain(const KernelContext& call, ChainFunctions functions) {
  const auto inputs = static_cast<int>(call.input_count());
  const int steps = StepCount(call);
  const Tensor& output = call.output();
  ForEachBlock(call, SizesOfChain(call), [&](const ElementBlock& block) {
    const float* operands[kMaxChainInputs + kMaxChainSteps];
    float* spare = block.scratch;
    for (int k = 0; k < inputs; ++k) {
      operands[k] = static_cast<const float*>(block.inputs[k]);
      if (!NeedsCast(call.input(k))) continue;
      functions.convert({block.inputs[k], call.input(k).type, spare, DType::kFloat32, block.count});
      operands[k] = std::exchange(spare, spare + kBlock);
    }
    for (int index = 0; index < steps; ++index) {
      ElementStep step = DescribeStep(call, index, operands);
      const bool is_final = index + 1 == steps && !NeedsCast(output);
      step.output =
          is_final ? static_cast<float*>(block.output) : std::exchange(spare, spare + kBlock);
      step.count = block.count;
      functions.take_step(step);
      operands[inputs + index] = step.output;
    }
    if (NeedsCast(output))
      functions.convert({spare - kBlock, DType::kFloat32, block.output, output.type, block.count});
  });
}

// The inputs broadcast.
const Operator kChain =
    Define<ChainStep>("chain", kAnyType, {{1, kMaxChainInputs}, 1, {1, kMaxChainSteps}}, CheckChain,
                      RunPortableChain, kElementwise | kIsFused);

}  // namespace tallow::ops
