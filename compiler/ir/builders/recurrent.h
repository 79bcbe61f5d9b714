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

}  // namespace tallow::compiler
