#include "kernels/portable/chain.h"

#include <iterator>

#include "kernels/portable/shapes.h"
#include "kernels/portable/strided.h"

// These bring the steps' operators into a bundle.
#include "kernels/portable/binary.h"
#include "kernels/portable/unary.h"

namespace tallow::ops {
namespace {

// Firmware may define it with a bit for each ElementOp that its model uses.
#ifndef TALLOW_BUILT_ELEMENT_OPS
#define TALLOW_BUILT_ELEMENT_OPS UINT32_MAX
#endif

#define TALLOW_ADDRESS(name) \
  (TALLOW_BUILT_ELEMENT_OPS >> static_cast<int>(ElementOp::k##name) & 1) != 0 ? &k##name : nullptr,
constexpr const Operator* kElementOperators[] = {TALLOW_ELEMENT_OPS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS

constexpr int64_t kBlock = sizeof(void*) == 8 ? 512 : 32;
constexpr int64_t kBlocksPerTask = 32;

int StepCount(const KernelContext& call) {
  return call.op == &kChain ? CountRecords<ChainStep>(call) : 1;
}

int64_t ScratchPerThread(const KernelContext& call) {
  return (static_cast<int64_t>(call.input_count()) + StepCount(call) - 1) * kBlock;
}

// The output's dimensions from the inside out, merged where all inputs allow it. A block is part of
// one row of the first, or several whole rows.
class Blocks {
 public:
  explicit Blocks(const KernelContext& call)
      : call_(call), inputs_(static_cast<int>(call.input_count())) {
    const Shape& shape = call.output().shape;
    Strided layouts[kMaxChainInputs];
    for (int k = 0; k < inputs_; ++k) layouts[k] = Broadcast(call.input(k), shape.rank);
    for (int dimension = shape.rank - 1; dimension >= 0; --dimension) {
      if (shape[dimension] == 1) continue;
      const auto stride = [&](int k) {
        return layouts[k].strides[dimension] / static_cast<int64_t>(sizeof(float));
      };
      bool merges = loops_ > 0;
      for (int k = 0; merges && k < inputs_; ++k) {
        merges = stride(k) == strides_[k][loops_ - 1] * sizes_[loops_ - 1];
      }
      for (int k = 0; !merges && k < inputs_; ++k) strides_[k][loops_] = stride(k);
      sizes_[merges ? loops_ - 1 : loops_++] *= shape[dimension];
    }
    rows_per_block_ = std::max<int64_t>(kBlock / sizes_[0], 1);
    blocks_per_row_ = (sizes_[0] + kBlock - 1) / kBlock;
    blocks_per_plane_ = (sizes_[1] + rows_per_block_ - 1) / rows_per_block_ * blocks_per_row_;
    count_ = shape.Count() / (sizes_[0] * sizes_[1]) * blocks_per_plane_;
  }

  int64_t count() const { return count_; }

  void Run(int64_t first, int64_t last, float* scratch, StepFunction take_step) const {
    Gathered gathered[kMaxChainInputs] = {};
    for (int64_t block = first; block < last; ++block) {
      const int64_t plane = block / blocks_per_plane_;
      const int64_t row = block % blocks_per_plane_ / blocks_per_row_ * rows_per_block_;
      const int64_t column = block % blocks_per_row_ * kBlock;
      const int64_t rows = std::min(rows_per_block_, sizes_[1] - row);
      const int64_t columns = std::min(kBlock, sizes_[0] - column);
      const float* operands[kMaxChainInputs + kMaxChainSteps] = {};
      for (int k = 0; k < inputs_; ++k) {
        const float* start = PlaneOf(k, plane) + row * strides_[k][1] + column * strides_[k][0];
        operands[k] = Gather(k, start, rows, columns, scratch + k * kBlock, gathered[k]);
      }
      float* output = call_.output().as<float>() + (plane * sizes_[1] + row) * sizes_[0] + column;
      for (int step = 0, steps = StepCount(call_); step < steps; ++step) {
        float* result = step + 1 == steps ? output : scratch + (inputs_ + step) * kBlock;
        take_step(Describe(step, operands, result, rows * columns));
        operands[inputs_ + step] = result;
      }
    }
  }

 private:
  // What an input's scratch holds. A broadcast input often serves the next block as it is.
  struct Gathered {
    const float* start;
    int64_t count;
  };

  const float* PlaneOf(int input, int64_t plane) const {
    const float* start = call_.input(input).as<float>();
    for (int loop = 2; loop < loops_; plane /= sizes_[loop++]) {
      start += plane % sizes_[loop] * strides_[input][loop];
    }
    return start;
  }

  const float* Gather(int input, const float* start, int64_t rows, int64_t columns, float* scratch,
                      Gathered& gathered) const {
    const int64_t* strides = strides_[input];
    if (strides[0] == 1 && (rows == 1 || strides[1] == columns)) return start;
    if (gathered.start == start && gathered.count >= rows * columns) return scratch;
    gathered = {start, rows * columns};
    for (int64_t row = 0; row < rows; ++row, start += strides[1]) {
      if (strides[0] == 1) {
        std::copy_n(start, columns, scratch + row * columns);
      } else {
        std::fill_n(scratch + row * columns, columns, *start);
      }
    }
    return scratch;
  }

  ElementStep Describe(size_t index, const float* const* operands, float* result,
                       int64_t count) const {
    ChainStep step = {0, 0, inputs_ - 1};
    if (call_.op == &kChain) {
      step = DecodeRecord<ChainStep>(call_, index);
    } else {
      step.op = FindElementOp(call_.op);
      std::copy(call_.floats.begin(), call_.floats.end(), step.parameters);
    }
    return {static_cast<ElementOp>(step.op),
            operands[step.a],
            operands[step.b],
            result,
            count,
            {static_cast<float>(step.parameters[0]), static_cast<float>(step.parameters[1])}};
  }

  const KernelContext& call_;
  int inputs_;
  int loops_ = 0;
  int64_t sizes_[kMaxRank] = {1, 1, 1, 1, 1, 1, 1, 1};
  int64_t strides_[kMaxChainInputs][kMaxRank] = {};  // in elements
  int64_t rows_per_block_;
  int64_t blocks_per_row_;
  int64_t blocks_per_plane_;
  int64_t count_;
};

Status CheckChain(const KernelContext& call) {
  TALLOW_REQUIRE(call, HasWholeRecords<ChainStep>(call) && HaveOneType(call));
  for (int i = 0; i < StepCount(call); ++i) {
    const auto step = DecodeRecord<ChainStep>(call, i);
    const int known = static_cast<int>(call.input_count()) + i;
    TALLOW_REQUIRE(call, ElementOperator(step.op) != nullptr);
    TALLOW_REQUIRE(call, std::min(step.a, step.b) >= 0 && std::max(step.a, step.b) < known);
  }
  Shape shape;
  for (size_t i = 0; i < call.input_count(); ++i) {
    TALLOW_REQUIRE(call, BroadcastInto(call.input(i).shape, &shape));
  }
  ReserveChainScratch(call);
  return call.ExpectOutput(DType::kFloat32, shape);
}

Status RunPortableChain(const KernelContext& call) {
  RunChain(call, TakePortableStep);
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
  const Operator& op = *kElementOperators[static_cast<int>(step.op)];
  const auto tensor = [&](const float* data) {
    return Tensor{const_cast<float*>(data), DType::kFloat32, {step.count}};
  };
  const Tensor tensors[] = {tensor(step.a), tensor(step.b), tensor(step.output)};
  constexpr uint32_t kIds[] = {0, 1, 2};
  const double parameters[] = {step.parameters[0], step.parameters[1]};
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
  call.ReserveScratch(call.thread_count() * ScratchPerThread(call) * sizeof(float));
}

void RunChain(const KernelContext& call, StepFunction take_step) {
  const Blocks blocks(call);
  call.ParallelFor(
      (blocks.count() + kBlocksPerTask - 1) / kBlocksPerTask, [&](int thread, int64_t task) {
        blocks.Run(task * kBlocksPerTask, std::min((task + 1) * kBlocksPerTask, blocks.count()),
                   call.scratch<float>() + thread * ScratchPerThread(call), take_step);
      });
}

// The inputs broadcast.
const Operator kChain = Define<ChainStep>("chain", SetOf(DType::kFloat32),
                                          {{1, kMaxChainInputs}, 1, {1, kMaxChainSteps}},
                                          CheckChain, RunPortableChain, kElementwise | kIsFused);

}  // namespace tallow::ops
