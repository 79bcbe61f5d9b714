// A program from a .pt2 file, as plain data.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

struct ExportedGraph;

struct Argument {
  enum Kind : uint8_t {
    kNone,
    kTensor,    // text is its name
    kSymbolic,  // an int, float or bool known at run time; text is its name
    kInt,
    kFloat,
    kBool,
    kText,
    kComplex,
    kList,
    kGraph,
    kOther,  // a device, a type and the like; text is the kind
  };

  Kind kind = kNone;
  std::string text;
  int64_t integer = 0;
  double real = 0;
  double imaginary = 0;
  List<Argument> items;
  std::shared_ptr<const ExportedGraph> graph;
};

// A number or a sympy expression, as text.
struct Formula {
  std::string text;
  std::optional<int64_t> hint;
  Argument::Kind kind = Argument::kInt;
  bool is_of_layout = false;  // a stride or an offset
};

struct TensorMeta {
  // A complex64 is carried as the 8 bytes of a float64. Throws for a type that Tallow lacks.
  DType type() const;
  bool is_complex() const;

  int type_code = 0;
  bool is_dense = true;  // not sparse
  std::string device;
  List<Formula> sizes;
  List<Formula> strides;
  Formula offset;
};

struct ExportedNode {
  // From this position on, with lists spread out.
  List<const Argument*> SpreadInputs(size_t first = 0) const;

  std::string name;  // may be empty
  std::string target;
  std::vector<std::pair<std::string, Argument>> inputs;
  List<Argument> outputs;
  std::string stack_trace;
  std::string module_stack;
};

struct ExportedGraph {
  List<Argument> inputs;
  std::vector<ExportedNode> nodes;
  List<Argument> outputs;
  std::unordered_map<std::string, TensorMeta> tensors;
  std::unordered_map<std::string, Formula> scalars;
};

// What one of the graph's inputs or outputs is for.
struct Role {
  enum Kind : uint8_t {
    kUser,
    kWeight,       // as an input, a parameter, buffer or constant; as an output, its new contents
    kInputUpdate,  // the new contents of the input of this name
    kToken,        // orders the nodes that have effects
    kOther,        // the name says what
  };

  Kind kind = kUser;
  std::string name;
};

struct Weight {
  TensorMeta meta;
  std::string file;
  bool pickled = false;
  std::string identity;  // if known, the same for one tensor in all methods
  Data storage;
};

// How a user's input or output reaches the method.
struct Leaf {
  const Argument* literal = nullptr;  // null unless it is fixed
  size_t index = 0;
  const char* kind = "tensor";  // or complex, int, float, bool
};

struct ExportedProgram {
  // JSON that tells Python how to call the method. docs/file-format.md describes it.
  std::string Signature(const std::vector<Leaf>& inputs, const std::vector<Leaf>& outputs) const;

  // For each of the user's outputs, the keys and fields that lead to it, as in "heads.0.logits".
  // It is empty where there are only positions.
  std::vector<std::string> OutputPaths() const;

  std::string name;
  ExportedGraph graph;
  std::vector<Role> input_roles;
  std::vector<Role> output_roles;
  std::map<std::string, Weight> weights;
  std::map<std::string, Interval> ranges;
  std::vector<std::string> guards;
  std::string nesting;  // JSON
  bool examples_share_memory = false;
};

// Without the weights' storage. Throws a std::exception on malformed JSON.
ExportedProgram ParseProgram(Bytes json);
void ParseWeights(Bytes json, const std::string& folder, std::map<std::string, Weight>* weights);

}  // namespace tallow::compiler
