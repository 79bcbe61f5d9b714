// A method as a flat list of steps, with control flow as jumps and views as no step at all.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

struct Step {
  const Node* node = nullptr;  // null for a jump
  std::vector<Value*> inputs;  // a jump with an input is taken when that is false
  std::vector<Value*> outputs;
  uint32_t target = 0;
  uint32_t entered_stage = 0;  // unless 0, the jump leads to where this stage begins
};

struct ScheduledStage {
  uint32_t first_step = 0;
  const Node* bind = nullptr;  // null for the first stage, and for one that a jump enters
  std::vector<const Node*> guards;
};

// Where a value lies within its root, which is the value that is no view.
struct View {
  Value* root;
  SymInt offset;
};

struct Schedule {
  View ViewOf(Value* value) const {
    const auto view = views.find(value);
    return view != views.end() ? view->second : View{value, 0};
  }
  Value* RootOf(Value* value) const { return ViewOf(value).root; }
  // Whether the value covers all of its root.
  bool IsWhole(Value* value) const { return value->bytes() == RootOf(value)->bytes(); }
  uint32_t end() const { return static_cast<uint32_t>(steps.size()); }
  size_t StageOf(const Value* value) const {
    const auto stage = value_stages.find(value);
    return stage != value_stages.end() ? stage->second : 0;
  }

  // Appends a step that copies, into `to` or else into a new value.
  Value* AppendCopy(Module& module, Value* from, Value* to = nullptr);

  std::vector<Step> steps;
  std::vector<ScheduledStage> stages = {{}};
  std::unordered_map<const Value*, View> views;
  std::unordered_map<const Value*, size_t> value_stages;
};

Schedule MakeSchedule(Module& module, const Graph& graph);

}  // namespace tallow::compiler
