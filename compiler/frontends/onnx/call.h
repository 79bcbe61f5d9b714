// One of ONNX's nodes, as the function that lowers it sees it.
#pragma once

#include "compiler/frontends/onnx/importer.h"

namespace tallow::compiler::onnx {

class Call;

// One for each of the node's outputs. The last ones may be left off.
struct Results : List<Item> {
  Results(Expr result) : List{result} {}
  Results(Item result) : List{std::move(result)} {}
  Results(std::initializer_list<Item> results) : List(results) {}
  Results(List<Item> results) : List(std::move(results)) {}
  Results(const List<Expr>& results) : List(results.begin(), results.end()) {}
};

using Lower = Results (*)(Call& call);

// An attribute or an input that a lowering never asks for makes it refuse the node, so none is ever
// silently ignored.
class Call {
 public:
  Call(const NodeProto& node, List<Item> inputs, Attributes attributes, Scope& scope,
       Importer& importer);

  List<Item> LowerWith(Lower lower);

  Name name() const { return node_.op_type; }
  bool name_has(const char* part) const { return name().find(part) != Name::npos; }
  // The opset of the node's domain.
  int64_t version() const;
  Scope& scope() const { return scope_; }
  Importer& importer() const { return importer_; }
  Region& region() const { return scope_.region; }
  Builder& builder() const { return scope_.region.builder(); }
  KnownValues& known() const { return scope_.region.known(); }

  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }
  // These are empty for an input that is left out.
  Item item(size_t index);
  Expr input(size_t index = 0);
  Expr input(size_t index, DType type) { return has(index) ? Cast(input(index), type) : Expr(); }
  bool has(int index) { return has(static_cast<size_t>(index)); }
  bool has(size_t index) { return static_cast<bool>(item(index)); }
  List<Expr> inputs(size_t first = 0);
  // The type that the file gives an input.
  DType declared_type(size_t index);
  // An input's elements. Those that depend on data are read as the model runs.
  Dims sizes(size_t index, Interval bounds = {});
  SymInt size(size_t index, Interval bounds = {}) { return sizes(index, bounds).at(0); }
  // Those of one that must be a constant.
  List<double> numbers(size_t index);
  double number(size_t index, double fallback) { return has(index) ? numbers(index)[0] : fallback; }

  // Null if it is left out.
  const AttributeProto* find(Name name);
  bool has(const char* name) { return find(name) != nullptr; }
  void ignore(std::initializer_list<const char*> names);
  int64_t integer(Name name, int64_t fallback = 0);
  bool flag(Name name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double real(Name name, double fallback = 0);
  Name text(Name name, Name fallback = "");
  // The position of the text among the choices.
  int choice(Name name, std::initializer_list<Name> choices);
  Dims integers(Name name, Dims fallback = {});
  const GraphProto& graph(Name name);
  int axis(int rank, int64_t fallback = 0) { return WrapAxis(integer("axis", fallback), rank); }
  // What older opsets have as an attribute, and newer ones as an input.
  Dims sizes(Name name, size_t index) {
    return find(name) != nullptr ? integers(name) : sizes(index);
  }
  List<int> axes(size_t index, int rank);

 private:
  const NodeProto& node_;
  List<Item> inputs_;
  Attributes attributes_;
  Scope& scope_;
  Importer& importer_;
  std::set<Name> asked_;
  std::set<size_t> asked_inputs_;
};

}  // namespace tallow::compiler::onnx
