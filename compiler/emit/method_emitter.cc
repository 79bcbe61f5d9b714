// Each call on the builder is a statement of its own: the order in which arguments are evaluated
// differs between compilers, and the output must not.
#include "compiler/emit/method_emitter.h"

#include <unordered_set>

#include "compiler/emit/size_table.h"
#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

template <typename T>
using Offsets = std::vector<flatbuffers::Offset<T>>;

uint32_t Intern(std::vector<std::string>& names, const std::string& name) {
  const auto index = std::find(names.begin(), names.end(), name) - names.begin();
  if (index == static_cast<ptrdiff_t>(names.size())) names.push_back(name);
  return static_cast<uint32_t>(index);
}

Scale ScaleAt(const std::map<size_t, Scale>& scales, size_t index) {
  const auto found = scales.find(index);
  return found != scales.end() ? found->second : Scale{0, 0};
}

class MethodEmitter {
 public:
  MethodEmitter(const Method& method, const MemoryPlan& plan, ProgramParts& parts)
      : method_(method),
        plan_(plan),
        schedule_(plan.schedule),
        parts_(parts),
        builder_(parts.builder),
        buffer_ids_(plan.buffers.size()) {
    lasting_.insert(plan.outputs.begin(), plan.outputs.end());
  }

  flatbuffers::Offset<schema::Method> Run() {
    std::vector<std::vector<size_t>> stage_buffers(schedule_.stages.size());
    for (size_t i = 0; i < plan_.buffers.size(); ++i)
      stage_buffers[plan_.buffers[i].stage].push_back(i);
    for (size_t stage = 0; stage < schedule_.stages.size(); ++stage) {
      EmitStage(stage, stage_buffers[stage]);
    }
    const Offsets<schema::Input> inputs = EmitInputs();
    const Offsets<schema::Output> outputs = EmitOutputs();
    return schema::CreateMethodDirect(builder_, method_.name.c_str(), &inputs, &outputs,
                                      &sizes_.entries(), &buffers_, &values_, &instructions_,
                                      &stages_, plan_.fixed_arena_bytes, method_.signature.c_str());
  }

 private:
  void EmitStage(size_t index, std::vector<size_t>& buffers) {
    const ScheduledStage& stage = schedule_.stages[index];
    if (index > 0 && stage.bind == nullptr) ForgetWhatMayBeSkipped();
    Offsets<schema::Binding> bindings;
    Offsets<schema::Guard> guards;
    const auto guard = [&](const SymInt& condition, const std::string& text) {
      const uint32_t id = sizes_.Add(condition);
      if (!guarded_.insert(id).second) return;
      guards.push_back(schema::CreateGuardDirect(builder_, id, text.c_str()));
    };
    const auto bind = [&](const SymInt& symbol, uint32_t value, int dimension,
                          const std::string& name) {
      bindings.push_back(
          schema::CreateBinding(builder_, sizes_.AddSymbol(symbol), value, dimension));
      if (dimension != -1) return;  // the input's range covers it
      const auto [min, max] = symbol.bounds();
      if (min > -kUnbounded)
        guard(SymInt::Unsimplified(SizeOp::Less, min - 1, symbol), Text(name, " >= ", min));
      if (max < kUnbounded)
        guard(SymInt::Unsimplified(SizeOp::Less, symbol, max + 1), Text(name, " <= ", max));
    };
    if (index == 0) {
      for (const InputBinding& binding : method_.bindings) {
        bind(binding.symbol, binding.input, binding.dimension, binding.symbol.text());
      }
    } else if (stage.bind != nullptr) {
      bind(stage.bind->ints[0], value_ids_.at(stage.bind->inputs[0]), -1, stage.bind->note);
    }
    for (const Node* node : stage.guards) guard(node->ints[0], node->note);

    std::stable_sort(buffers.begin(), buffers.end(), [&](size_t a, size_t b) {
      return plan_.buffers[a].stacking_order < plan_.buffers[b].stacking_order;
    });
    for (const size_t buffer : buffers) buffer_ids_[buffer] = EmitBuffer(plan_.buffers[buffer]);
    for (size_t i = 0; index == 0 && i < method_.input_ranges.size(); ++i) {
      ValueId(method_.graph.inputs[i]);
    }
    for (Value* output : plan_.outputs) {
      if (schedule_.StageOf(output) == index) ValueId(output);
    }

    const bool is_last = index + 1 == schedule_.stages.size();
    const uint32_t end = is_last ? schedule_.end() : schedule_.stages[index + 1].first_step;
    for (uint32_t at = stage.first_step; at < end; ++at) EmitStep(schedule_.steps[at]);
    if (!is_last && schedule_.stages[index + 1].bind != nullptr)
      ValueId(schedule_.stages[index + 1].bind->inputs[0]);
    stages_.push_back(schema::CreateStageDirect(builder_, &bindings, &guards, sizes_.count(),
                                                buffers_.size(), values_.size(), end));
  }

  // A jump may have passed the stages that computed a size, checked a guard or placed a view.
  void ForgetWhatMayBeSkipped() {
    sizes_.ForgetFormulas();
    guarded_.clear();
    for (auto at = value_ids_.begin(); at != value_ids_.end();)
      at = lasting_.count(at->first) != 0 ? std::next(at) : value_ids_.erase(at);
  }

