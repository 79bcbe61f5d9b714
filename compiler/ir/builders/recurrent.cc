#include "compiler/ir/builders/recurrent.h"

#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {

List<Expr> Recurrent(const Operator& op, Expr x, const List<Expr>& states,
                     const RecurrentWeights& weights, bool backwards) {
  const Expr gates = Linear(x, weights.input, weights.input_bias);
  List<Expr> inputs = {
      gates, weights.hidden,
      weights.hidden_bias ? weights.hidden_bias : Full(x.builder(), {gates.size(2)}, 0, x.type())};
  std::vector<TensorType> types = {{x.type(), WithSize(gates.shape(), 2, states[0].size(1))}};
  for (const Expr& state : states) {
    inputs.push_back(state);
    types.push_back({x.type(), state.shape()});
  }
  inputs.push_back(weights.projection);
  return x.builder().EmitAll(op, inputs, types, Encode(op, ops::RecurrentAttrs{backwards}));
}

}  // namespace tallow::compiler
