#include "tools/bundle/executor_sources.h"

#include <cstring>

#include "bindings/firmware/instance.h"
#include "compiler/ir/failure.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Join;
using compiler::Text;
using Strings = std::vector<std::string>;

// The debug section, which is the last, would only cost flash.
std::vector<uint8_t> Stripped(Bytes model) {
  schema::Header header = {};
  std::memcpy(&header, model.data(), sizeof(header));
  schema::Section& debug = header.sections[schema::kDebugSection];
  debug = {debug.offset, 0, Checksum({})};
  std::vector<uint8_t> stripped(model.begin(), model.begin() + debug.offset);
  stripped.resize(header.file_bytes = debug.offset + kTensorPadding);
  std::memcpy(stripped.data(), &header, sizeof(header));
  return stripped;
}

// A braced list must not be empty, so this gives what to pass for it.
std::string DeclareList(const char* type, const char* name, const Strings& items,
                        std::string& text) {
  if (items.empty()) return "{}";
  text += Text("  const ", type, " ", name, "[] = {\n      ", Join(items, ",\n      "), "};\n");
  return name;
}

std::string Body(const std::string& own, uint32_t index, const MethodNeeds& ports) {
  Strings inputs;
  for (size_t i = 0; i < ports.inputs.size(); ++i) {
    const Port& port = ports.inputs[i];
    const int type = static_cast<int>(port.type);
    inputs.push_back(Text(
        "{const_cast<", ElementType(port.type), "*>(input_", i, "), tallow::DType{", type, "}, ",
        port.varies
            ? Text("tallow::firmware::ShapeOf(input_", i, "_shape, ", port.largest.rank, ")")
            : Text("{", Join(port.largest), "}"),
        "}"));
  }
  Strings results;
  for (size_t i = 0; i < ports.outputs.size(); ++i) {
    const Port& port = ports.outputs[i];
    results.push_back(Text("{output_", i, ", ", port.most_elements * ElementBytes(port.type), ", ",
                           port.varies ? Text("output_", i, "_shape") : "nullptr", "}"));
  }
  std::string text = Text(
      "  if (", own, "instance == nullptr) return static_cast<int>(tallow::Error::kBadCall);\n",
      "#ifdef TALLOW_PROFILE\n  ", own, "profiler.Watch(*", own, "instance);\n#endif\n");
  const std::string given = DeclareList("tallow::Tensor", "inputs", inputs, text);
  const std::string wanted = DeclareList("tallow::firmware::Result", "results", results, text);
  return text + Text("  return static_cast<int>(", own, "instance->Run(", index, ", ", given, ", ",
                     wanted, ").error());\n");
}

// The memory for the plan and the state, as source and as its value here, which no CPU's exceeds.
// An update may need a quarter more.
std::pair<std::string, uint64_t> OwnMemory(const schema::Program& program, bool takes_updates) {
  using firmware::Instance;
  uint64_t bytes = Instance::Footprint(program.operators()->size(), {}, {});
  Strings methods;
  for (const schema::Method* method : *program.methods()) {
    const Plan::Counts counts = {method->sizes()->size(), method->buffers()->size(),
                                 method->values()->size(), method->instructions()->size(),
                                 method->stages()->size()};
    methods.push_back(Text("{", counts.sizes, ", ", counts.buffers, ", ", counts.values, ", ",
                           counts.instructions, ", ", counts.stages, "}"));
    bytes += Plan::Footprint(counts);
  }
  std::vector<uint64_t> states;
  for (const schema::State* state : *program.states()) {
    states.push_back(state->bytes());
    bytes += Instance::Footprint(0, {}, {state->bytes()}) - Instance::Footprint(0, {}, {});
  }
  return {Text("tallow::firmware::Instance::Footprint(", program.operators()->size(), ", {",
               Join(methods), "}, {", Join(states), "})", takes_updates ? " / 4 * 5" : ""),
          takes_updates ? bytes / 4 * 5 : bytes};
}

std::string RegistryOf(const Needs& needs) {
  Strings operators;
  for (const Operator* op : needs.operators)
    operators.push_back("&tallow::ops::" + IdentifierOf(*op));
  std::string text = "static tallow::Registry AllKernels() {\n  tallow::Registry registry;\n";
  if (!operators.empty()) {
    text += Text("  static constexpr const tallow::Operator* kOperators[] = {\n      ",
                 Join(operators, ",\n      "), "};\n  registry.operators = kOperators;\n");
  }
  if (needs.has_dsp_kernels) {
    text += "  registry.fast_kernels = tallow::cortex_m::kFastKernels;\n";
  }
  return text + "  return registry;\n}\n";
}

std::string UpdateFunctions(const Interface& interface, const std::string& own) {
  size_t most_inputs = 1;
  for (const MethodNeeds& method : interface.needs.methods)
    most_inputs = std::max(most_inputs, method.inputs.size());
  std::string text = Text(
      "\nint ", interface.name, "_load(const void* file, size_t bytes) {\n  if (", own,
      "instance == nullptr) return static_cast<int>(tallow::Error::kBadCall);\n  tallow::Tensor "
      "inputs[",
      most_inputs, "];\n  return static_cast<int>(tallow::firmware::Update(*", own, "instance, ",
      own, "memory,\n      {static_cast<const uint8_t*>(file), bytes}, inputs).error());\n}\n");
  for (const auto& [type, member] : {std::pair("float", "scale"), {"int", "zero_point"}}) {
    text += Text("\n", type, " ", interface.name, "_", member,
                 "(int method, int is_output, int index) {\n  return tallow::firmware::LevelsOf(",
                 own, "instance, method, is_output != 0, index).", member, ";\n}\n");
  }
  return text;
}

