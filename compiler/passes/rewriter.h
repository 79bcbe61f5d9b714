// Runs rewrite rules to a fixed point, together with constant folding, common subexpressions and
// dead code.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/example_call.h"

namespace tallow::compiler {

struct Rule {
  const char* name;
  const Operator* op;  // null for any kernel with one output
  // Gives what replaces the node's output, or nothing. It emits nodes only if it succeeds.
  std::function<Expr(Builder& builder, const Node& node)> apply;
};

using Rules = std::vector<Rule>;

// Covers nested graphs too, and checks the graph afterwards.
void RunPass(const std::string& name, const Rules& rules, Module& module, Graph& graph);

// Beyond twice its inputs' size, folding may add this much to the file.
inline constexpr int64_t kFoldingGrowth = 1 << 18;

// Also counts each value's uses.
void RemoveDeadCode(Graph& graph);

// For rules: the node again, on other operands.
Expr Rebuild(Builder& builder, const Node& node, const std::vector<Expr>& inputs, Dims shape,
             Attributes attributes);
template <typename Attrs, typename = IfAttrs<Attrs>>
Expr Rebuild(Builder& builder, const Node& node, const std::vector<Expr>& inputs, Dims shape,
             const Attrs& attrs) {
  return Rebuild(builder, node, inputs, std::move(shape), Encode(*node.op, attrs));
}
std::vector<Expr> InputsOf(Builder& builder, const Node& node);

}  // namespace tallow::compiler
