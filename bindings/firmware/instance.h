// What lies behind the C functions of a bundle.
#pragma once

#include <initializer_list>

#include "runtime/executor/executor.h"

namespace tallow::firmware {

// The caller's memory for an output.
struct Result {
  void* data;
  size_t capacity;
  int32_t* shape;  // may be null
};

// A program and its executor. It lies in static memory and is never destroyed, so firmware needs
// neither constructors nor destructors for it.
class Instance {
 public:
  // The bytes that one needs, with its state.
  static constexpr size_t Footprint(size_t operators, std::initializer_list<Plan::Counts> methods,
                                    std::initializer_list<size_t> state_bytes) {
    size_t bytes = Arena::Room<Instance>(1) + Arena::Room<Program>(1) +
                   Arena::Room<const Operator*>(operators) + Arena::Room<Executor>(1) +
                   Arena::Room<Array<uint8_t>>(state_bytes.size());
    for (const Plan::Counts& method : methods) bytes += Plan::Footprint(method);
    for (const size_t state : state_bytes) bytes += Arena::Room<uint8_t>(state + kTensorPadding);
    return bytes;
  }

  // The memory is aligned to kDataAlignment, and holds the footprint.
  static Instance* MakeIn(Span<uint8_t> memory) { return new (memory.data()) Instance(memory); }

  Status Start(Bytes model, const Registry& registry, Span<uint8_t> arena, size_t needed_bytes);
  Status Run(uint32_t method, Span<const Tensor> inputs, Span<const Result> results);
  void Reset();
  void Seed(uint64_t seed);

  const char* message() const { return diagnostic_.text(); }
  Diagnostic& diagnostic() { return diagnostic_; }
  // Null unless it has started.
  Executor* executor() const { return executor_.get(); }
  const schema::Program& root() const { return program_->root(); }
  const Registry& registry() const { return program_->registry(); }
  Span<uint8_t> arena() const { return arena_; }

 private:
  explicit Instance(Span<uint8_t> memory) : memory_(memory) { memory_.Allocate(sizeof(Instance)); }

  Arena memory_;
  Span<uint8_t> arena_;
  Diagnostic diagnostic_;
  Owned<Program> program_;
  Owned<Executor> executor_;
};

// Reports the time of each instruction as it ends.
class Profiler final : public Observer {
 public:
  void Watch(const Instance& instance) {
    if (instance.executor() == nullptr) return;
    const bool is_on = clock != nullptr && report != nullptr;
    instance.executor()->Observe(is_on ? this : nullptr);
    if (is_on) latest_ = clock();
  }

  uint32_t (*clock)() = nullptr;
  void (*report)(const char* layer, uint32_t ticks) = nullptr;

 private:
  void NodeEnded(uint32_t /*node*/, const KernelContext& /*call*/) override {}
  void InstructionEnded(uint32_t /*instruction*/, const KernelContext& call) override {
    report(call.op->name, clock() - latest_);
    latest_ = clock();
  }

  uint32_t latest_ = 0;
};

// Gives a shape that no model takes if the sizes are null.
Shape ShapeOf(const int32_t* sizes, int rank);

}  // namespace tallow::firmware