std::string Definitions(const Interface& interface, const std::string& memory, size_t model_bytes) {
  const std::string& name = interface.name;
  const std::string own = name + "_own::";
  const std::string instance = own + "instance";
  std::string text =
      Text("\nextern \"C\" const unsigned char ", name, "_model[];\n\nnamespace ", name,
           "_own {\nalignas(tallow::kDataAlignment) static uint8_t memory[", memory,
           "];\nstatic tallow::firmware::Instance* instance;\n#ifdef TALLOW_PROFILE\n",
           "static tallow::firmware::Profiler profiler;\n#endif\n}\n\nint ", name,
           "_init(void* arena, size_t arena_bytes) {\n  ", instance,
           " = tallow::firmware::Instance::MakeIn(", own,
           "memory);\n  const tallow::Status status = ", instance, "->Start({", name, "_model, ",
           model_bytes, "}, AllKernels(),\n      {static_cast<uint8_t*>(arena), arena_bytes}, ",
           Upper(name), "_ARENA_BYTES);\n  return static_cast<int>(status.error());\n}\n\nvoid ",
           name, "_reset(void) {\n  if (", instance, " != nullptr) ", instance,
           "->Reset();\n}\n\nconst char* ", name,
           "_error(void) {\n#ifndef TALLOW_NO_MESSAGES\n  return ", instance, " != nullptr ? ",
           instance, "->message() : \"", name,
           "_init has not been called\";\n#else\n  return \"\";\n#endif\n}\n\n",
           "#ifdef TALLOW_PROFILE\n", interface.Profile(), " {\n  ", own,
           "profiler.clock = clock;\n  ", own, "profiler.report = report;\n}\n#endif\n");
  if (DrawsRandomNumbers(interface.program)) {
    text += Text("\nvoid ", name, "_seed(uint64_t seed) {\n  if (", instance, " != nullptr) ",
                 instance, "->Seed(seed);\n}\n");
  }
  if (interface.takes_updates) text += UpdateFunctions(interface, own);
  for (uint32_t m = 0; m < interface.needs.methods.size(); ++m) {
    const MethodNeeds& ports = interface.needs.methods[m];
    text += Text("\n", interface.Prototype(*interface.program.methods()->Get(m), ports), " {\n",
                 Body(own, m, ports), "}\n");
  }
  return text;
}

void AddOperators(const std::vector<const Operator*>& operators, Needs& all) {
  for (const Operator* op : operators) {
    if (std::count(all.operators.begin(), all.operators.end(), op) == 0)
      all.operators.push_back(op);
  }
}

}  // namespace

std::string PrivateRuntime(const Needs& needs, const std::string& name) {
  std::vector<std::string> headers = {"bindings/firmware/update.h", "kernels/operators.h"};
  if (needs.has_dsp_kernels) headers.emplace_back("kernels/cortex_m/int8_layers.h");
  return BareNamespace() + PortablePrelude(needs, name) + Amalgamate(headers, needs.operators);
}

Sources ExecutorSources(const std::vector<NamedModel>& models, const std::string& name,
                        bool takes_updates, const std::vector<const Operator*>& further) {
  constexpr uint64_t kCoreCode = 14000;
  constexpr uint64_t kStack = 3000;
  Sources sources;
  Footprint& footprint = sources.footprint;
  Needs all;
  std::string definitions;
  for (const auto& [own_name, file, contents] : models) {
    Needs needs = FindNeeds(file->root());
    const auto [memory, memory_bytes] = OwnMemory(file->root(), takes_updates);
    // An update is tried in the arena.
    if (takes_updates)
      needs.arena_bytes = std::max(needs.arena_bytes, RoundUp(memory_bytes + kDataAlignment, 8));
    RefuseIfHuge(needs.arena_bytes);
    const Interface interface = {own_name, file->root(), needs, 0, takes_updates};
    const std::vector<uint8_t> stripped = Stripped(contents);
    sources.headers[own_name] = interface.Header();
    sources.arrays += ArrayOf(stripped, own_name);
    definitions += Definitions(interface, memory, stripped.size());
    AddOperators(needs.operators, all);
    all.types |= needs.types;
    all.element_ops |= needs.element_ops;
    all.has_dsp_kernels |= needs.has_dsp_kernels;
    footprint.constants += stripped.size();
    footprint.arena = std::max(footprint.arena, needs.arena_bytes);
    footprint.state += memory_bytes;
  }
  AddOperators(further, all);
  for (const Operator* op : further) {
    all.types |= op->types & (SetOf(DType::kFloat32) | SetOf(DType::kInt8));
    all.has_dsp_kernels |= op->Has(kIsQuantizedLayer);
  }
  sources.runtime = Text(PrivateRuntime(all, name), "\n", RegistryOf(all), definitions);
  footprint.code = kCoreCode + PortableCodeBytes(all.operators);
  footprint.stack = kStack;
  return sources;
}

}  // namespace tallow::bundle
