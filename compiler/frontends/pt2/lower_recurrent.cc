#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

const Operator& CellOf(const AtenCall& call) {
  if (call.name_has("rnn")) return call.name_has("relu") ? ops::kRnnRelu : ops::kRnnTanh;
  return call.name_has("lstm") ? ops::kLstm : ops::kGru;
}

List<Expr> StatesOf(AtenCall& call, DType type) {
  List<Expr> states = call.name_has("lstm") ? call.tensors("hx") : List<Expr>{call.tensor("hx")};
  for (Expr& state : states) state = Cast(state, type);
  return states;
}

Results LowerCell(AtenCall& call) {
  const Expr x = Unsqueeze(call.promoted("input"), 0);
  const RecurrentWeights weights = {call.promoted("w_ih"), call.promoted("w_hh"),
                                    call.promoted("b_ih"), call.promoted("b_hh")};
  List<Expr> results = Recurrent(CellOf(call), x, StatesOf(call, x.type()), weights, false);
  results.erase_at(0);
  return results;
}

Results LowerRecurrent(AtenCall& call) {
  const int64_t layers = call.integer("num_layers");
  const int directions = call.flag("bidirectional") ? 2 : 1;
  const bool has_biases = call.flag("has_biases");
  const bool batch_first = call.flag("batch_first");
  const double dropout = call.real("dropout");
  if (call.flag("train") && dropout != 0 && layers > 1)
    throw TrainingMode("it drops values at random");

  Expr x = call.promoted("input");
  if (batch_first) x = Transpose(x, 0, 1);
  const List<Expr> initial = StatesOf(call, x.type());
  List<Expr> parameters = call.tensors("params");
  for (Expr& tensor : parameters) tensor = Cast(tensor, x.type());
  if (layers < 1 || layers > static_cast<int64_t>(parameters.size()))
    Unsupported("its weights do not fit its number of layers");
  const size_t each = parameters.size() / (layers * directions);
  std::vector<List<Expr>> finals(initial.size());

  for (int64_t layer = 0; layer < layers; ++layer) {
    List<Expr> outputs;
    for (int direction = 0; direction < directions; ++direction) {
      const int64_t index = layer * directions + direction;
      const auto parameter = [&](size_t position) {
        return parameters.at(index * each + position);
      };
      RecurrentWeights weights = {parameter(0), parameter(1)};
      if (has_biases) {
        weights.input_bias = parameter(2);
        weights.hidden_bias = parameter(3);
      }
      if (each % 2 == 1) weights.projection = parameter(each - 1);
      List<Expr> states;
      for (const Expr& state : initial) states.push_back(Select(state, 0, index));
      const List<Expr> results = Recurrent(CellOf(call), x, states, weights, direction == 1);
      outputs.push_back(results[0]);
      for (size_t i = 0; i < finals.size(); ++i) finals[i].push_back(Unsqueeze(results[i + 1], 0));
    }
    x = Concat(outputs, 2);
  }
  Results results = batch_first ? Transpose(x, 0, 1) : x;
  for (const List<Expr>& states : finals) results.push_back(Concat(states, 0));
  return results;
}

}  // namespace

Lowerings RecurrentLowerings() {
  return {{"lstm.input gru.input rnn_relu.input rnn_tanh.input", LowerRecurrent},
          {"lstm_cell gru_cell rnn_relu_cell rnn_tanh_cell", LowerCell}};
}

}  // namespace tallow::compiler
