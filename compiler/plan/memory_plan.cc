#include "compiler/plan/memory_plan.h"

#include <unordered_set>

namespace tallow::compiler {
namespace {

struct Lifetime {
  uint32_t first = 0;
  uint32_t last = 0;
};

class Planner {
 public:
  Planner(Module& module, const Method& method)
      : module_(module), method_(method), graph_(method.graph), schedule_(plan_.schedule) {}

  MemoryPlan Run() {
    schedule_ = MakeSchedule(module_, graph_);
    PlaceInputs();
    FindLifetimes(graph_.outputs);
    std::vector<size_t> copied_updates;
    for (size_t i = 0; i < method_.updated_inputs.size(); ++i) {
      if (!UpdateInPlace(NewContents(i), UpdatedInput(i))) copied_updates.push_back(i);
    }
    PlaceOutputs();
    CopyUpdates(copied_updates);
    FindLifetimes(plan_.outputs);
    for (uint32_t at = 0; at < schedule_.end(); ++at) PlaceResults(at);
    return std::move(plan_);
  }

 private:
  Value* NewContents(size_t update) const {
    return graph_.outputs[method_.output_names.size() + update];
  }
  Value* UpdatedInput(size_t update) const { return graph_.inputs[method_.updated_inputs[update]]; }
  bool IsPlaced(const Value* root) const {
    return root->constant || plan_.root_buffers.count(root) != 0;
  }

  void AddBuffer(const Value* root, BufferKind kind, uint64_t location = 0) {
    plan_.root_buffers[root] = plan_.buffers.size();
    plan_.buffers.push_back({kind, root->bytes(), location, 0, 0, schedule_.StageOf(root)});
  }

  void PlaceInputs() {
    const size_t count = method_.input_ranges.size();
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      AddBuffer(graph_.inputs[i], i < count ? BufferKind::Input : BufferKind::State,
                i < count ? i : method_.states[i - count]);
    }
  }

  void FindLifetimes(const std::vector<Value*>& kept_to_the_end) {
    lifetimes_.clear();
    const auto touch = [&](Value* value, uint32_t at) {
      Lifetime& lifetime = lifetimes_[schedule_.RootOf(value)];
      lifetime.last = std::max(lifetime.last, at);
    };
    for (const Value* input : graph_.inputs) lifetimes_[input] = {};
    for (uint32_t at = 0; at < schedule_.end(); ++at) {
      const Step& step = schedule_.steps[at];
      for (Value* output : step.outputs) lifetimes_.try_emplace(output, Lifetime{at, at});
      for (Value* output : step.outputs) touch(output, at);
      for (Value* input : step.inputs) touch(input, at);
      if (step.node != nullptr || step.target > at) continue;
      // What a loop reads from before it is needed again in the next round.
      const auto keep = [&](Value* input) {
        Value* root = schedule_.RootOf(input);
        if (root->producer == nullptr || lifetimes_[root].first < step.target) touch(root, at);
      };
      for (uint32_t inner = step.target; inner < at; ++inner) {
        for (Value* input : schedule_.steps[inner].inputs) keep(input);
      }
      const std::vector<ScheduledStage>& stages = schedule_.stages;
      for (size_t i = step.entered_stage; i != 0 && i < stages.size() && stages[i].first_step <= at;
           ++i) {
        if (stages[i].bind != nullptr) keep(stages[i].bind->inputs[0]);
      }
    }
    for (const ScheduledStage& stage : schedule_.stages) {
      if (stage.bind != nullptr) touch(stage.bind->inputs[0], stage.first_step);
    }
    for (Value* value : kept_to_the_end) touch(value, schedule_.end());
  }

  // Whether the step may write its output over this input.
  bool CanOverwrite(uint32_t at, size_t operand) const {
    const Step& step = schedule_.steps[at];
    if (step.node->op == nullptr || !step.node->op->MayOverwrite(operand)) return false;
    Value* input = step.inputs[operand];
    Value* root = schedule_.RootOf(input);
    const Value* output = step.outputs[0];
    if (root->constant || lifetimes_.at(root).last != at || !schedule_.IsWhole(input)) return false;
    if (input->shape != output->shape || input->bytes() != output->bytes()) return false;
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const bool harmless =
          i == operand || (step.node->Has(kElementwise) && step.inputs[i] == input);
      if (!harmless && schedule_.RootOf(step.inputs[i]) == root) return false;
    }
    return true;
  }

  // Finds a chain of steps that lead from the input to its new contents within its own buffer.
  bool UpdateInPlace(Value* contents, Value* input) {
    if (!schedule_.IsWhole(contents)) return false;
    std::vector<Value*> chain;
    std::unordered_set<const Value*> dead_ends;
    if (!FindChain(schedule_.RootOf(contents), input, chain, dead_ends)) return false;
    for (const Value* link : chain) plan_.root_buffers[link] = plan_.root_buffers.at(input);
    return true;
  }

