// The compiler's picture of a model. Each value is defined once and never changes.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/sym_int.h"
#include "kernels/operators.h"

namespace tallow::compiler {

// Immutable bytes, in a mapped file or on the heap, with kTensorPadding more that can be read.
struct Data {
  // The caller fills in the contents.
  static Data Allocate(size_t bytes, uint8_t** contents);
  // A part of a file that the owner keeps mapped. It is copied if it is not aligned for elements of
  // this width, or too near the end.
  static Data Within(std::shared_ptr<const void> owner, Bytes file, Bytes part, size_t width);

  std::shared_ptr<const void> owner;
  Bytes bytes;
};

using ops::Decode;

struct Node;

struct Value {
  int rank() const { return static_cast<int>(shape.size()); }
  SymInt bytes() const { return Count(shape) * ElementBytes(type); }
  std::string Describe() const;

  DType type = DType::kFloat32;
  Dims shape;
  Node* producer = nullptr;  // null for a constant and for a graph's input
  std::optional<Data> constant;
  std::string name;
  // Dimensions from outermost to innermost in memory. Empty means the default. See dim_order.h.
  std::vector<int> dim_order;

  // Kept by the rewriter. During a pass the count may be too high, but never too low.
  int uses = 0;
  Value* replacement = nullptr;
  std::vector<int> permuted_as;  // by some node of the graph
};

// Nodes stand in an order in which they can run. They read constants, the graph's inputs and each
// other's outputs, and nothing of an enclosing graph.
struct Graph {
  std::vector<Value*> inputs;
  std::vector<Node*> nodes;
  std::vector<Value*> outputs;
};

struct Blob {
  std::string backend;
  std::vector<uint8_t> data;
  // For each node of the blob.
  std::vector<uint32_t> debug_handles;
  std::vector<std::string> operators;
  bool may_overwrite_inputs = false;  // as a DelegateCall says
};

enum class NodeKind : uint8_t {
  kKernel,
  kDelegate,
  // Gives the symbol ints[0] the value of input 0. Nodes that use the symbol come later.
  kBind,
  // Requires that ints[0] is not 0.
  kGuard,
  // Inputs: a condition, then the blocks' inputs. Blocks: then, else.
  kIf,
  // Inputs: the loop's variables, then what else the blocks read. Blocks: condition, body.
  kWhile,
};

struct Node {
  Value* output() const { return outputs[0]; }
  // Whether it is a kernel whose operator has any of these traits.
  bool Has(Traits traits) const { return op != nullptr && (op->traits & traits) != 0; }
  // Of an operator with AxisAttrs.
  int axis() const { return Decode<ops::AxisAttrs>(*this).axis; }

  // These three are for the decoder.
  const Value& input(size_t index) const { return *inputs[index]; }
  const SymInt& integer(size_t index) const { return ints[index]; }
  size_t int_count() const { return ints.size(); }

  NodeKind kind = NodeKind::kKernel;
  const Operator* op = nullptr;  // only for a kernel
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  Dims ints;
  std::vector<double> floats;
  std::vector<Graph> blocks;
  Blob blob;
  bool is_embedding = false;  // an index into a table of weights, which may be quantized
  bool has_stages = false;    // a branch is checked only if it is taken, even with no bind in it
  uint32_t debug_handle = 0;  // indexes Module::origins
  std::string note;  // the wording of a guard or a symbol, or why no delegate took a kernel
};

// Where in the user's model a node came from.
struct Origin {
  // As `block.{query,key}` if the node does the work of several modules.
  std::string ModuleName() const;
  // For people: its module, operator and source line.
  std::string Place() const;

  std::string operator_name;
  std::string module_path;
  std::string source;            // file name and line
  bool keeps_precision = false;  // it is left out of quantizing
  std::vector<std::string> further_modules = {};
  bool rounds_input = false;   // its own runtime rounds the input to int8 as it runs
  std::string why_float = {};  // if it, or its result, stays in float unasked
  // It is left out of int8, and gets activations of 16 bits.
  bool is_wide = false;
};

// An int8 element q stands for (q - zero_point) * scale.
struct Scale {
  // Of a kQuantize or kDequantize node.
  static Scale Of(const Node& node) {
    const auto attrs = Decode<ops::DequantizeAttrs>(node);  // those of a quantize begin alike
    return {attrs.scale, attrs.zero_point};
  }
  bool operator==(const Scale& other) const {
    return scale == other.scale && zero_point == other.zero_point;
  }

