// Builders for branches and loops. A block has an input for each operand, and reads nothing else
// but constants.
#pragma once

#include <functional>

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// Gives a block's outputs from its inputs, with the block's own builder.
using Block = std::function<List<Expr>(Builder& builder, const List<Expr>& inputs)>;

// The results are like the outputs of the blocks, which must be alike.
List<Expr> If(Expr condition, const List<Expr>& operands, const Block& then,
              const Block& otherwise);
// The first operands are the loop's variables, of which the body gives the next values. Gives their
// last ones.
List<Expr> While(Builder& builder, const List<Expr>& operands, const Block& condition,
                 const Block& body);
// The same for a number of steps. The body has the step's number as a last input.
List<Expr> For(Builder& builder, const SymInt& steps, const List<Expr>& operands,
               const Block& body);

// Makes the run fail unless every element is true.
void AssertAll(Expr holds);

}  // namespace tallow::compiler
