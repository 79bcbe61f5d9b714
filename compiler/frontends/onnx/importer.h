// Walks an ONNX file's graphs and functions, and calls each node's lowering.
#pragma once

#include <set>

#include "compiler/frontends/method_builder.h"
#include "compiler/frontends/onnx/tensors.h"

namespace tallow::compiler::onnx {

struct Sequence;

// What a name in a graph stands for. With neither a tensor nor a sequence, it is left out.
struct Item {
  Item() = default;
  Item(Expr x) : tensor(x ? x.value() : nullptr) {}
  Item(Sequence items);
  explicit operator bool() const { return tensor != nullptr || sequence != nullptr; }

  Value* tensor = nullptr;
  // The file's type, if the tensor has a wider one. As in ONNX Runtime on a CPU, halves are held
  // as float32, and only a Cast rounds them.
  int64_t narrow_type = kUndefined;
  std::shared_ptr<const Sequence> sequence;
};

struct Sequence {
  List<Item> items;
  // In place of those, all elements along a first dimension, if only the run tells how many.
  Value* stack = nullptr;
  // In a loop's body: the items follow those of earlier steps, which cannot be read.
  bool is_tail = false;
};

using Attributes = std::map<Name, const AttributeProto*>;

// The names of one graph or function.
struct Scope {
  // Null if there is none.
  const Item* Find(Name name) const;
  // For a subgraph. In another region it sees none of these names.
  Scope Inner(Region& place) const {
    return {place, opsets, arguments, path, &place == &region ? this : nullptr, depth + 1};
  }

  Region& region;
  const Opsets& opsets;
  const Attributes& arguments;  // of the function that it is in
  std::string path;             // of the calls that lead to it
  const Scope* outer = nullptr;
  uint64_t depth = 0;
  std::unordered_map<Name, Item> items = {};
};

// What integer operators were applied to, so that their lowerings can be put together.
struct DynamicQuantization {
  struct Input {
    Expr x;
    Value* scale;
    Value* zero_point;
  };
  struct Sums {
    Value* input_scale;
    std::function<Expr(Expr weight_scale)> scaled;  // or empty, if that scale does not suit
  };

  std::unordered_map<const Value*, Input> inputs;  // by their levels
  std::unordered_map<const Value*, Sums> sums;
};

class Importer {
 public:
  Importer(const SourceFile& file, ModelBuilder& model);

  void Run();
  // For a subgraph or a function. The first failure ends it.
  List<Item> Run(const GraphProto& graph, Scope& scope, const List<Item>& inputs);
  Item Constant(const TensorProto& tensor, Builder& builder);

  DynamicQuantization dynamic_quantization;

 private:
  const FunctionProto* FunctionOf(const NodeProto& node) const;
  void Survey(const GraphProto& graph, uint64_t depth);
  void ImportInputs(Scope& scope);
  void ImportNode(const NodeProto& node, Scope& scope);
  List<Item> CallFunction(const FunctionProto& function, const NodeProto& node, Scope& scope,
                          const List<Item>& inputs, Attributes attributes);
  Item Lookup(const Scope& scope, Name name) const;

  const SourceFile& file_;
  ModelBuilder& model_;
  const ModelProto proto_;
  MethodBuilder method_;
  TensorReader tensors_;
  std::map<std::tuple<Name, Name, Name>, const FunctionProto*> functions_;
  std::set<const FunctionProto*> surveyed_;
  uint64_t subgraph_records_ = 0;
  bool draws_ = false;
};

// With halves widened.
Item ItemOf(Expr x);

}  // namespace tallow::compiler::onnx
