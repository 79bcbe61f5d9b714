// Names from the model reach the sources only as identifiers, so none can end a comment.
#include "tools/bundle/interface.h"

#include <iomanip>
#include <set>

#include "compiler/ir/failure.h"
#include "runtime/executor/program_file.h"
#include "tools/bundle/amalgam.h"

namespace tallow::bundle {
namespace {

using compiler::Join;
using compiler::Text;
using Strings = std::vector<std::string>;

// In the order of DType.
constexpr const char* kElementTypes[kTypeCount] = {"float",   "double",  "uint16_t", "uint16_t",
                                                   "int64_t", "int32_t", "int16_t",  "int8_t",
                                                   "uint8_t", "uint8_t"};

std::string Upper(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

// Empty for "forward".
std::string SuffixOf(const schema::Method& method) {
  return method.name()->str() == "forward" ? "" : "_" + Sanitized(method.name()->str());
}

std::string Parameter(const Port& port, const std::string& name, bool is_input, bool is_written) {
  return Text(is_written ? "" : "const ", kElementTypes[static_cast<int>(port.type)], "* ", name) +
         (port.varies ? Text(is_input ? ", const " : ", ", "int32_t ", name, "_shape[",
                             port.largest.rank, "]")
                      : "");
}

std::string Prototype(const std::string& name, const schema::Method& method,
                      const MethodNeeds& ports) {
  Strings parameters;
  for (uint32_t i = 0; i < ports.inputs.size(); ++i) {
    parameters.push_back(
        Parameter(ports.inputs[i], Text("input_", i), true, method.inputs()->Get(i)->mutated()));
  }
  for (size_t i = 0; i < ports.outputs.size(); ++i)
    parameters.push_back(Parameter(ports.outputs[i], Text("output_", i), false, true));
  return Text("int ", name, "_run", SuffixOf(method), "(",
              parameters.empty() ? "void" : Join(parameters), ")");
}

template <typename Description>
std::string Macros(const std::string& prefix, const Description& description, const Port& port) {
  std::string text = Text("/* ", Sanitized(description.name()->str()), ": ", TypeName(port.type),
                          port.varies ? ", at most [" : " [", Join(port.largest), "] */\n#define ",
                          prefix, "_COUNT ", port.most_elements, "\n");
  if (description.scale() == 0) return text;
  return text + Text("#define ", prefix, "_SCALE ", std::scientific, std::setprecision(8),
                     description.scale(), "f\n#define ", prefix, "_ZERO_POINT (",
                     description.zero_point(), ")\n");
}

// A braced list must not be empty, so this gives what to pass for it.
std::string DeclareList(const char* type, const char* name, const Strings& items,
                        std::string& text) {
  if (items.empty()) return "{}";
  text += Text("  const ", type, " ", name, "[] = {\n      ", Join(items, ",\n      "), "};\n");
  return name;
}

std::string Body(uint32_t index, const MethodNeeds& ports) {
  Strings inputs;
  for (size_t i = 0; i < ports.inputs.size(); ++i) {
    const Port& port = ports.inputs[i];
    const int type = static_cast<int>(port.type);
    inputs.push_back(
        Text("{const_cast<", kElementTypes[type], "*>(input_", i, "), tallow::DType{", type, "}, ",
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
  std::string text =
      "  if (instance == nullptr) return static_cast<int>(tallow::Error::kBadCall);\n";
  const std::string given = DeclareList("tallow::Tensor", "inputs", inputs, text);
  const std::string wanted = DeclareList("tallow::firmware::Result", "results", results, text);
  return text + Text("  return static_cast<int>(instance->Run(", index, ", ", given, ", ", wanted,
                     ").error());\n");
}

bool DrawsRandomNumbers(const schema::Program& program) {
  return std::any_of(
      program.states()->begin(), program.states()->end(),
      [](const schema::State* state) { return state->name()->str() == kRandomState; });
}

std::string Footprint(const schema::Program& program) {
  Strings methods;
  for (const schema::Method* method : *program.methods()) {
    methods.push_back(Text("{", method->sizes()->size(), ", ", method->buffers()->size(), ", ",
                           method->values()->size(), ", ", method->instructions()->size(), ", ",
                           method->stages()->size(), "}"));
  }
  std::vector<uint64_t> states;
  for (const schema::State* state : *program.states()) states.push_back(state->bytes());
  return Text("tallow::firmware::Instance::Footprint(", program.operators()->size(), ", {",
              Join(methods), "}, {", Join(states), "})");
}

}  // namespace

std::string Sanitized(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; },
      '_');
  return name;
}

std::string Interface::Header() const {
  const std::string upper = Upper(name);
  std::string text = Text("#ifndef ", upper, "_BUNDLE_H\n#define ", upper, R"(_BUNDLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Working memory, aligned to 8 bytes. Nothing in it is kept from one run to the next, so other
 * models and your own code may use it in between. A run's inputs and outputs must lie outside it. */
#define )",
                          upper, "_ARENA_BYTES ", needs.arena_bytes, R"(

/* Verifies the model and its weights, and sets its state. Like a run, it returns 0 or the number of an error. */
int )",
                          name, R"(_init(void* arena, size_t arena_bytes);

/* Puts the model's state back to its initial values. */
void )",
                          name, R"(_reset(void);

/* The latest error's message. It is empty if TALLOW_NO_MESSAGES was defined. */
const char* )",
                          name, R"(_error(void);

/* Tensors are contiguous, and have room for COUNT elements. An output may be NULL. Where there is a
 * SCALE, the level q stands for (q - ZERO_POINT) * SCALE. */
)");
  if (DrawsRandomNumbers(program)) {
    text += Text(
        "\n/* After init: chooses the model's random numbers. Without it, each start has the same. "
        "*/\nvoid ",
        name, "_seed(uint64_t seed);\n");
  }
  std::set<std::string> prefixes;
  for (uint32_t m = 0; m < needs.methods.size(); ++m) {
    const schema::Method& method = *program.methods()->Get(m);
    const MethodNeeds& ports = needs.methods[m];
    const std::string prefix = upper + Upper(SuffixOf(method));
    if (!prefixes.insert(prefix).second) {
      throw compiler::Failure(Error::kUnsupportedModel,
                              Text("two methods would have the name ", prefix, " in C"),
                              "their names differ only in case or punctuation",
                              "compile the model with other names for its methods");
    }
    text += "\n";
    for (uint32_t i = 0; i < ports.inputs.size(); ++i)
      text += Macros(Text(prefix, "_INPUT_", i), *method.inputs()->Get(i), ports.inputs[i]);
    for (uint32_t i = 0; i < ports.outputs.size(); ++i)
      text += Macros(Text(prefix, "_OUTPUT_", i), *method.outputs()->Get(i), ports.outputs[i]);
    text += Prototype(name, method, ports) + ";\n";
  }
  return text + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

std::string Interface::Definitions(size_t model_bytes) const {
  Strings operators;
  for (const Operator* op : needs.operators)
    operators.push_back("&tallow::ops::" + IdentifierOf(*op));
  std::string text =
      Text("extern \"C\" const unsigned char ", name, "_model[];\n\n",
           "alignas(tallow::kDataAlignment) static uint8_t own_memory[", Footprint(program),
           "];\nstatic tallow::firmware::Instance* instance;\n\n", "int ", name,
           "_init(void* arena, size_t arena_bytes) {\n  tallow::Registry registry;\n");
  if (!operators.empty()) {
    text += Text("  static constexpr const tallow::Operator* kOperators[] = {\n      ",
                 Join(operators, ",\n      "), "};\n  registry.operators = kOperators;\n");
  }
  if (needs.has_dsp_kernels) {
    text +=
        "#if TALLOW_HAS_DSP && !defined(TALLOW_NO_DSP)\n"
        "  registry.fast_kernels = tallow::cortex_m::kFastKernels;\n#endif\n";
  }
  text += Text("  instance = tallow::firmware::Instance::MakeIn(own_memory);\n",
               "  const tallow::Status status = instance->Start({", name, "_model, ", model_bytes,
               "}, registry,\n      {static_cast<uint8_t*>(arena), arena_bytes}, ", Upper(name),
               "_ARENA_BYTES);\n  return static_cast<int>(status.error());\n}\n\n", "void ", name,
               "_reset(void) {\n  if (instance != nullptr) instance->Reset();\n}\n\n",
               "const char* ", name, "_error(void) {\n#ifndef TALLOW_NO_MESSAGES\n",
               "  return instance != nullptr ? instance->message() : \"", name,
               "_init has not been called\";\n#else\n  return \"\";\n#endif\n}\n");
  if (DrawsRandomNumbers(program)) {
    text += Text("\nvoid ", name,
                 "_seed(uint64_t seed) {\n  if (instance != nullptr) instance->Seed(seed);\n}\n");
  }
  for (uint32_t m = 0; m < needs.methods.size(); ++m) {
    text += Text("\n", Prototype(name, *program.methods()->Get(m), needs.methods[m]), " {\n",
                 Body(m, needs.methods[m]), "}\n");
  }
  return text;
}

}  // namespace tallow::bundle
