#include "compiler/plan/schedule.h"

#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

class Scheduler {
 public:
  explicit Scheduler(Module& module) : module_(module) {}

  void AddGraph(const Graph& graph) {
    for (const Node* node : graph.nodes) {
      for (const Value* output : node->outputs) Define(output);
      AddNode(*node);
    }
  }

  Schedule schedule;

 private:
  void Define(const Value* value) { schedule.value_stages[value] = schedule.stages.size() - 1; }

  void Alias(const Value* view, Value* of, const SymInt& offset) {
    const View base = schedule.ViewOf(of);
    schedule.views[view] = {base.root, base.offset + offset};
    Define(view);
  }

  void AddNode(const Node& node) {
    switch (node.kind) {
      case NodeKind::kBind:
        schedule.stages.push_back({schedule.end(), &node, {}});
        return;
      case NodeKind::kGuard:
        schedule.stages.back().guards.push_back(&node);
        return;
      case NodeKind::kIf:
        return AddIf(node);
      case NodeKind::kWhile:
        return AddWhile(node);
      default:
        if (const std::optional<SymInt> offset = ViewOffset(node)) {
          Alias(node.output(), node.inputs[0], *offset);
        } else {
          schedule.steps.push_back({&node, node.inputs, node.outputs});
        }
    }
  }

  void AddBlock(const Graph& block, Value* const* arguments) {
    for (size_t i = 0; i < block.inputs.size(); ++i) Alias(block.inputs[i], arguments[i], 0);
    AddGraph(block);
  }

  uint32_t AddJump(std::vector<Value*> condition) {
    schedule.steps.push_back({nullptr, std::move(condition), {}});
    return schedule.end() - 1;
  }

  // Gives a jump to here. If the node has stages in it, its jumps go from stage to stage.
  Step Label(const Node& node) {
    if (!EndsStage(node)) return {nullptr, {}, {}, schedule.end()};
    schedule.stages.push_back({schedule.end(), nullptr, {}});
    return {nullptr, {}, {}, schedule.end(), static_cast<uint32_t>(schedule.stages.size() - 1)};
  }

  void Land(uint32_t jump, const Node& node) {
    Step landed = Label(node);
    landed.inputs = schedule.steps[jump].inputs;
    schedule.steps[jump] = landed;
  }

  void AddIf(const Node& node) {
    const auto add_branch = [&](const Graph& block) {
      AddBlock(block, node.inputs.data() + 1);
      for (size_t i = 0; i < node.outputs.size(); ++i) {
        schedule.AppendCopy(module_, block.outputs[i], node.outputs[i]);
      }
    };
    const uint32_t to_else = AddJump({node.inputs[0]});
    Label(node);  // so that the branch is checked only if it is taken
    add_branch(node.blocks[0]);
    const uint32_t to_end = AddJump({});
    Land(to_else, node);
    add_branch(node.blocks[1]);
    Land(to_end, node);
  }

  // If the result is the variable with a part replaced, and nothing reads the old contents
  // afterwards, its step writes to the variable. A loop that fills a tensor row by row would
  // otherwise take quadratic time.
  bool UpdateInPlace(uint32_t body, const std::vector<Value*>& results, Value* result,
                     Value* variable) {
    const auto is_old = [&](Value* value) { return schedule.RootOf(value) == variable; };
    const Node* maker = result->producer;
    if (maker == nullptr || !maker->Has(kUpdatesInput) || !is_old(maker->inputs[0]) ||
        result->shape != variable->shape || schedule.RootOf(result) != result)
      return false;
    uint32_t at = schedule.end();
    ptrdiff_t reads = std::count_if(results.begin(), results.end(), is_old);
    while (at > body) {
      const auto& step = schedule.steps[--at];
      if (step.node == maker) break;
      reads += std::count_if(step.inputs.begin(), step.inputs.end(), is_old);
    }
    for (const ScheduledStage& stage : schedule.stages)
      reads +=
          stage.bind != nullptr && stage.first_step > at && is_old(stage.bind->inputs[0]) ? 1 : 0;
    if (reads + std::count_if(maker->inputs.begin(), maker->inputs.end(), is_old) != 1)
      return false;
    schedule.steps[at].outputs[0] = variable;
    for (auto& [value, view] : schedule.views)
      view.root = view.root == result ? variable : view.root;
    schedule.views[result] = {variable, 0};
    return true;
  }

  // The node's outputs serve as the loop's variables.
  void AddWhile(const Node& node) {
    const std::vector<Value*>& variables = node.outputs;
    std::vector<Value*> arguments = node.inputs;
    for (size_t i = 0; i < variables.size(); ++i) {
      arguments[i] = schedule.AppendCopy(module_, node.inputs[i], variables[i]);
    }
    const Step to_start = Label(node);
    AddBlock(node.blocks[0], arguments.data());
    const uint32_t to_end = AddJump({node.blocks[0].outputs[0]});
    Label(node);
    const uint32_t body = schedule.end();
    AddBlock(node.blocks[1], arguments.data());
    std::vector<Value*> results = node.blocks[1].outputs;
    std::vector<bool> is_updated(variables.size());
    for (size_t i = 0; i < variables.size(); ++i)
      is_updated[i] = UpdateInPlace(body, results, results[i], variables[i]);
    for (size_t i = 0; i < variables.size(); ++i) {
      // All variables change at once, so one that is read here is saved first.
      if (!is_updated[i] &&
          std::count(variables.begin(), variables.end(), schedule.RootOf(results[i])) != 0)
        results[i] = schedule.AppendCopy(module_, results[i]);
    }
    for (size_t i = 0; i < variables.size(); ++i) {
      if (!is_updated[i]) schedule.AppendCopy(module_, results[i], variables[i]);
    }
    schedule.steps.push_back(to_start);
    Land(to_end, node);
  }

  Module& module_;
};

}  // namespace

Value* Schedule::AppendCopy(Module& module, Value* from, Value* to) {
  if (to == nullptr) {
    to = module.NewValue(from->type, from->shape);
    value_stages[to] = stages.size() - 1;
  }
  Node copy;
  copy.op = &ops::kCopy;
  copy.note = "the memory plan needs this copy";
  steps.push_back({module.NewNode(std::move(copy)), {from}, {to}});
  return to;
}

Schedule MakeSchedule(Module& module, const Graph& graph) {
  Scheduler scheduler(module);
  scheduler.AddGraph(graph);
  return std::move(scheduler.schedule);
}

}  // namespace tallow::compiler
