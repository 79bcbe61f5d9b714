#include "compiler/ir/builders/recurrent.h"

#include "compiler/ir/builders/control_flow.h"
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

List<Expr> RecurrentLoop(const List<Expr>& inputs, const List<Expr>& states,
                         const List<Expr>& weights, const Dims& result_shape,
                         const RecurrentStep& step, bool backwards, Expr lengths) {
  Builder& builder = inputs[0].builder();
  const SymInt steps = inputs[0].size(0);
  Dims stacked = result_shape;
  stacked.insert(stacked.begin(), steps);
  List<Expr> operands = {Full(builder, stacked, 0, inputs[0].type())};
  for (const List<Expr>& list : {states, inputs, weights, List<Expr>{lengths}}) {
    std::copy_if(list.begin(), list.end(), std::back_inserter(operands),
                 [](const Expr& x) { return static_cast<bool>(x); });
  }
  return For(builder, steps, operands, [&](Builder& /*b*/, const List<Expr>& all) {
    size_t next = 1;
    const auto inside = [&](List<Expr> list) {
      for (Expr& x : list) x = x ? all[next++] : x;
      return list;
    };
    const Expr time = backwards ? (steps - 1) - all.back() : all.back();
    const List<Expr> old = inside(states);
    List<Expr> rows = inside(inputs);
    for (Expr& row : rows) row = Index(row, {time}, 0);
    List<Expr> results = step(rows, old, inside(weights));
    for (size_t i = 0; i < results.size(); ++i) {
      Expr& x = results[i];
      x = Reshape(x, i == 0 ? result_shape : old[i - 1].shape());
      if (!lengths) continue;
      const Expr goes_on = AlongAxis(time < Cast(all[next], time.type()), 0, x.rank());
      x = Where(goes_on, x, i == 0 ? Like(x, 0) : old[i - 1]);
    }
    results[0] = IndexPut(all[0], {time}, results[0], 0);
    return results;
  });
}

}  // namespace tallow::compiler
