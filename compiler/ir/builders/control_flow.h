// Builders for branches and loops. A block is a graph that a Builder of its own has filled. It has
// an input for each operand, and reads nothing else but constants.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// The results are like the outputs of the blocks, which must be alike.
List<Expr> If(Expr condition, const List<Expr>& operands, Graph then, Graph otherwise);
// The first operands are the loop's variables, of which the body gives the next values. Gives their
// last ones.
List<Expr> While(Builder& builder, const List<Expr>& operands, Graph condition, Graph body);

}  // namespace tallow::compiler