  double scale;
  int zero_point;
};

struct InputRange {
  Interval bounds;
  int64_t step = 1;
};

// Gives a symbol the size of an input's dimension or, for dimension -1, the input's value.
struct InputBinding {
  SymInt symbol;
  size_t input;
  int dimension;
};

struct Method {
  std::string name;
  // Inputs: the caller's, then state. Outputs: the caller's, then new contents for some inputs.
  Graph graph;
  std::vector<std::vector<InputRange>> input_ranges;  // for each of the caller's inputs
  std::vector<size_t> states;                         // for each other input, which state it is
  std::vector<std::string> output_names;              // for each of the caller's outputs
  std::vector<size_t> updated_inputs;                 // for each other output, where it goes
  std::map<size_t, Scale> input_scales;               // of those that were made int8
  std::map<size_t, Scale> output_scales;
  std::vector<InputBinding> bindings;
  std::string signature;
};

struct State {
  bool StartsAsZeros() const;

  std::string name;
  Data initial;
  DType type = DType::kUInt8;
  std::vector<int64_t> shape = {};
  std::vector<std::string> other_names = {};
  bool is_replaceable = false;  // no method writes to it
};

// Hears of each step of long work as it begins, and of an empty one while that goes on. It may
// throw, to stop the work.
using Progress = std::function<void(const std::string& step)>;

// Owns all values and nodes.
class Module {
 public:
  Value* NewValue(DType type, Dims shape);
  // Becomes the producer of its outputs.
  Node* NewNode(Node node);
  // Replaces this module's methods with copies of the other's. Gives the original of each value.
  std::unordered_map<const Value*, const Value*> CopyFrom(const Module& other);
  // Notes that the node with the first debug handle has taken on the work of the second.
  void JoinOrigins(uint32_t first, uint32_t second);
  // Frees the data of the constants that no method reads.
  void ReleaseUnusedConstants();
  // Constants that are computed take from an allowance that grows with the weights, so that a small
  // file cannot ask for any amount of memory. Past it, this gives false.
  bool MayCompute(uint64_t bytes);
  void CountWeight(uint64_t bytes) { allowance_ += 32 * bytes; }

  std::vector<Method> methods;
  std::vector<State> states;
  std::vector<Origin> origins = {{}};  // handle 0 is for what the compiler adds
  Span<const Operator* const> custom_operators;
  std::map<std::string, uint32_t> pattern_matches;  // of what was rewritten before the import
  std::map<std::string, std::string> metadata;
  std::vector<std::string> other_files;  // that the sources have named, and that were read
  uint64_t identity = 0;                 // as in the file
  int data_symbol_count = 0;
  Progress progress = [](const std::string& /*step*/) {};

 private:
  std::deque<Value> values_;
  std::deque<Node> nodes_;
  uint64_t allowance_ = uint64_t{256} << 20;
};

inline bool KeepsPrecision(const Module& module, const Node& node) {
  return module.origins[node.debug_handle].keeps_precision;
}

// Whether a run leaves anything behind for the next.
bool HasWrittenState(const Module& module);

// Whether it is a bind, or a branch or a loop with stages in it.
bool EndsStage(const Node& node);

// The node that made the value, if it is a kernel of this operator.
inline Node* MadeBy(const Value* value, const Operator& op) {
  return value->producer != nullptr && value->producer->op == &op ? value->producer : nullptr;
}

// If the node's output is one run of its input's bytes, where that starts.
std::optional<SymInt> ViewOffset(const Node& node);

// Calls the function for the graph, and then for each graph nested in it.
template <typename GraphType, typename Function>
void ForEachGraph(GraphType& graph, const Function& function) {
  function(graph);
  for (Node* node : graph.nodes) {
    for (Graph& block : node->blocks) ForEachGraph<GraphType>(block, function);
  }
}

template <typename Function>
void ForEachNode(const Module& module, const Function& function) {
  for (const Method& method : module.methods) {
    ForEachGraph(method.graph, [&](const Graph& graph) {
      for (const Node* node : graph.nodes) function(*node);
    });
  }
}

}  // namespace tallow::compiler
