#include "runtime/executor/plan.h"

#include <cstring>

#include "runtime/executor/input_checks.h"

namespace tallow {

Status Plan::Run(Span<const Tensor> inputs, Diagnostic& diagnostic) {
  frame_.diagnostic = &diagnostic;
  frame_.observer = resources_->observer;
  // Another method may have made the arena grow.
  if (prepared_arena_ != resources_->arena.data() ||
      prepared_arena_bytes_ != resources_->arena.size()) {
    prepared_stages_ = 0;
  }
  TALLOW_TRY(BindInputs(inputs));
  for (uint32_t stage = 0; stage < stages_.size();) {
    MarkSkipped(stage, false);
    TALLOW_TRY(BindSymbols(stage));
    if (stage >= prepared_stages_) {
      TALLOW_TRY(Prepare(stage));
      prepared_stages_ = stage + 1;
    }
    TALLOW_TRY(BindMovableValues(stages_[stage]));
    uint32_t next = stage + 1;
    TALLOW_TRY(Execute(stages_[stage], &next));
    while (++stage < next) MarkSkipped(stage, true);
    stage = next;
  }
  for (const schema::Output* output : *method_->outputs())
    TALLOW_TRY(CheckNotSkipped(output->value(), &StageBounds::values));
  return {};
}

// Later stages were prepared with this one's values, or without them.
void Plan::MarkSkipped(uint32_t stage, bool is_skipped) {
  has_skipped_ |= is_skipped;
  if (std::exchange(stages_[stage].is_skipped, is_skipped) != is_skipped)
    prepared_stages_ = std::min(prepared_stages_, stage);
}

Status Plan::CheckNotSkipped(uint32_t index, uint32_t StageBounds::* kind) const {
  const auto is_before = [&](const Stage& stage) { return stage.end.*kind <= index; };
  if (!has_skipped_ || !std::partition_point(stages_.begin(), stages_.end(), is_before)->is_skipped)
    return {};
  return TALLOW_FAIL(diagnostic(), kDamagedFile, "the model reads from a branch that did not run");
}

void Plan::Release() {
  prepared_stages_ = 0;
  for (Stage& stage : stages_) stage.arena.Clear();
  for (Step& step : steps_) {
    if (step.delegate != nullptr) step.delegate->Trim();
  }
}

Status Plan::BindInputs(Span<const Tensor> inputs) {
  TALLOW_TRY(CheckInputCount(*method_, inputs.size(), diagnostic()));
  inputs_ = inputs;
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    if (prepared_stages_ == 0 || input.type != tensors_[i].type ||
        input.shape != tensors_[i].shape) {
      TALLOW_TRY(CheckInput(*method_, i, input, diagnostic()));
      prepared_stages_ = 0;
    }
    if ((input.data == nullptr && input.count() > 0) ||
        reinterpret_cast<uintptr_t>(input.data) % ElementBytes(input.type) != 0) {
      return TALLOW_FAIL(diagnostic(), kBadCall, "the data of input '{}' is null or misaligned",
                         method_->inputs()->Get(i)->name()->c_str());
    }
    tensors_[i] = input;
  }
  return {};
}

Status Plan::BindSymbols(uint32_t stage) {
  for (const schema::Binding* binding : *method_->stages()->Get(stage)->bindings()) {
    TALLOW_TRY(CheckNotSkipped(binding->value(), &StageBounds::values));
    const Tensor& tensor = tensors_[binding->value()];
    int64_t value = 0;
    if (binding->dimension() == -1) {
      std::memcpy(&value, tensor.data, sizeof(value));
    } else {
      value = tensor.shape[binding->dimension()];
    }
    if (sizes_[binding->symbol()] != value) prepared_stages_ = std::min(prepared_stages_, stage);
    sizes_[binding->symbol()] = value;
  }
  return {};
}