  bool FindChain(Value* root, Value* input, std::vector<Value*>& chain,
                 std::unordered_set<const Value*>& dead_ends) const {
    if (root == input) return true;
    if (IsPlaced(root) || !dead_ends.insert(root).second) return false;
    const uint32_t at = lifetimes_.at(root).first;
    const Step& step = schedule_.steps[at];
    if (step.node->blob.may_overwrite_inputs && lifetimes_.at(input).last <= at &&
        root->bytes() == input->bytes()) {
      chain.push_back(root);
      return true;
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (CanOverwrite(at, i) &&
          FindChain(schedule_.RootOf(step.inputs[i]), input, chain, dead_ends)) {
        chain.push_back(root);
        return true;
      }
    }
    return false;
  }

  // An output that is not the sole owner of its memory is copied.
  void PlaceOutputs() {
    for (size_t i = 0; i < method_.output_names.size(); ++i) {
      Value* output = graph_.outputs[i];
      const Value* root = schedule_.RootOf(output);
      if (IsPlaced(root) || !schedule_.IsWhole(output) ||
          schedule_.StageOf(root) != schedule_.StageOf(output)) {
        root = output = schedule_.AppendCopy(module_, output);
      }
      AddBuffer(root, BufferKind::Output);
      plan_.outputs.push_back(output);
    }
  }

  void CopyUpdates(const std::vector<size_t>& updates) {
    std::unordered_set<const Value*> targets;
    for (const size_t update : updates) targets.insert(UpdatedInput(update));
    std::vector<Value*> sources;
    for (const size_t update : updates) {
      // All updates happen at once, so what one reads and another writes is saved first.
      Value* source = NewContents(update);
      const bool endangered = targets.count(schedule_.RootOf(source)) != 0;
      sources.push_back(endangered ? schedule_.AppendCopy(module_, source) : source);
    }
    for (size_t i = 0; i < updates.size(); ++i) {
      const Value* copy = schedule_.AppendCopy(module_, sources[i]);
      plan_.root_buffers[copy] = plan_.root_buffers.at(UpdatedInput(updates[i]));
    }
  }

  void PlaceResults(uint32_t at) {
    const Step& step = schedule_.steps[at];
    for (const Value* output : step.outputs) {
      const Lifetime lifetime = lifetimes_.at(output);
      if (lifetime.first != at) continue;  // control flow writes some values more than once
      bool reused = false;
      for (size_t i = 0; !IsPlaced(output) && i < step.inputs.size(); ++i) {
        if (!CanOverwrite(at, i)) continue;
        const size_t buffer = plan_.root_buffers.at(schedule_.RootOf(step.inputs[i]));
        reused = plan_.buffers[buffer].kind == BufferKind::Arena;
        if (reused) plan_.root_buffers[output] = buffer;
      }
      if (!IsPlaced(output)) AddBuffer(output, BufferKind::Arena);
      Buffer& buffer = plan_.buffers[plan_.root_buffers.at(output)];
      if (!buffer.in_arena()) continue;
      if (!reused) buffer.first_use = at;
      buffer.last_use = lifetime.last;
    }
  }

  Module& module_;
  const Method& method_;
  const Graph& graph_;
  MemoryPlan plan_;
  Schedule& schedule_;
  std::unordered_map<const Value*, Lifetime> lifetimes_;  // by root
};

MemoryPlan PlanAsOrdered(Module& module, const Method& method) {
  MemoryPlan plan = Planner(module, method).Run();
  PackArena(plan);
  return plan;
}

// Each order starts from the passes' own, which also wins a tie.
MemoryPlan PlanSmallest(Module& module, Method& method) {
  std::vector<std::pair<Graph*, std::vector<Node*>>> originals;
  ForEachGraph(method.graph, [&](Graph& graph) { originals.emplace_back(&graph, graph.nodes); });
  MemoryPlan best = PlanAsOrdered(module, method);
  for (const Order order : {Order::kSourceOrder, Order::kFromOutputs, Order::kDepthFirst,
                            Order::kLeastGrowth, Order::kBreadthFirst}) {
    Reorder(method.graph, order);
    bool is_new = false;
    for (const auto& [graph, nodes] : originals) is_new |= graph->nodes != nodes;
    if (!is_new) continue;
    // Packing is the slow part, above all for the orders that keep most alive.
    if (MemoryPlan plan = Planner(module, method).Run(); PeakLiveBytes(plan) < best.arena_bytes) {
      PackArena(plan);
      if (plan.arena_bytes < best.arena_bytes) best = std::move(plan);
    }
    for (const auto& [graph, nodes] : originals) graph->nodes = nodes;
  }
  return best;
}

}  // namespace

MemoryPlan PlanMemory(Module& module, Method& method, Order order) {
  const bool searches = order == Order::kSmallestArena;
  if (!searches) Reorder(method.graph, order);
  MemoryPlan plan = searches ? PlanSmallest(module, method) : PlanAsOrdered(module, method);
  CheckMemoryPlan(method, plan);
  return plan;
}

}  // namespace tallow::compiler