  uint32_t EmitBuffer(const Buffer& buffer) {
    buffers_.push_back(schema::CreateBuffer(builder_, buffer.kind, sizes_.Add(buffer.bytes),
                                            buffer.location, buffer.first_use, buffer.last_use));
    return buffers_.size() - 1;
  }

  uint32_t BufferId(const Value* root) {
    if (!root->constant) return buffer_ids_[plan_.root_buffers.at(root)];
    const bool wide = IsWide(root->type);
    ConstantPool& pool = wide ? parts_.sections.wide_constants : parts_.sections.weights;
    return EmitBuffer({wide ? BufferKind::WideConstant : BufferKind::Weight, root->bytes(),
                       pool.Add(*root->constant)});
  }

  uint32_t ValueId(Value* value) {
    const auto [entry, is_new] = value_ids_.try_emplace(value, values_.size());
    if (!is_new) return entry->second;
    const View view = schedule_.ViewOf(value);
    const std::vector<uint32_t> shape = sizes_.Add(value->shape);
    const uint32_t buffer = BufferId(view.root);
    values_.push_back(schema::CreateValueDirect(builder_, static_cast<uint8_t>(value->type), &shape,
                                                buffer, sizes_.Add(view.offset)));
    return values_.size() - 1;
  }

  std::vector<uint32_t> ValueIds(const std::vector<Value*>& values) {
    std::vector<uint32_t> ids(values.size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = ValueId(values[i]);
    return ids;
  }

  void EmitStep(const Step& step) {
    const std::vector<uint32_t> inputs = ValueIds(step.inputs);
    const std::vector<uint32_t> outputs = ValueIds(step.outputs);
    const Node* node = step.node;
    if (node == nullptr) {
      const bool enters = step.entered_stage != 0;
      instructions_.push_back(schema::CreateInstructionDirect(
          builder_, enters ? schema::InstructionKind::Enter : schema::InstructionKind::Jump,
          enters ? step.entered_stage : step.target, &inputs));
      return;
    }
    const bool is_kernel = node->kind == NodeKind::kKernel;
    const uint32_t target =
        is_kernel ? Intern(parts_.operators, node->op->name) : parts_.blobs.size();
    if (!is_kernel) {
      parts_.blobs.push_back(schema::CreateBlobDirect(
          builder_, Intern(parts_.backends, node->blob.backend), &node->blob.data));
    }
    const std::vector<uint32_t> ints = sizes_.Add(node->ints);
    instructions_.push_back(schema::CreateInstructionDirect(
        builder_, is_kernel ? schema::InstructionKind::Kernel : schema::InstructionKind::Delegate,
        target, &inputs, &outputs, ints.empty() ? nullptr : &ints,
        node->floats.empty() ? nullptr : &node->floats));
  }

  Offsets<flatbuffers::String> SizeNames(const Dims& shape) {
    Offsets<flatbuffers::String> names;
    for (const SymInt& size : shape) names.push_back(builder_.CreateSharedString(size.text()));
    return names;
  }

  Offsets<schema::Input> EmitInputs() {
    Offsets<schema::Input> inputs;
    const std::vector<size_t>& updated = method_.updated_inputs;
    for (size_t i = 0; i < method_.input_ranges.size(); ++i) {
      std::vector<schema::Range> ranges;
      const Value& input = *method_.graph.inputs[i];
      for (const auto& [bounds, step] : method_.input_ranges[i]) {
        const int64_t example = input.shape[ranges.size()].hint();
        ranges.emplace_back(bounds.min, bounds.max >= kUnbounded ? -1 : bounds.max, step, example);
      }
      const Offsets<flatbuffers::String> names = SizeNames(input.shape);
      const Scale scale = ScaleAt(method_.input_scales, i);
      inputs.push_back(schema::CreateInputDirect(builder_, input.name.c_str(), &ranges, &names,
                                                 std::count(updated.begin(), updated.end(), i) != 0,
                                                 static_cast<float>(scale.scale),
                                                 scale.zero_point));
    }
    return inputs;
  }

  Offsets<schema::Output> EmitOutputs() {
    Offsets<schema::Output> outputs;
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      const Offsets<flatbuffers::String> names = SizeNames(plan_.outputs[i]->shape);
      const Scale scale = ScaleAt(method_.output_scales, i);
      outputs.push_back(schema::CreateOutputDirect(
          builder_, method_.output_names[i].c_str(), value_ids_.at(plan_.outputs[i]), &names,
          static_cast<float>(scale.scale), scale.zero_point));
    }
    return outputs;
  }

  const Method& method_;
  const MemoryPlan& plan_;
  const Schedule& schedule_;
  ProgramParts& parts_;
  flatbuffers::FlatBufferBuilder& builder_;
  SizeTable sizes_;
  std::unordered_set<uint32_t> guarded_;
  std::unordered_set<const Value*> lasting_;  // the outputs, which no jump passes
  std::vector<uint32_t> buffer_ids_;
  std::unordered_map<const Value*, uint32_t> value_ids_;
  Offsets<schema::Buffer> buffers_;
  Offsets<schema::Value> values_;
  Offsets<schema::Instruction> instructions_;
  Offsets<schema::Stage> stages_;
};

}  // namespace

flatbuffers::Offset<schema::Method> EmitMethod(const Method& method, const MemoryPlan& plan,
                                               ProgramParts& parts) {
  return MethodEmitter(method, plan, parts).Run();
}

}  // namespace tallow::compiler
