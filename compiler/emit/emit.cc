#include "compiler/emit/emit.h"

#include "compiler/emit/method_emitter.h"
#include "kernels/portable/chain.h"
#include "schema/debug_generated.h"

namespace tallow::compiler {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;

std::vector<uint8_t> Contents(const FlatBufferBuilder& builder) {
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

std::vector<Offset<flatbuffers::String>> Strings(FlatBufferBuilder& builder,
                                                 const std::vector<std::string>& texts) {
  std::vector<Offset<flatbuffers::String>> strings;
  strings.reserve(texts.size());
  for (const std::string& text : texts) strings.push_back(builder.CreateSharedString(text));
  return strings;
}

// The first version whose kernels know all that the node says.
uint32_t OldestReader(const Node& node) {
  if (!node.blocks.empty() && EndsStage(node)) return 3;
  for (int i = 0; node.op == &ops::kChain && i < ops::CountRecords<ops::ChainStep>(node); ++i) {
    if (ops::ElementOperator(ops::DecodeRecord<ops::ChainStep>(node, i).op) == &ops::kPrelu)
      return 3;
  }
  if (node.op == &ops::kSuppressBoxes) return node.inputs.size() > 1 ? 3 : 1;
  if (node.op == &ops::kResize) return Decode<ops::ResizeAttrs>(node).is_general ? 2 : 1;
  if (node.op != &ops::kAttention && node.op != &ops::kStridedAttention) return 1;
  const bool hides_by_adding = (Decode<ops::AttentionAttrs>(node).flags & ops::kHidesByAdding) != 0;
  return hides_by_adding || node.inputs.size() > 4 ? 2 : 1;
}

// Gives the handle in `all` for each of a body's origins. Fusion may have given one more modules.
std::vector<uint32_t> MergeOrigins(const std::vector<Origin>& own, std::vector<Origin>& all) {
  std::vector<uint32_t> handles;
  for (uint32_t i = 0; i < own.size(); ++i) {
    const bool is_same = own[i].further_modules == all[i].further_modules;
    handles.push_back(is_same ? i : all.size());
    if (!is_same) all.emplace_back(own[i]).why_float.clear();
  }
  return handles;
}

Offset<schema::MethodDebug> EmitDebug(FlatBufferBuilder& builder, const Schedule& schedule,
                                      const std::vector<uint32_t>& merged) {
  std::vector<Offset<schema::InstructionDebug>> instructions;
  const Node jump;
  for (const Step& step : schedule.steps) {
    const Node& node = step.node != nullptr ? *step.node : jump;
    std::vector<uint32_t> handles = node.blob.debug_handles;
    if (node.debug_handle != 0) handles = {node.debug_handle};
    for (uint32_t& handle : handles) handle = merged[handle];
    const auto handle_vector = builder.CreateVector(handles);
    const auto operators = builder.CreateVector(Strings(builder, node.blob.operators));
    const auto reason = builder.CreateSharedString(node.note);
    instructions.push_back(
        schema::CreateInstructionDebug(builder, handle_vector, operators, reason));
  }
  return schema::CreateMethodDebugDirect(builder, &instructions);
}

std::vector<Offset<schema::Origin>> EmitOrigins(FlatBufferBuilder& builder,
                                                const std::vector<Origin>& all) {
  std::vector<Offset<schema::Origin>> origins;
  origins.reserve(all.size());
  for (const Origin& origin : all) {
    const auto texts = Strings(builder, {origin.operator_name, origin.ModuleName(), origin.source});
    const auto why_float = origin.why_float.empty() ? Offset<flatbuffers::String>()
                                                    : builder.CreateSharedString(origin.why_float);
    origins.push_back(schema::CreateOrigin(builder, texts[0], texts[1], texts[2], why_float));
  }
  return origins;
}

std::vector<Offset<schema::State>> EmitStates(const Module& module, ProgramParts& parts) {
  std::vector<Offset<schema::State>> states;
  for (const State& state : module.states) {
    const Bytes bytes = state.initial.bytes;

    const auto initial = state.StartsAsZeros()
                             ? -1
                             : static_cast<int64_t>(parts.sections.weights.Add(state.initial));
    const auto other_names = Strings(parts.builder, state.other_names);
    states.push_back(schema::CreateStateDirect(
        parts.builder, state.name.c_str(), bytes.size(), initial, static_cast<uint8_t>(state.type),
        &state.shape, other_names.empty() ? nullptr : &other_names, state.is_replaceable));
  }
  return states;
}

}  // namespace

std::vector<Schedule> Emit(Module& module, Order order, bool strip, Sections& sections,
                           const Bodies& bodies) {
  std::vector<Schedule> schedules;
  ProgramParts parts(sections);
  FlatBufferBuilder debug;
  std::vector<Offset<schema::Method>> methods;
  std::vector<Offset<schema::MethodDebug>> method_debug;
  std::vector<Origin> all_origins = module.origins;
  const std::vector<uint32_t> handles = MergeOrigins(module.origins, all_origins);
  for (Method& method : module.methods) {
    MemoryPlan plan = PlanMemory(module, method, order);
    methods.push_back(EmitMethod(method, plan, parts));
    method_debug.push_back(EmitDebug(debug, plan.schedule, handles));
    schedules.push_back(std::move(plan.schedule));
  }
  const auto states = EmitStates(module, parts);
  sections.oldest_reader = bodies.empty() ? 1 : 2;
  ForEachNode(module, [&](const Node& node) {
    sections.oldest_reader = std::max(sections.oldest_reader, OldestReader(node));
  });

  std::vector<std::vector<uint32_t>> body_handles;
  for (const CompiledBody& body : bodies)
    body_handles.push_back(MergeOrigins(body.module->origins, all_origins));
  std::vector<Offset<schema::Body>> extras;
  std::vector<Offset<schema::MethodDebug>> extra_debug;
  for (uint32_t index = 0; index < methods.size(); ++index) {
    for (size_t i = 0; i < bodies.size(); ++i) {
      Method& method = bodies[i].module->methods[index];
      const MemoryPlan plan = PlanMemory(*bodies[i].module, method, order);
      const auto code = EmitMethod(method, plan, parts);
      extras.push_back(schema::CreateBodyDirect(parts.builder, index, bodies[i].name.c_str(),
                                                bodies[i].cpu_features, code));
      extra_debug.push_back(EmitDebug(debug, plan.schedule, body_handles[i]));
    }
  }
  const auto operators = Strings(parts.builder, parts.operators);
  const auto backends = Strings(parts.builder, parts.backends);
  std::vector<Offset<schema::Asset>> metadata;
  for (const auto& [key, value] : module.metadata) {
    const auto texts = Strings(parts.builder, {key, value});
    metadata.push_back(schema::CreateAsset(parts.builder, texts[0], texts[1]));
  }
  parts.builder.Finish(schema::CreateProgramDirect(
      parts.builder, &operators, &backends, &parts.blobs, &states, &methods,
      extras.empty() ? nullptr : &extras, metadata.empty() ? nullptr : &metadata, module.identity));
  sections.program = Contents(parts.builder);
  if (strip) return schedules;
  const auto origins = EmitOrigins(debug, all_origins);
  std::vector<Offset<schema::Pattern>> patterns;
  patterns.reserve(module.pattern_matches.size());
  for (const auto& [name, matches] : module.pattern_matches)
    patterns.push_back(schema::CreatePatternDirect(debug, name.c_str(), matches));
  debug.Finish(schema::CreateDebugDirect(debug, &origins, &method_debug,
                                         patterns.empty() ? nullptr : &patterns,
                                         extras.empty() ? nullptr : &extra_debug));
  sections.debug = Contents(debug);
  return schedules;
}

}  // namespace tallow::compiler
