// One direction of one recurrent layer, on [time, batch, features].
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// An LSTM's gates are in the order input, forget, cell, output, and a GRU's reset, update, new.
struct RecurrentWeights {
  Expr input;   // [gates, features]
  Expr hidden;  // [gates, hidden]
  // These are optional.
  Expr input_bias = {};
  Expr hidden_bias = {};
  Expr projection = {};
};

// The operator is kLstm, kGru, kRnnRelu or kRnnTanh. The states are the hidden one and, for an
// LSTM, the cell's. Gives the hidden state at each time, and then the last states.
List<Expr> Recurrent(const Operator& op, Expr x, const List<Expr>& states,
                     const RecurrentWeights& weights, bool backwards);

// Gives the result for one time and then the next states, from each input's row for that time.
using RecurrentStep = std::function<List<Expr>(const List<Expr>& rows, const List<Expr>& states,
                                               const List<Expr>& weights)>;
// The same as a loop, for the cells that have no kernel. Weights may be empty. With `lengths`, one
// for each of the batch, later times give zeros and leave the states alone.
List<Expr> RecurrentLoop(const List<Expr>& inputs, const List<Expr>& states,
                         const List<Expr>& weights, const Dims& result_shape,
                         const RecurrentStep& step, bool backwards = false, Expr lengths = {});

}  // namespace tallow::compiler
