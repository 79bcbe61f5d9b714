#include "api/device.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "api/race.h"
#include "runtime/executor/flatbuffer.h"

namespace tallow {
namespace {

using Health = GpuSession::Health;

// Calls visit(state, is_on_gpu) for each use that a body makes of a state.
void ForEachUseOfState(const Program& program, const schema::Method& code,
                       FunctionRef<void(uint32_t, bool)> visit) {
  const auto use = [&](uint32_t value, bool is_on_gpu) {
    const schema::Buffer& buffer = *code.buffers()->Get(code.values()->Get(value)->buffer());
    if (buffer.kind() == schema::BufferKind::State)
      visit(static_cast<uint32_t>(buffer.location()), is_on_gpu);
  };
  for (const schema::Stage* stage : *code.stages()) {
    for (const schema::Binding* binding : *stage->bindings()) use(binding->value(), false);
  }
  for (const schema::Instruction* instruction : *code.instructions()) {
    const bool is_on_gpu = program.IsOnGpu(*instruction);
    for (const auto* values : {instruction->inputs(), instruction->outputs()}) {
      for (const uint32_t value : View(values)) use(value, is_on_gpu);
    }
  }
}

}  // namespace

Status DeviceChoice::Open(Allocator& allocator, const ExecutorOptions& options,
                          Diagnostic& diagnostic, Owned<Executor>* executor) {
  if (asked_ < TALLOW_AUTO || asked_ > TALLOW_GPU)
    return TALLOW_FAIL(diagnostic, kBadCall, "there is no device number {}", asked_);
  allocator_ = &allocator;
  options_ = options;
  const bool has_body = HasGpuBody();
  if (asked_ == TALLOW_GPU && !has_body) {
    return TALLOW_FAIL(diagnostic, kDelegateFailed,
                       "the model has no body that a GPU can run here"  //
                       TALLOW_CAUSE("it was compiled for the CPU alone, or by a newer Tallow")
                           TALLOW_FIX("compile it with --delegate vulkan, or run on the CPU"));
  }
  // The caller's choice of a device comes before the environment's of a body.
  const bool names_gpu =
      has_body && options.body != nullptr && std::strcmp(options.body, kGpuName) == 0;
  if (names_gpu || asked_ == TALLOW_GPU) options_.body = nullptr;
  const char* named = std::getenv(kGpuVariable);
  const bool is_named = named != nullptr && *named != '\0';
  may_leave_ = asked_ == TALLOW_AUTO && !names_gpu;
  wants_gpu_ = has_body && asked_ != TALLOW_CPU && options_.body == nullptr;
  needs_gpu_ = !may_leave_ || is_named;
  wants_race_ = !needs_gpu_ && !file_.empty();
  TakeReason(asked_ != TALLOW_AUTO     ? "the caller chose it"
             : options.body != nullptr ? "the body was chosen by name"
             : !has_body               ? "the model has no body that a GPU can run here"
             : is_named                ? "TALLOW_VULKAN_DEVICE names it"
                                       : "the model has a body for it");
  TALLOW_TRY(Executor::Create(program_, allocator, options_, diagnostic, executor));
  options_.body = nullptr;
  executor_ = executor->get();
  return wants_gpu_ ? Choose(diagnostic) : Status();
}

bool DeviceChoice::HasGpuBody() const {
  const ProgramFile& file = program_.file();
  for (uint32_t id = 0; id < file.body_count(); ++id) {
    if (program_.IsLinked(id) && program_.UsesGpu(file.body(id))) return true;
  }
  return false;
}

Status DeviceChoice::Choose(Diagnostic& diagnostic) {
  if (wants_gpu_) {
    Status status = executor_->ChooseBodies(kGpuName, diagnostic);
    if (status.ok()) status = HandOverState(diagnostic);
    if (status.ok() || needs_gpu_) return status;
    TakeReason(diagnostic.text());
    wants_gpu_ = false;
  }
  return executor_->ChooseBodies(nullptr, diagnostic);
}

// A state that a kernel uses too stays with the CPU, and is copied as any other operand is.
Status DeviceChoice::HandOverState(Diagnostic& diagnostic) {
  GpuSession* gpu = executor_->gpu();
  if (gpu == nullptr) return {};
  const auto& states = *program_.root().states();
  Array<bool> is_shared;
  TALLOW_TRY(is_shared.Reset(*allocator_, states.size(), diagnostic));
  for (uint32_t method = 0; method < program_.root().methods()->size(); ++method) {
    ForEachUseOfState(program_, *executor_->body(method).code,
                      [&](uint32_t state, bool is_on_gpu) { is_shared[state] |= !is_on_gpu; });
  }
  for (uint32_t i = 0; i < states.size(); ++i) {
    if (!is_shared[i])
      TALLOW_TRY(gpu->KeepState(states[i]->name()->c_str(), executor_->state(i), diagnostic));
  }
  NoteStateIsInitial();
  return {};
}

void DeviceChoice::NoteStateIsInitial() {
  GpuSession* gpu = executor_->gpu();
  const auto& states = *program_.root().states();
  for (uint32_t i = 0; gpu != nullptr && i < states.size(); ++i) {
    const schema::State& state = *states[i];
    if (state.is_replaceable()) continue;
    gpu->NoteStateSet(executor_->state(i),
                      state.initial() == -1 && state.name()->string_view() != kRandomState);
  }
}

Status DeviceChoice::Run(uint32_t method, Span<const Tensor> inputs, FunctionRef<Status()> stage,
                         Diagnostic& diagnostic) {
  if (!executor_->has_bodies()) {
    return TALLOW_FAIL(diagnostic, kDelegateFailed,
                       "the executor has no device" TALLOW_CAUSE(
                           "an earlier call failed to open one") TALLOW_FIX("reset the executor"));
  }
  TALLOW_TRY(stage());
  if (wants_race_ && executor_->gpu() != nullptr) {
    TALLOW_TRY(MoveToCpuIfFaster(method, inputs, diagnostic));
    TALLOW_TRY(stage());
  }
  const Status status = executor_->Run(method, inputs, diagnostic);
  if (status.ok() || !may_leave_) return status;
  const GpuSession* gpu = executor_->gpu();
  if (gpu == nullptr || gpu->health() != Health::kUnfit) return status;
  const bool can_repeat = !executor_->HasBegun(method) || !LeavesTraces(method);
  TakeReason(diagnostic.text());
  TALLOW_TRY(MoveToCpu(diagnostic));
  if (!can_repeat) return status;
  TALLOW_TRY(stage());
  return executor_->Run(method, inputs, diagnostic);
}

bool DeviceChoice::LeavesTraces(uint32_t method) const {
  const auto& inputs = *program_.root().methods()->Get(method)->inputs();
  const auto& states = *program_.root().states();
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const auto* own) { return own->mutated(); }) ||
         std::any_of(states.begin(), states.end(),
                     [](const auto* own) { return !own->is_replaceable(); });
}

