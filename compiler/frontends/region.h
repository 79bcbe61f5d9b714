// Where a front end's nodes go: a method's graph, or a block of a branch or a loop.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "compiler/frontends/refusals.h"
#include "compiler/ir/known_values.h"

namespace tallow::compiler {

class Region {
 public:
  // Gives a block's outputs from its inputs, where those that are known stand as such.
  using Body = std::function<List<Expr>(Region& region, const List<Expr>& inputs)>;

  Region(Module& module, KnownValues& known) : builder_(module, graph_.nodes), known_(known) {}
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  Builder& builder() { return builder_; }
  KnownValues& known() const { return known_; }
  Graph& graph() { return graph_; }
  // The present contents of the method's state, by name. Blocks get them and pass them on.
  std::map<std::string, Expr>& state() { return state_; }

  // Lowers one node of the file.
  void AtNode(const Origin& origin, const std::function<void()>& lower);

  // A branch that is certain becomes part of this region. The results may differ in their sizes.
  List<Expr> If(Expr condition, const List<Expr>& operands, const Body& then,
                const Body& otherwise);
  // The first operands are the loop's variables, which keep their shapes. Gives their last values.
  List<Expr> While(const List<Expr>& operands, size_t variables, const Body& condition,
                   const Body& body);
  // Gives a name of its own to each size whose formula has grown long, as the formulas that follow
  // from it could grow exponentially.
  Expr WithShortSizes(Expr x);
  // Builds a block only to look at it. Its first `variables` inputs are not known.
  void Probe(const List<Expr>& operands, size_t variables, const Body& body);
  // Whether the size means nothing outside this region.
  bool IsLocal(const SymInt& size) const;

 private:
  using Block = std::unique_ptr<Region>;

  // The block's inputs and outputs begin with the state.
  Block Build(const List<Expr>& operands, size_t variables, const Body& body);
  List<Expr> Add(Node node, const List<Expr>& operands, const Block& first, const Block& second);
  List<Expr> Insist(Expr holds, const List<Expr>& operands, const Body& body);

  Graph graph_;
  Builder builder_;
  KnownValues& known_;
  std::map<std::string, Expr> state_;
  std::map<std::string, SymInt> long_sizes_;
  int first_symbol_ = 0;
};

}  // namespace tallow::compiler
