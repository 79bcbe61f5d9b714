// Names from the model reach the sources only as identifiers, so none can end a comment.
#include "tools/bundle/interface.h"

#include <iomanip>
#include <set>

#include "compiler/ir/failure.h"
#include "runtime/executor/program_file.h"

namespace tallow::bundle {
namespace {

using compiler::Join;
using compiler::Text;
using Strings = std::vector<std::string>;

// In the order of DType.
constexpr const char* kElementTypes[kTypeCount] = {"float",   "double",  "uint16_t", "uint16_t",
                                                   "int64_t", "int32_t", "int16_t",  "int8_t",
                                                   "uint8_t", "uint8_t"};

// Empty for "forward".
std::string SuffixOf(const schema::Method& method) {
  return method.name()->str() == "forward" ? "" : "_" + Sanitized(method.name()->str());
}

std::string Parameter(const Port& port, const std::string& name, bool is_input, bool is_written) {
  return Text(is_written ? "" : "const ", ElementType(port.type), "* ", name) +
         (port.varies ? Text(is_input ? ", const " : ", ", "int32_t ", name, "_shape[",
                             port.largest.rank, "]")
                      : "");
}

template <typename Description>
std::string Macros(const std::string& prefix, const Description& description, const Port& port,
                   const std::string& name, const std::string& arguments) {
  std::string text = Text("/* ", Sanitized(description.name()->str()), ": ", TypeName(port.type),
                          port.varies ? ", at most [" : " [", Join(port.largest), "] */\n#define ",
                          prefix, "_COUNT ", port.most_elements, "\n");
  if (description.scale() == 0) return text;
  if (!arguments.empty()) {
    return text + Text("#define ", prefix, "_SCALE ", name, "_scale", arguments, "\n#define ",
                       prefix, "_ZERO_POINT ", name, "_zero_point", arguments, "\n");
  }
  return text + Text("#define ", prefix, "_SCALE ", std::scientific, std::setprecision(8),
                     description.scale(), "f\n#define ", prefix, "_ZERO_POINT (",
                     description.zero_point(), ")\n");
}

}  // namespace

std::string Sanitized(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; },
      '_');
  return name;
}

std::string Upper(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return text;
}

const char* ElementType(DType type) { return kElementTypes[static_cast<int>(type)]; }

bool DrawsRandomNumbers(const schema::Program& program) {
  return std::any_of(
      program.states()->begin(), program.states()->end(),
      [](const schema::State* state) { return state->name()->str() == kRandomState; });
}

std::string Interface::Prototype(const schema::Method& method, const MethodNeeds& ports) const {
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

std::string Interface::Invoke(const schema::Method& method) const {
  return Text("int ", name, "_invoke", SuffixOf(method), "(void)");
}

std::string Interface::Accessor(const schema::Method& method, const char* side, size_t index,
                                const Port& port) const {
  return Text(ElementType(port.type), "* ", name, "_", side, "_", index, SuffixOf(method),
              "(void)");
}

std::string Interface::Profile() const {
  return Text(
      "void ", name,
      "_profile(uint32_t (*clock)(void), void (*report)(const char* layer, uint32_t ticks))");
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

/* Checks the model, and sets its state. Like a run, it returns 0 or the number of an error. */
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
  if (arena_bytes_with_ports > 0) {
    text += Text(R"(
/* In an arena of this size, inputs and outputs can lie too: fill each input, call invoke, and read each
 * output. That overwrites the inputs. With a smaller arena, the pointers are NULL. */
#define )",
                 upper, "_ARENA_WITH_IO_BYTES ", arena_bytes_with_ports, "\n");
  }
  if (takes_updates) {
    text += Text(R"(
/* After init: verifies a .tlw file, and runs that model from then on. The file is aligned to 8 bytes,
 * and must stay as it is. On an error, the model that ran before goes on, with its state. */
int )",
                 name, R"(_load(const void* file, size_t bytes);

/* Each model has scales of its own, so the macros below ask for those of the one that is loaded. */
float )",
                 name, "_scale(int method, int is_output, int index);\nint ", name,
                 "_zero_point(int method, int is_output, int index);\n");
  }
  text += Text(
      "\n/* If built with TALLOW_PROFILE: each run then reports the ticks of each layer. NULL "
      "stops it. */\n",
      Profile(), ";\n");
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
    std::string in_arena;
    const auto declare = [&](const char* side, const auto& descriptions,
                             const std::vector<Port>& all) {
      for (uint32_t i = 0; i < all.size(); ++i) {
        const std::string arguments = Text("(", m, ", ", &all == &ports.outputs, ", ", i, ")");
        text += Macros(Text(prefix, "_", Upper(side), "_", i), *descriptions.Get(i), all[i], name,
                       takes_updates ? arguments : "");
        in_arena += Accessor(method, side, i, all[i]) + ";\n";
      }
    };
    declare("input", *method.inputs(), ports.inputs);
    declare("output", *method.outputs(), ports.outputs);
    text += Prototype(method, ports) + ";\n";
    if (arena_bytes_with_ports > 0) text += in_arena + Invoke(method) + ";\n";
  }
  return text + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

}  // namespace tallow::bundle
