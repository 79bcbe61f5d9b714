#include "tools/bundle/direct/direct.h"

#include "compiler/ir/failure.h"
#include "kernels/bare/base.h"
#include "tools/bundle/amalgam.h"
#include "tools/bundle/direct/filters.h"
#include "tools/bundle/direct/schedule.h"
#include "tools/bundle/interface.h"

namespace tallow::bundle {
namespace {

using compiler::Join;
using compiler::Text;

// A fused multiply-add would change the results. GCC would turn short loops into slow calls. And
// GCC 12 may address a loop from null, conclude that it never ends, and drop the call of its
// function.
constexpr const char* kPrelude = R"(
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off", "no-tree-loop-distribute-patterns", "no-strict-aliasing")
#pragma GCC optimize("no-delete-null-pointer-checks")
#endif
#pragma GCC diagnostic ignored "-Wunused-function"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
)";

std::string Indented(const std::string& code) {
  std::string text;
  std::istringstream lines(code);
  size_t depth = 1;
  for (std::string line; std::getline(lines, line);) {
    if (line == "}") --depth;
    text += std::string(2 * depth, ' ') + line + "\n";
    if (!line.empty() && line.back() == '{' && line.find("= {") == std::string::npos) ++depth;
  }
  return text;
}

class MethodWriter {
 public:
  MethodWriter(const ProgramFile& file, uint32_t index, Parts& parts)
      : method_(*file.root().methods()->Get(index)),
        prefix_(Text("Method", index)),
        parts_(parts),
        list_(ReadCalls(file, index)) {
    FoldConstantChannels(list_);
    FindRealFfts(list_);
    Lowering lowering(list_, parts);
    for (const Call& call : list_.calls) lowering.Lower(call);
    layers_ = std::move(lowering.layers);
    schedule_ = ChooseSchedule(list_, layers_);
    // A table has 16 bits for a place.
    for (;; unit_ *= 2) {
      apart_ = PlanArena(list_, schedule_, unit_, false);
      together_ = PlanArena(list_, schedule_, unit_, true);
      if (std::max(apart_.bytes, together_.bytes) <= unit_ * UINT16_MAX) break;
    }
  }

  int64_t arena_bytes() const { return apart_.bytes; }
  int64_t arena_bytes_with_ports() const { return together_.bytes; }
  const std::vector<Layer>& layers() const { return layers_; }

  // The layers, and a function that calls them.
  std::string Code() const {
    std::string functions;
    std::string calls;
    std::vector<std::string> names;
    for (size_t s = 0; s < schedule_.stacks.size(); ++s) {
      const Stack& stack = schedule_.stacks[s];
      for (int i = stack.first_layer; i < stack.end_layer; ++i) {
        functions += Function(i, s);
        names.push_back(Text('"', layers_[i].name, '"'));
      }
      calls += Calls(stack);
    }
    return Text(functions, "int ", prefix_, "(const Context& context) {\n#ifdef TALLOW_PROFILE\n",
                "  static const char* const kNames[] = {\n      ", Join(names, ",\n      "),
                names.empty() ? "" : ", ", "nullptr};\n  static uint32_t ticks[", names.size() + 1,
                "];\n  const Profile profile(kNames, ticks);\n#endif\n",
                Indented(calls + "return 0;"), "}\n\n");
  }

  std::string Functions(const Interface& interface, const MethodNeeds& ports) const {
    std::string checks;
    std::string accessors;
    std::string given;
    std::string own;
    const auto accessor = [&](const char* side, size_t index, const Port& port, int64_t offset) {
      accessors += Text(interface.Accessor(method_, side, index, port), " {\n  return has_ports ? ",
                        "reinterpret_cast<", ElementType(port.type), "*>(arena + ", offset,
                        ") : nullptr;\n}\n\n");
    };
    for (uint32_t i = 0; i < ports.inputs.size(); ++i) {
      const int64_t bytes = list_.storages[i].bytes;
      if (bytes > 0) {
        checks += Text("  if (!IsAligned(input_", i, ", ", ElementBytes(ports.inputs[i].type),
                       ")) return RefuseInput();\n");
      }
      for (uint32_t j = 0; j < ports.inputs.size() && list_.storages[i].is_result; ++j) {
        if (i == j) continue;
        checks += Text("  if (Overlap(input_", i, ", ", bytes, ", input_", j, ", ",
                       list_.storages[j].bytes, ")) return RefuseSharedMemory();\n");
      }
      given += Text("BytesOf(input_", i, "), ");
      own += Text("arena + ", together_.input_offsets[i], ", ");
      accessor("input", i, ports.inputs[i], together_.input_offsets[i]);
    }
    std::string copies;
    for (size_t i = 0; i < ports.outputs.size(); ++i) {
      const Operand& result = list_.results[i];
      const size_t piece = apart_.first_pieces.at(result.storage);
      copies +=
          Text("  if (error == 0 && output_", i, " != nullptr) CopyBytes(output_", i, ", arena + ",
               apart_.offsets[piece] + result.offset, ", ", result.bytes(), ");\n");
      accessor("output", i, ports.outputs[i], together_.offsets[piece] + result.offset);
    }
    return Text(interface.Prototype(method_, ports),
                " {\n  if (arena == nullptr) return RefuseWithoutInit();\n", checks,
                "  const int error = ", prefix_, "({arena, ", Table(apart_), ", {", given, "}});\n",
                copies, "  return error;\n}\n\n", accessors, interface.Invoke(method_),
                " {\n  if (!has_ports) return RefuseWithoutPorts();\n  return ", prefix_,
                "({arena, ", Table(together_), ", {", own, "}});\n}\n\n");
  }

