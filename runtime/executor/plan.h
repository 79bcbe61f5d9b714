// One method in one executor. plan.cc runs it, and plan_prepare.cc fits it to new shapes.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/program.h"
#include "runtime/executor/skyline.h"
#include "runtime/executor/verifier.h"

namespace tallow {

// Supplies the memory of outputs, once in each run and as soon as their sizes are known.
class OutputMemory {
 public:
  // The memory must hold the tensor and kTensorPadding bytes more.
  virtual Status Provide(uint32_t index, const Tensor& tensor, Diagnostic& diagnostic,
                         void** memory) = 0;

 protected:
  ~OutputMemory() = default;
};

struct ExecutorOptions {
  ThreadPool* threads = nullptr;
  // Without it, outputs lie in the arena.
  OutputMemory* outputs = nullptr;
  // Memory for tensors, at the file's offsets, and for scratch after them. It is 8-byte aligned,
  // and nothing in it is kept for the next run. Without it, an arena is planned for the sizes that
  // are met, and grows with them.
  Span<uint8_t> fixed_arena = {};
  // Pays for the weights that this executor packs into the program's store.
  Budget* budget = nullptr;
  // As for ChooseBodies. It is read only while the executor is made.
  const char* body = nullptr;
  // Zeroes state in place of memset, and may give its pages back meanwhile.
  void (*zero)(Span<uint8_t> memory) = nullptr;
  // Takes the place of its own flag for Cancel. A run does not clear this one.
  std::atomic<bool>* cancelled = nullptr;
};

// What the methods of one executor share.
struct Resources {
  Resources(const Program& program, Allocator& allocator, const ExecutorOptions& options)
      : program(program), allocator(allocator), options(options) {}

  bool has_fixed_arena() const { return kIsFirmware || !options.fixed_arena.empty(); }
  std::atomic<bool>& cancelled() {
    return !kIsFirmware && options.cancelled != nullptr ? *options.cancelled : own_cancelled;
  }

  const Program& program;
  Allocator& allocator;
  const ExecutorOptions options;
  Array<uint8_t> arena;
  Observer* observer = nullptr;
  Array<Array<uint8_t>> states;
  Array<Owned<BackendSession>> sessions;  // null until a body needs one
  std::atomic<bool> own_cancelled{false};
};

inline uint64_t FixedScratchOffset(const schema::Method& method) {
  return RoundUp(std::min(method.fixed_arena_bytes(), kMaxTensorBytes), schema::kAlignment);
}

class Plan {
 public:
  struct Counts {
    size_t sizes, buffers, values, instructions, stages;
  };
  // The most that a plan with a fixed arena takes from an Arena.
  static constexpr size_t Footprint(const Counts& counts) {
    return Arena::Room<Plan>(1) + Arena::Room<int64_t>(counts.sizes) +
           Arena::Room<Block>(counts.buffers) + Arena::Room<Tensor>(counts.values) +
           Arena::Room<Step>(counts.instructions) + Arena::Room<Stage>(counts.stages) +
           counts.values * sizeof(uint32_t) + counts.stages * kDataAlignment;
  }

  Status Initialize(Resources& resources, uint32_t body, Diagnostic& diagnostic);
  uint32_t body() const { return body_; }
  // Whether a delegate reads an input, and so perhaps kTensorPadding bytes past its end.
  bool reads_past_inputs() const { return reads_past_inputs_; }
  Status Run(Span<const Tensor> inputs, Diagnostic& diagnostic);
  // After a run that failed: whether it came as far as its first instruction.
  bool has_begun() const { return prepared_stages_ > 0; }
  Status Rehearse(Span<const Tensor> inputs, Diagnostic& diagnostic) {
    frame_.diagnostic = &diagnostic;
    prepared_stages_ = 0;
    TALLOW_TRY(BindInputs(inputs));
    TALLOW_TRY(BindSymbols(0));
    return Prepare(0);
  }

  // Frees the arenas of its later stages, and what its delegates hold.
  void Release();

  const Tensor& output(uint32_t index) const {
    return tensors_[method_->outputs()->Get(index)->value()];
  }

 private:
  struct Step {
    KernelContext call;
    KernelFunction run = nullptr;  // null for a jump and a delegate
    Owned<DelegateCall> delegate;
    uint64_t scratch_offset = 0;
  };

  struct Stage {
    StageBounds begin;
    StageBounds end;
    Array<uint8_t> arena;     // of a later stage, whose sizes the main arena cannot wait for
    Array<uint32_t> movable;  // the values in inputs and outputs, which move from run to run
    bool is_skipped = false;  // so its values have no memory
  };

  struct Block {
    uint8_t* data = nullptr;
    uint64_t bytes = 0;
    uint64_t offset = 0;  // in the arena
  };

  // Where a value lies, before that memory has an address.
  struct Region {
    bool Overlaps(const Region& other) const {
      return memory == other.memory && std::max(begin, other.begin) < std::min(end, other.end);
    }

    uint64_t memory;
    uint64_t begin;
    uint64_t end;
  };

  Status BindInputs(Span<const Tensor> inputs);
  Status BindSymbols(uint32_t stage);
  Status BindMovableValues(const Stage& stage);
  // Sets the stage to go on with, if it enters one.
  Status Execute(Stage& stage, uint32_t* next_stage);
  void MarkSkipped(uint32_t stage, bool is_skipped);
  Status CheckNotSkipped(uint32_t index, uint32_t StageBounds::* kind) const;
  Status CheckOperandsExist(const Stage& stage) const;
  Status ExplainFullState(Status status, const KernelContext& call) const;
  Status Locate(Status status, uint32_t instruction) const;
  Status LocateWriter(Status status, uint32_t value) const;

  Status ListMovableValues(Stage& stage);
  Status Prepare(uint32_t stage);
  Status EvaluateSizes(uint32_t stage);
  Status PlaceBuffers(Stage& stage);
  uint64_t StackBuffers(const Stage& stage);
  Status BindArena(Stage& stage, uint64_t bytes);
  Status PlaceValues(const Stage& stage);
  Status PrepareStep(uint32_t instruction);
  Status CheckOverlaps(const Stage& stage, const Step& step) const;
  Region RegionOf(const Stage& stage, uint32_t value) const;
  Status CheckCancelled() const;
  bool IsMovable(const schema::Buffer& buffer) const;
  bool IsInArena(const schema::Buffer& buffer) const;
  Array<uint8_t>& GrowingArenaOf(Stage& stage) const;
  uint8_t* ArenaOf(Stage& stage) const;
  const Tensor* FindOutput(uint32_t buffer, uint32_t last_value) const;

  Diagnostic& diagnostic() const { return *frame_.diagnostic; }

  Resources* resources_ = nullptr;
  const schema::Method* method_ = nullptr;
  uint32_t body_ = 0;
  bool reads_past_inputs_ = false;
  bool has_skipped_ = false;
  uint32_t prepared_stages_ = 0;
  const uint8_t* prepared_arena_ = nullptr;
  size_t prepared_arena_bytes_ = 0;
  Span<const Tensor> inputs_;
  Frame frame_;
  Array<int64_t> sizes_;
  Array<Block> blocks_;
  Array<Tensor> tensors_;
  Array<Step> steps_;
  Array<Stage> stages_;
  Skyline skyline_;
};

}  // namespace tallow