Status DeviceChoice::MoveToCpuIfFaster(uint32_t method, Span<const Tensor> inputs,
                                       Diagnostic& diagnostic) {
  Race race = {program_, file_, *allocator_, options_, method, inputs};
  TALLOW_TRY(race.Run(*executor_->gpu(), diagnostic));
  // Bad inputs, for example, decide nothing.
  if (race.outcome == Race::kUndecided) return {};
  wants_race_ = false;
  if (race.outcome == Race::kNotHeld) return {};
  const bool cpu_wins = race.outcome == Race::kCpuWins;
  if (race.cpu_microseconds == 0) {
    std::snprintf(reason_, sizeof(reason_), "it was faster than the %s when this model was timed",
                  cpu_wins ? "GPU" : "CPU");
  } else {
    std::snprintf(reason_, sizeof(reason_),
                  "it is faster: a run takes %.3f ms on the CPU, and %.3f ms on the GPU",
                  race.cpu_microseconds / 1000, race.gpu_microseconds / 1000);
  }
  return cpu_wins ? MoveToCpu(diagnostic) : Status();
}

Status DeviceChoice::MoveToCpu(Diagnostic& diagnostic) {
  for (uint32_t i = 0; i < program_.root().states()->size(); ++i)
    TALLOW_TRY(executor_->gpu()->FetchState(executor_->state(i), diagnostic));
  wants_gpu_ = false;
  return Choose(diagnostic);
}

Status DeviceChoice::Reset(Diagnostic& diagnostic) {
  executor_->Reset();
  const GpuSession* gpu = executor_->gpu();
  if (!executor_->has_bodies() || (gpu != nullptr && gpu->health() == Health::kLost))
    return Choose(diagnostic);
  NoteStateIsInitial();
  return {};
}

tallow_device_info DeviceChoice::Describe() const {
  const GpuSession* gpu = executor_->gpu();
  return {gpu != nullptr ? TALLOW_GPU : TALLOW_CPU, gpu != nullptr ? gpu->device_name() : "CPU",
          reason_};
}

void DeviceChoice::TakeReason(const char* message) {
  constexpr char kCause[] = TALLOW_CAUSE("");
  const auto line = [](const char* text) { return static_cast<int>(std::strcspn(text, "\n")); };
  const char* cause = std::strstr(message, kCause);
  cause = cause != nullptr ? cause + std::strlen(kCause) : "";
  std::snprintf(reason_, sizeof(reason_), "%.*s%s%.*s", line(message), message,
                *cause != '\0' ? ": " : "", line(cause), cause);
}

}  // namespace tallow