 private:
  std::string Constant(const std::vector<uint16_t>& numbers) const {
    return Text("TALLOW_CONSTANT(uint16_t, ", parts_.blob.Add(numbers), ")");
  }

  std::string Table(const ArenaPlan& plan) const {
    std::vector<uint16_t> places;
    for (const int64_t offset : plan.offsets)
      places.push_back(static_cast<uint16_t>(offset / unit_));
    return Constant(places);
  }

  std::string Place(size_t piece) const {
    return Text("context.arena + context.places[", piece, "] * ", unit_);
  }

  std::string RowsOf(const Access& access) const {
    const Storage& storage = list_.storages[access.storage];
    const std::string offset = access.offset != 0 ? Text(" + ", access.offset) : "";
    std::string base;
    if (storage.home == Home::kArena) {
      const size_t piece = apart_.first_pieces.at(access.storage);
      if (schedule_.lifetimes.at(access.storage).size() > 1)
        return Text("{context.arena", offset, ", context.places + ", piece, ", ", unit_, "}");
      base = Place(piece);
    } else {
      base = storage.home == Home::kInput ? Text("context.inputs[", storage.place, "]")
             : storage.home == Home::kState
                 ? Text("state_", storage.place)
                 : Text("BytesOf(TALLOW_CONSTANT(void, ", storage.place, "))");
    }
    return Text("{", base, offset, ", nullptr, ", access.step, "}");
  }

  std::string Function(int index, size_t stack) const {
    const Layer& layer = layers_[index];
    std::string code;
    for (size_t i = 0; i < layer.accesses.size(); ++i)
      code += Text("const Rows t", i, " = ", RowsOf(layer.accesses[i]), ";\n");
    if (layer.scratch_bytes > 0) code += Text("uint8_t* const scratch = ", Place(stack), ";\n");
    return Text("// ", layer.name, "\n__attribute__((noinline)) int ", prefix_, "Layer", index,
                "(const Context& context, int first, int end) {\n", Indented(code + layer.code),
                "  return 0;\n}\n\n");
  }

  std::string Calls(const Stack& stack) const {
    const auto call = [&](int layer, const std::string& rows) {
      const std::string text =
          Text("TALLOW_TIMED(", layer, ", ", prefix_, "Layer", layer, "(context, ", rows, "))");
      return layers_[layer].may_fail ? Text("if (const int error = ", text, ") return error;")
                                     : text + ";";
    };
    if (stack.turns.size() == 1)
      return call(stack.first_layer, Text("0, ", stack.turns[0].end_row)) + "\n";
    std::vector<uint16_t> turns;
    for (const Turn& turn : stack.turns) {
      for (const int number : {turn.layer, turn.first_row, turn.end_row})
        turns.push_back(static_cast<uint16_t>(number));
    }
    std::string text = Text("for (const uint16_t *turn = ", Constant(turns), ", *last = turn + ",
                            turns.size(), "; turn != last; turn += 3) {\nswitch (turn[0]) {\n");
    for (int i = stack.first_layer; i < stack.end_layer; ++i)
      text += Text("case ", i, ": { ", call(i, "turn[1], turn[2]"), " } break;\n");
    return text + "}\n}\n";
  }

  const schema::Method& method_;
  const std::string prefix_;
  Parts& parts_;
  CallList list_;
  std::vector<Layer> layers_;
  Schedule schedule_;
  int64_t unit_ = 8;
  ArenaPlan apart_;     // from the inputs
  ArenaPlan together_;  // with them
};

// The variables, and the statements that set them to their initial values.
std::pair<std::string, std::string> StateOf(const ProgramFile& file, Blob& blob,
                                            Footprint& footprint) {
  std::string variables;
  std::string resets;
  for (uint32_t i = 0; i < file.root().states()->size(); ++i) {
    const schema::State& state = *file.root().states()->Get(i);
    if (state.initial() >= 0 && !IsWritten(file.root(), i)) continue;
    const uint64_t bytes = state.bytes() + tallow_bare::kOverrun;
    footprint.state += bytes;
    variables += Text("alignas(8) uint8_t state_", i, "[", bytes, "];\n");
    if (state.name()->str() == kRandomState && state.bytes() == sizeof(uint64_t)) {
      variables += Text("uint64_t first_counter;\nvoid Reseed() { CopyBytes(state_", i,
                        ", &first_counter, 8); }\n");
      resets += "  Reseed();\n";
    } else if (state.initial() < 0) {
      resets += Text("  Fill<uint8_t>(state_", i, ", 0, ", state.bytes(), ");\n");
    } else {
      const uint8_t* initial =
          file.container().sections[schema::kWeightSection].data() + state.initial();
      resets += Text("  CopyBytes(state_", i, ", TALLOW_CONSTANT(void, ",
                     blob.Add(initial, state.bytes()), "), ", state.bytes(), ");\n");
    }
  }
  return {variables, resets};
}

void EstimateCode(const Parts& parts, const std::vector<MethodWriter>& methods,
                  Footprint& footprint) {
  constexpr int kFixedCode = 450;
  constexpr int kCodeOfLayer = 170;
  constexpr int kSoftwareFloats = 1700;
  footprint.code = kFixedCode;
  footprint.stack = 800;
  for (const auto& [kernel, bytes] : parts.code_bytes) footprint.code += bytes;
  bool has_floats = false;
  for (const MethodWriter& method : methods) {
    for (const Layer& layer : method.layers()) {
      footprint.code += kCodeOfLayer;
      has_floats |= layer.code.find("loat") != std::string::npos;
    }
  }
  if (has_floats) footprint.code += kSoftwareFloats;
  if (parts.portable_operators.empty()) return;
  footprint.code += PortableCodeBytes(parts.portable_operators);
  footprint.stack += 2000;
}

}  // namespace