Status Plan::BindMovableValues(const Stage& stage) {
  if (OutputMemory* outputs = resources_->options.outputs; outputs != nullptr) {
    for (uint32_t i = 0; i < method_->outputs()->size(); ++i) {
      const uint32_t value = method_->outputs()->Get(i)->value();
      if (value < stage.begin.values || value >= stage.end.values) continue;
      void* memory = nullptr;
      const Status status = outputs->Provide(i, tensors_[value], diagnostic(), &memory);
      if (!kIsFirmware && status.error() == Error::kOutOfMemory) return LocateWriter(status, value);
      TALLOW_TRY(status);
      blocks_[method_->values()->Get(value)->buffer()].data = static_cast<uint8_t*>(memory);
    }
  }
  for (const uint32_t id : stage.movable) {
    const schema::Value& value = *method_->values()->Get(id);
    const schema::Buffer& buffer = *method_->buffers()->Get(value.buffer());
    uint8_t* base = buffer.kind() == schema::BufferKind::Input
                        ? inputs_[static_cast<size_t>(buffer.location())].as<uint8_t>()
                        : blocks_[value.buffer()].data;
    tensors_[id].data = base + sizes_[value.offset()];
  }
  return {};
}

Status Plan::Execute(Stage& stage, uint32_t* next_stage) {
  uint8_t* scratch = ArenaOf(stage);
  frame_.cancelled = &resources_->cancelled();
  uint32_t next = stage.begin.instructions;
  while (next < stage.end.instructions) {
    const Step& step = steps_[next];
    if (step.run != nullptr || step.delegate != nullptr) {
      frame_.scratch = scratch + step.scratch_offset;
      const Status status =
          step.run != nullptr ? step.run(step.call) : step.delegate->Run(step.call);
      TALLOW_TRY(CheckCancelled());  // first, as the kernel may have stopped halfway
      if (!status.ok()) return Locate(ExplainFullState(status, step.call), next);
      if (frame_.observer != nullptr) frame_.observer->InstructionEnded(next, step.call);
      ++next;
    } else if (step.call.input_count() == 0 || *step.call.input(0).as<uint8_t>() == 0) {
      TALLOW_TRY(CheckCancelled());
      const schema::Instruction& jump = *method_->instructions()->Get(next);
      next = jump.target();
      if (jump.kind() == schema::InstructionKind::Enter) {
        *next_stage = next;
        break;
      }
    } else {
      ++next;
    }
  }
  return {};
}

Status Plan::CheckCancelled() const {
  if (!resources_->cancelled().load(std::memory_order_relaxed)) return {};
  return TALLOW_FAIL(diagnostic(), kCancelled, "the run was stopped");
}

// An update in place fails on its data only for an index that is out of range.
Status Plan::ExplainFullState(Status status, const KernelContext& call) const {
  if (status.error() != Error::kBadData || call.op == nullptr || !call.op->Has(kUpdatesInput))
    return status;
  const schema::Buffer& buffer =
      *method_->buffers()->Get(method_->values()->Get(call.output_ids[0])->buffer());
  if (buffer.kind() != schema::BufferKind::State) return status;
  const schema::State& state =
      *resources_->program.root().states()->Get(static_cast<uint32_t>(buffer.location()));
  return TALLOW_FAIL(diagnostic(), kBadData, TALLOW_FULL_STATE, state.name()->c_str(),
                     call.output().shape);
}

Status Plan::LocateWriter(Status status, uint32_t value) const {
  const auto buffer_of = [&](uint32_t id) { return method_->values()->Get(id)->buffer(); };
  for (uint32_t i = 0; i < steps_.size(); ++i) {
    for (const uint32_t id : steps_[i].call.output_ids) {
      if (buffer_of(id) == buffer_of(value)) return Locate(status, i);
    }
  }
  return status;
}

Status Plan::Locate(Status status, uint32_t instruction) const {
  if (status.ok()) return status;
  const DelegateCall* delegate = kIsFirmware ? nullptr : steps_[instruction].delegate.get();
  resources_->program.file().AppendOrigin(
      body_, instruction, delegate != nullptr ? delegate->failed_node() : -1, diagnostic());
  return status;
}

}  // namespace tallow
