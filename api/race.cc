#include "api/race.h"

#include <chrono>
#include <cstring>

#include "runtime/core/budget.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_weights.h"

namespace tallow {
namespace {

// The CPU's turn packs the weights, beside the GPU's copy. More could get an app killed.
constexpr size_t kMostWeightBytes = 256 << 20;

uint64_t QuestionOf(const Race& race) {
  uint64_t facts[] = {Checksum(BytesOf(&race.program.file().container().checksums)), race.method,
                      static_cast<uint64_t>(race.options.threads->size()), 0};
  for (const Tensor& input : race.inputs) facts[3] += input.bytes();
  // Sizes within a factor of 2 share an outcome, so that each new length is not timed again.
  while ((facts[3] & (facts[3] - 1)) != 0) facts[3] &= facts[3] - 1;
  return Checksum(BytesOf(&facts));
}

// The best of a few runs, after one that packs the weights or makes the pipelines.
Status Time(const Race& race, const Program& program, const char* body, Diagnostic& diagnostic,
            double* best) {
  constexpr int kMostRuns = 5;
  constexpr double kEnoughMicroseconds = 100'000;
  ExecutorOptions options = race.options;
  options.outputs = nullptr;
  options.body = body;
  Owned<Executor> executor;
  TALLOW_TRY(Executor::Create(program, race.allocator, options, diagnostic, &executor));
  GpuSession* gpu = executor->gpu();
  const uint32_t states = gpu != nullptr ? program.root().states()->size() : 0;
  // Where a kernel shares a state, the results are wrong. The time is as good.
  for (uint32_t i = 0; i < states; ++i)
    TALLOW_TRY(gpu->KeepState("", executor->state(i), diagnostic));
  Array<Tensor> inputs;
  Array<Array<uint8_t>> copies;
  TALLOW_TRY(inputs.Reset(race.allocator, race.inputs.size(), diagnostic));
  TALLOW_TRY(copies.Reset(race.allocator, race.inputs.size(), diagnostic));
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = race.inputs[i];
    TALLOW_TRY(copies[i].Reset(race.allocator, inputs[i].bytes() + kTensorPadding, diagnostic));
    inputs[i].data = copies[i].data();
    std::copy_n(race.inputs[i].as<uint8_t>(), inputs[i].bytes(), copies[i].data());
  }
  double spent = 0;
  for (int run = 0; run <= kMostRuns && spent < kEnoughMicroseconds; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const Status status = executor->Run(race.method, {inputs.data(), inputs.size()}, diagnostic);
    // A cache in the state may be full by now.
    if (!status.ok()) return run > 1 && status.error() == Error::kBadData ? Status() : status;
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (run == 0) continue;
    *best = run == 1 ? time.count() : std::min(*best, time.count());
    spent += time.count();
  }
  return {};
}

// On a program of its own, so that the weights that it packs go with it.
Status TimeCpu(Race& race, Diagnostic& diagnostic) {
  Owned<PackedWeights> packed;
  Owned<Program> own;
  TALLOW_TRY(Program::LoadUnchecked(race.file, race.program.registry(), Heap(), diagnostic, &own));
  TALLOW_TRY(New<PackedWeights>(Heap(), diagnostic, &packed,
                                own->file().container().sections[schema::kWeightSection], nullptr));
  own->set_packed_store(packed.get());
  return Time(race, *own, nullptr, diagnostic, &race.cpu_microseconds);
}

}  // namespace

Status Race::Run(GpuSession& session, Diagnostic& diagnostic) {
  const uint64_t question = QuestionOf(*this);
  if (const std::optional<bool> gpu_won = session.Recall(question)) {
    outcome = *gpu_won ? kGpuWins : kCpuWins;
    return {};
  }
  outcome = kNotHeld;
  if (program.file().container().sections[schema::kWeightSection].size() > kMostWeightBytes)
    return {};
  // The budget is not told of what is freed with a program.
  Budget* budget = options.budget;
  const uint64_t used = budget->used();
  Status status = TimeCpu(*this, diagnostic);
  budget->Refund(budget->used() - used);
  if (status.ok()) status = Time(*this, program, kGpuName, diagnostic, &gpu_microseconds);
  budget->TakeRefusal();
  if (status.error() == Error::kCancelled) return status;
  if (status.ok()) {
    outcome = gpu_microseconds <= cpu_microseconds ? kGpuWins : kCpuWins;
    session.Remember(question, outcome == kGpuWins);
  } else if (status.error() == Error::kInputShape) {
    outcome = kUndecided;
  }
  return {};
}

}  // namespace tallow