Sources DirectSources(const ProgramFile& file, const std::string& name) {
  Needs needs = FindNeeds(file.root());
  RefuseIfHuge(needs.arena_bytes);
  Parts parts;
  std::vector<MethodWriter> methods;
  size_t most_inputs = 1;
  needs.arena_bytes = 0;
  uint64_t with_ports = 0;
  for (uint32_t i = 0; i < needs.methods.size(); ++i) {
    const MethodWriter& method = methods.emplace_back(file, i, parts);
    needs.arena_bytes = std::max<uint64_t>(needs.arena_bytes, method.arena_bytes());
    with_ports = std::max<uint64_t>(
        {with_ports, needs.arena_bytes, static_cast<uint64_t>(method.arena_bytes_with_ports())});
    most_inputs = std::max(most_inputs, needs.methods[i].inputs.size());
  }
  const Interface interface = {name, file.root(), needs, with_ports};
  Sources sources;
  sources.footprint.arena = needs.arena_bytes;
  const auto [variables, resets] = StateOf(file, parts.blob, sources.footprint);
  std::string code;
  std::string functions;
  for (size_t i = 0; i < methods.size(); ++i) {
    code += methods[i].Code();
    functions += methods[i].Functions(interface, needs.methods[i]);
  }
  std::vector<uint8_t> blob = parts.blob.bytes();
  blob.resize(blob.size() + tallow_bare::kOverrun);
  const auto words = static_cast<int>(blob.size() / 4);
  if (DrawsRandomNumbers(file.root())) {
    functions += Text("void ", name, "_seed(uint64_t seed) {\n  first_counter = seed * ",
                      kSeedFactor, "ULL;\n  Reseed();\n}\n\n");
  }

  parts.headers.insert("kernels/bare/elements.h");
  std::vector<std::string> headers(parts.headers.begin(), parts.headers.end());
  std::string runtime = kPrelude + BareNamespace();
  if (!parts.portable_operators.empty()) {
    headers.insert(headers.end(), {"bindings/firmware/call_kernel.h", "kernels/operators.h"});
    runtime += PortablePrelude(needs, name);
  }
  const std::string upper = Upper(name);
  sources.runtime =
      Text(runtime, Amalgamate(headers, parts.portable_operators),
           "\nextern \"C\" const unsigned char ", name, "_model[];\n#define TALLOW_MODEL ", name,
           "_model\n#define TALLOW_NAME \"", name, "\"\n#define TALLOW_MOST_INPUTS ", most_inputs,
           "\n", Amalgamate({"bindings/firmware/direct.h"}, {}), "\nnamespace {\n\n", variables,
           "\n", code, "}  // namespace\n\nvoid ", name, "_reset(void) {\n", resets, "}\n\nint ",
           name, "_init(void* memory, size_t arena_bytes) {\n",
           DrawsRandomNumbers(file.root()) ? "  first_counter = 0;\n" : "", "  ", name,
           "_reset();\n  return Start(memory, arena_bytes, ", upper, "_ARENA_BYTES, ", upper,
           "_ARENA_WITH_IO_BYTES, ", words, ", ", tallow_bare::Checksum(blob.data(), words),
           "U);\n}\n\nconst char* ", name,
           "_error(void) { return message; }\n\n#ifdef TALLOW_PROFILE\n", interface.Profile(),
           " {\n  user_clock = clock;\n  user_report = report;\n}\n#endif\n\n", functions);
  sources.headers[name] = interface.Header();
  sources.arrays = ArrayOf(blob, name);
  sources.footprint.constants = blob.size();
  EstimateCode(parts, methods, sources.footprint);
  std::vector<std::string> portable;
  for (const Operator* op : parts.portable_operators) portable.emplace_back(op->name);
  sources.kind =
      portable.empty()
          ? "straight calls"
          : "straight calls, with the portable kernels and C++17's headers for " + Join(portable);
  sources.needs_library = !portable.empty();
  return sources;
}

}  // namespace tallow::bundle
