#include "bindings/firmware/instance.h"

#include <cstring>

#include "runtime/executor/input_checks.h"

namespace tallow::firmware {
namespace {

Status CheckApart(const schema::Method& method, Span<const Tensor> inputs, Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    for (uint32_t j = 0; j < inputs.size() && method.inputs()->Get(i)->mutated(); ++j) {
      if (i != j && Overlap(inputs[i].data, inputs[i].bytes(), inputs[j].data, inputs[j].bytes()))
        return RefuseSharedMemory(method, i, j, diagnostic);
    }
  }
  return {};
}

}  // namespace

Status Instance::Start(Bytes model, const Registry& registry, Span<uint8_t> arena,
                       size_t needed_bytes) {
  if (arena.data() == nullptr || reinterpret_cast<uintptr_t>(arena.data()) % 8 != 0) {
    return TALLOW_FAIL(diagnostic_, kBadCall, "the arena is null, or not aligned to 8 bytes");
  }
  if (arena.size() < needed_bytes) {
    return TALLOW_FAIL(diagnostic_, kOutOfMemory,
                       "the arena has {} bytes, but the model needs {}"  //
                       TALLOW_CAUSE("it was sized for another model")
                           TALLOW_FIX("take its size from the bundle's header"),
                       arena.size(), needed_bytes);
  }
  arena_ = arena;
  TALLOW_TRY(Program::Load(model, registry, memory_, diagnostic_, &program_));
  return Executor::Create(*program_, memory_, {nullptr, nullptr, arena}, diagnostic_, &executor_);
}

Status Instance::Run(uint32_t method, Span<const Tensor> inputs, Span<const Result> results) {
  if (executor_ == nullptr) return TALLOW_FAIL(diagnostic_, kBadCall, "init has not succeeded");
  const schema::Method& description = *program_->root().methods()->Get(method);
  // Sizes come from the caller, and may be anything until they are checked.
  for (uint32_t i = 0; i < inputs.size(); ++i)
    TALLOW_TRY(CheckInput(description, i, inputs[i], diagnostic_));
  TALLOW_TRY(CheckApart(description, inputs, diagnostic_));
  TALLOW_TRY(executor_->Run(method, inputs, diagnostic_));
  for (uint32_t i = 0; i < results.size(); ++i) {
    const Tensor& output = executor_->output(method, i);
    const Result& result = results[i];
    if (output.bytes() > result.capacity) {
      return TALLOW_FAIL(diagnostic_, kOutOfMemory, "output {} has no room for the shape {}", i,
                         output.shape);
    }
    if (result.data != nullptr) std::memcpy(result.data, output.data, output.bytes());
    for (int j = 0; result.shape != nullptr && j < output.rank(); ++j)
      result.shape[j] = static_cast<int32_t>(output.shape[j]);
  }
  return {};
}

void Instance::Reset() {
  if (executor_ != nullptr) executor_->Reset();
}

void Instance::Seed(uint64_t seed) {
  if (executor_ != nullptr) executor_->Seed(seed);
}

Shape ShapeOf(const int32_t* sizes, int rank) {
  Shape shape;
  for (int i = 0; i < rank; ++i) shape.Append(sizes != nullptr ? sizes[i] : -1);
  return shape;
}

}  // namespace tallow::firmware
