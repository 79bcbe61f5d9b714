#include "compiler/emit/emit.h"

#include "compiler/emit/method_emitter.h"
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

Offset<schema::MethodDebug> EmitDebug(FlatBufferBuilder& builder, const Schedule& schedule) {
  std::vector<Offset<schema::InstructionDebug>> instructions;
  const Node jump;
  for (const Step& step : schedule.steps) {
    const Node& node = step.node != nullptr ? *step.node : jump;
    std::vector<uint32_t> handles = node.blob.debug_handles;
    if (node.debug_handle != 0) handles = {node.debug_handle};
    const auto handle_vector = builder.CreateVector(handles);
    const auto operators = builder.CreateVector(Strings(builder, node.blob.operators));
    const auto reason = builder.CreateSharedString(node.note);
    instructions.push_back(
        schema::CreateInstructionDebug(builder, handle_vector, operators, reason));
  }
  return schema::CreateMethodDebugDirect(builder, &instructions);
}

std::vector<Offset<schema::Origin>> EmitOrigins(FlatBufferBuilder& builder, const Module& module) {
  std::vector<Offset<schema::Origin>> origins;
  origins.reserve(module.origins.size());
  for (const Origin& origin : module.origins) {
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
    const bool zeros = std::all_of(bytes.begin(), bytes.end(), [](uint8_t b) { return b == 0; });
    const auto initial =
        zeros ? -1 : static_cast<int64_t>(parts.sections.weights.Add(state.initial));
    states.push_back(
        schema::CreateStateDirect(parts.builder, state.name.c_str(), bytes.size(), initial));
  }
  return states;
}

}  // namespace

std::vector<Schedule> Emit(Module& module, Order order, bool strip, Sections& sections) {
  std::vector<Schedule> schedules;
  ProgramParts parts(sections);
  FlatBufferBuilder debug;
  std::vector<Offset<schema::Method>> methods;
  std::vector<Offset<schema::MethodDebug>> method_debug;
  for (Method& method : module.methods) {
    MemoryPlan plan = PlanMemory(module, method, order);
    methods.push_back(EmitMethod(method, plan, parts));
    method_debug.push_back(EmitDebug(debug, plan.schedule));
    schedules.push_back(std::move(plan.schedule));
  }
  const auto states = EmitStates(module, parts);
  const auto operators = Strings(parts.builder, parts.operators);
  const auto backends = Strings(parts.builder, parts.backends);
  parts.builder.Finish(schema::CreateProgramDirect(parts.builder, &operators, &backends,
                                                   &parts.blobs, &states, &methods));
  sections.program = Contents(parts.builder);
  if (strip) return schedules;
  const auto origins = EmitOrigins(debug, module);
  std::vector<Offset<schema::Pattern>> patterns;
  patterns.reserve(module.pattern_matches.size());
  for (const auto& [name, matches] : module.pattern_matches)
    patterns.push_back(schema::CreatePatternDirect(debug, name.c_str(), matches));
  debug.Finish(schema::CreateDebugDirect(debug, &origins, &method_debug,
                                         patterns.empty() ? nullptr : &patterns));
  sections.debug = Contents(debug);
  return schedules;
}

}  // namespace tallow::compiler
