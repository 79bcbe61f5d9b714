// One of PyTorch's nodes, as the function that lowers it sees it.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/frontends/pt2/aliasing.h"
#include "compiler/ir/builders/complex.h"
#include "compiler/ir/builders/quantization.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler {

// The names of one of PyTorch's graphs, and where their nodes go.
struct Scope {
  Scope(const ExportedGraph& graph, Symbols& symbols, Builder& builder);

  const std::shared_ptr<TensorRef>& Ref(const Argument& tensor) const;
  const TensorMeta& Meta(const Argument& tensor) const;
  // As a tensor with a storage of its own.
  void Define(const Argument& tensor, Value* value) {
    tensors[tensor.text] = std::make_shared<TensorRef>(value, Meta(tensor));
  }
  // Whether it is an int, a float or a bool.
  Argument::Kind NumberKind(const Argument& number) const;
  Number Evaluate(const Argument& number) const;
  // A tensor or a Python number, as a tensor of this type.
  Expr Operand(const Argument& argument, DType type) const;

  const ExportedGraph& graph;
  Symbols& symbols;
  Builder& builder;
  std::unordered_map<std::string, std::shared_ptr<TensorRef>> tensors;
  std::unordered_set<std::string> read_names;
  // The floats and bools that nodes have computed. PyTorch's formulas for them are simplified as if
  // they were real numbers, which neither round nor are NaN.
  std::unordered_map<std::string, Number> numbers;
  bool is_under_autocast = false;
  // How many random words have been drawn. Null in a block that draws none.
  std::shared_ptr<TensorRef> random_counter;
  // The float matrices that stand for integer ones.
  std::unordered_map<const Value*, GroupedLevels> integer_weights;
};

// Arguments are asked for by their names in PyTorch's schema. One that a lowering never asks for
// makes the importer refuse the node, so none is ever silently ignored.
class AtenCall {
 public:
  using Name = const std::string&;

  AtenCall(const ExportedNode& node, Scope& scope, std::string name);

  // Without namespace, overload, or the underscore of an in-place form.
  const std::string& name() const { return name_; }
  bool name_has(const char* part) const { return name_.find(part) != std::string::npos; }
  std::string overload() const { return node_.target.substr(node_.target.rfind('.') + 1); }
  Scope& scope() const { return scope_; }
  Builder& builder() const { return scope_.builder; }

  // Null if the argument is left out or None.
  const Argument* find(Name name);
  const Argument& get(Name name);
  bool has(Name name) { return find(name) != nullptr; }
  // Whether it is a Python number that is known now.
  bool is_literal(Name name);
  void ignore(std::initializer_list<const char*> names);
  // The name of the argument at a position.
  Name argument_name(size_t position) const;
  std::vector<std::string> Unread() const;

  // These give an empty Expr for an argument that is left out.
  Expr tensor(Name name);
  Expr operand(Name name, DType type);
  // Any tensor or number.
  Complex complex(const Argument& argument) const;
  Complex complex(Name name) { return complex(get(name)); }
  bool is_complex(const Argument& argument) const;
  // In the type in which the result is computed.
  Expr wide(Name name) { return operand(name, ComputeType(type())); }
  // As `wide`, but a tensor is first rounded to `common`, as PyTorch's promotion does.
  Expr promoted(Name name, DType common);
  Expr promoted(Name name) { return promoted(name, type()); }
  // The first argument. `vector` gives it one dimension if it has none.
  Expr self() { return tensor(argument_name(0)); }
  Expr vector() { return WithRank(self(), 1); }
  List<Expr> tensors(Name name);

  SymInt size(Name name, const SymInt& fallback = 0);
  Dims sizes(Name name);
  // One for each of `count` dimensions, where a single one stands for all.
  Dims sizes(Name name, size_t count, const Dims& fallback);
  int64_t integer(Name name, int64_t fallback = 0);
  bool flag(Name name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(Name name, double fallback = 0);
  std::string text(Name name, const std::string& fallback = "");
  int axis(Name name, int rank, int64_t fallback = 0);
  List<int> axes(Name name, int rank);
  // No axis means all of them.
  List<int> axes_or_all(Name name, int rank);

  // What PyTorch promotes these tensors and numbers to.
  DType CommonType(const std::vector<std::string>& names);

  // The results, as PyTorch recorded them, with lists spread out.
  const List<const Argument*>& results() const { return results_; }
  DType type(size_t result = 0) const { return TypeOf(*results_.at(result)); }
  Dims shape(size_t result = 0) const;
  // False while the shape has a size that only this node can tell.
  bool has_shape(size_t result = 0) const;
  Expr Shaped(Expr x, size_t result = 0) const { return Reshape(x, shape(result)); }
  bool is_read(size_t result) const;

  // From now on these arguments read as the given real tensors, and complex results as float32.
  void Substitute(std::unordered_map<const Argument*, Expr> parts) { parts_ = std::move(parts); }

 private:
  DType TypeOf(const Argument& tensor) const;
  Expr Read(const Argument& tensor) const;

  const ExportedNode& node_;
  Scope& scope_;
  std::string name_;
  List<const Argument*> results_;
  std::set<std::string> asked_;
  std::optional<std::unordered_map<const Argument*, Expr>> parts_;
};

}  // namespace tallow::compiler
