// Plays a plan through, tracking which value each buffer holds. Both branches of a condition are
// played, and each loop twice, so the play writes all that a real run could.
#include <map>
#include <unordered_set>

#include "compiler/ir/failure.h"
#include "compiler/plan/memory_plan.h"

namespace tallow::compiler {
namespace {

class PlanVerifier {
 public:
  PlanVerifier(const Method& method, const MemoryPlan& plan)
      : method_(method), plan_(plan), schedule_(plan.schedule), contents_(plan.buffers.size()) {}

  void Run() {
    for (Value* input : method_.graph.inputs) Write(input, 0);
    size_t stage = 1;
    std::unordered_set<uint32_t> loops_played;
    for (uint32_t at = 0; at <= schedule_.end(); ++at) {
      for (; stage < schedule_.stages.size() && schedule_.stages[stage].first_step == at; ++stage) {
        if (const Node* bind = schedule_.stages[stage].bind) Read(bind->inputs[0], at);
      }
      if (at == schedule_.end()) break;
      const Step& step = schedule_.steps[at];
      PlayStep(step, at);
      if (step.node == nullptr && step.target <= at && loops_played.insert(at).second) {
        ForgetAllShorterThan(step.target, at);
        at = step.target - 1;
        if (step.entered_stage != 0) stage = step.entered_stage;
      }
    }
    for (Value* output : plan_.outputs) Read(output, schedule_.end());
  }

 private:
  size_t BufferOf(Value* value) const { return plan_.root_buffers.at(schedule_.RootOf(value)); }

  void Touch(size_t index, uint32_t at) const {
    const Buffer& buffer = plan_.buffers[index];
    Ensure(!buffer.in_arena() || (buffer.first_use <= at && at <= buffer.last_use),
           "a buffer is used only within its lifetime");
  }

  void Read(Value* value, uint32_t at) const {
    if (schedule_.RootOf(value)->constant) return;
    Touch(BufferOf(value), at);
    Ensure(contents_[BufferOf(value)] == schedule_.RootOf(value),
           "no value is overwritten while it is needed");
  }

  void Write(Value* value, uint32_t at) {
    Touch(BufferOf(value), at);
    Ensure(value->bytes() == plan_.buffers[BufferOf(value)].bytes, "a value fills its buffer");
    contents_[BufferOf(value)] = value;
  }

  void PlayStep(const Step& step, uint32_t at) {
    for (Value* input : step.inputs) Read(input, at);
    for (Value* output : step.outputs) {
      for (Value* input : step.inputs) {
        if (schedule_.RootOf(input)->constant || BufferOf(input) != BufferOf(output)) continue;
        Ensure(step.node->blob.may_overwrite_inputs ||
                   (step.node->Has(kElementwise | kUpdatesInput | kAddsResidual) &&
                    input->shape == output->shape),
               "only an operator that allows it works in place");
      }
      Write(output, at);
    }
  }

  // Outside its lifetime, another buffer may lie in a buffer's place.
  void ForgetAllShorterThan(uint32_t first, uint32_t last) {
    for (size_t i = 0; i < contents_.size(); ++i) {
      const Buffer& buffer = plan_.buffers[i];
      if (buffer.in_arena() && (buffer.first_use > first || buffer.last_use < last)) {
        contents_[i] = nullptr;
      }
    }
  }

  const Method& method_;
  const MemoryPlan& plan_;
  const Schedule& schedule_;
  std::vector<const Value*> contents_;
};

void CheckFixedOffsets(const MemoryPlan& plan) {
  std::multimap<uint64_t, const Buffer*> events;  // by time, with births before deaths
  for (const Buffer& buffer : plan.buffers) {
    if (!buffer.in_arena() || buffer.bytes.bounds().max <= 0) continue;
    events.emplace(uint64_t{buffer.first_use} * 2, &buffer);
    events.emplace(uint64_t{buffer.last_use} * 2 + 1, &buffer);
  }
  std::map<uint64_t, uint64_t> live;  // from begin to end
  for (const auto& [time, buffer] : events) {
    if (time % 2 == 1) {
      live.erase(buffer->location);
      continue;
    }
    const uint64_t end = buffer->location + buffer->bytes.bounds().max;
    const auto above = live.lower_bound(end);
    Ensure(above == live.begin() || std::prev(above)->second <= buffer->location,
           "no two live buffers overlap");
    Ensure(end <= static_cast<uint64_t>(plan.fixed_arena_bytes), "the arena holds each buffer");
    live.emplace(buffer->location, end);
  }
}

}  // namespace

void CheckMemoryPlan(const Method& method, const MemoryPlan& plan) {
  PlanVerifier(method, plan).Run();
  if (plan.fixed_arena_bytes >= 0) CheckFixedOffsets(plan);
}

}  // namespace tallow::compiler
