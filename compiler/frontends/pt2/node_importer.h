#pragma once

#include "compiler/frontends/pt2/lowering.h"
#include "compiler/frontends/refusals.h"

namespace tallow::compiler {

inline bool StartsWithAny(const std::string& text, std::initializer_list<const char*> starts) {
  return std::any_of(starts.begin(), starts.end(),
                     [&](const char* s) { return text.rfind(s, 0) == 0; });
}

// Gives a Python number, which PyTorch has as a new symbol, the value of a scalar. If PyTorch has
// concluded what it must be, that is checked instead.
void BindNumber(Scope& scope, const Argument& number, Expr value);

// Lowers the nodes of one of PyTorch's graphs, whose inputs the scope already has.
class NodeImporter {
 public:
  NodeImporter(Scope& scope, Refusals& refusals, bool is_conditional = false)
      : scope_(scope),
        builder_(scope.builder),
        refusals_(refusals),
        is_conditional_(is_conditional) {}

  // Goes on past a node that it refuses.
  void Run();
  // For one node that the table of lowerings has. It throws what goes wrong.
  void ImportOperator(const ExportedNode& node, const std::string& target);

 private:
  void Import(const ExportedNode& node, const std::string& target);
  bool ImportCustomOperator(const ExportedNode& node, const std::string& target);
  void Define(const ExportedNode& node, AtenCall& call, const Match& match, size_t index,
              Expr value);
  Expr Conform(Expr value, const TensorMeta& meta);
  void StandInForResults(const ExportedNode& node);

  // In scalar_nodes.cc.
  bool ImportScalarNode(const ExportedNode& node, const std::string& target);
  void ImportArithmetic(const ExportedNode& node, const std::string& function);
  void ImportAssertion(const SymInt& condition);

  // In control_flow.cc.
  bool ImportControlFlow(const ExportedNode& node, const std::string& target);
  void Inline(const ExportedNode& node, size_t graph_position, bool is_under_autocast);
  void ImportIf(const ExportedNode& node);
  void ImportWhile(const ExportedNode& node);
  void ImportScan(const ExportedNode& node, bool carries);

  Scope& scope_;
  Builder& builder_;
  Refusals& refusals_;
  bool is_conditional_;
};

}  // namespace tallow::compiler
