// Walks a LiteRT file's subgraphs, and calls each operator's lowering.
#pragma once

#include "compiler/frontends/tflite/tensors.h"

namespace tallow::compiler::tflite {

// What one of a subgraph's tensors holds: a value as the file stores it, or a variable's handle.
struct Slot {
  Value* value = nullptr;
  std::string variable = {};
};

struct Scope {
  Region& region;
  const file::Subgraph& graph;
  uint64_t depth = 0;
  bool initializes = false;  // it gives variables their first contents
  std::unordered_map<int, Slot> slots = {};
};

// Makes one method.
class Importer {
 public:
  Importer(const SourceFile& source, const file::Model& file, ModelBuilder& model,
           const std::string& name);

  // The signature may be null.
  void Run(const file::Signature* signature);
  // For a subgraph that an operator calls. The first failure ends it.
  List<Slot> Run(int subgraph, Region& region, const Scope& caller, const List<Slot>& inputs);

  Slot Read(Scope& scope, int tensor);
  void Write(Scope& scope, int tensor, const Slot& slot);
  const TensorReader& tensors() const { return tensors_; }
  const file::Subgraph& subgraph(int index) const { return At(file_.subgraphs(), index); }
  MethodBuilder& method() { return method_; }
  int VersionOf(const file::Operator& op) const { return At(file_.codes(), op.code()).version(); }
  std::string VariableOf(const file::Operator& handle) const;

 private:
  void AddInput(Scope& scope, int index, const file::Signature* signature);
  void AddState(const Scope& scope);
  void ImportOperator(Scope& scope, size_t index);

  const file::Model& file_;
  ModelBuilder& model_;
  MethodBuilder method_;
  TensorReader tensors_;
  std::unordered_map<const file::Tensor*, std::string> variable_tensors_;
  uint64_t operands_ = 0;
};

// Adds a method for each signature.
void ImportModel(const SourceFile& source, ModelBuilder& model);

}  // namespace tallow::compiler::tflite
