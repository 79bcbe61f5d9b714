// The fused recurrent layers. They keep their states in inputs that are variables.
#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/normalization.h"
#include "compiler/ir/builders/recurrent.h"

namespace tallow::compiler::tflite {
namespace {

// An LSTM's inputs. Those for the gates come in the order input, forget, cell, output.
enum LstmInput : uint8_t {
  kInputWeights = 1,
  kHiddenWeights = 5,
  kPeepholes = 9,  // the cell's gate has none
  kBiases = 12,
  kProjection = 16,
  kProjectionBias = 17,
  kHidden = 18,
  kCell = 19,
  kNorms = 20,
};

// With no input gate, that is 1 less the forget gate.
Expr Joined(Call& call, size_t first) {
  List<Expr> parts;
  for (size_t gate = call.has(kInputWeights) ? 0 : 1; gate < 4; ++gate)
    parts.push_back(call.input(first + gate));
  return Concat(parts, 0);
}

// To what the variable can hold.
Expr Rounded(Call& call, size_t variable, Expr x) {
  if (!IsQuantized(call.tensor(variable))) return x;
  return call.Real(variable, call.importer().tensors().Stored(call.tensor(variable), x));
}

Expr Clipped(Expr x, double limit) { return limit > 0 ? Clamp(x, -limit, limit) : x; }

List<Expr> LstmLoop(Call& call, Expr x, const List<Expr>& states) {
  const auto& options = call.options<file::Lstm>();
  const bool has_norms = call.has(kNorms + 1);
  const size_t first_gate = call.has(kInputWeights) ? 0 : 1;
  // By their positions among the inputs.
  List<Expr> weights(kNorms + 4);
  for (size_t i = kPeepholes; i < weights.size(); ++i)
    weights[i] = i != kHidden && i != kCell ? call.input(i) : Expr();
  weights[kHiddenWeights] = Joined(call, kHiddenWeights);
  const auto step = [&](const List<Expr>& rows, const List<Expr>& old, const List<Expr>& w) {
    const Expr sums = rows[0] + Linear(old[0], w[kHiddenWeights]);
    const SymInt& width = old[1].size(1);
    const auto gate = [&](size_t index, Expr cell) {
      Expr sum = Slice(sums, 1, width * static_cast<int64_t>(index - first_gate), width);
      const Expr peephole = index == 2 ? Expr() : w[kPeepholes + std::min<size_t>(index, 2)];
      if (peephole) sum = sum + peephole * cell;
      if (has_norms)
        sum =
            NormalizeLastAxes(ops::kLayerNorm, sum, 1, w[kNorms + index], w[kBiases + index], 1e-8);
      return index == 2 ? Activate(options.activation(), sum) : Apply(ops::kSigmoid, sum);
    };
    const Expr forget = gate(1, old[1]);
    const Expr added = (first_gate == 0 ? gate(0, old[1]) : 1 - forget) * gate(2, {});
    const Expr cell = Rounded(call, kCell, Clipped(forget * old[1] + added, options.cell_clip()));
    Expr hidden = gate(3, cell) * Activate(options.activation(), cell);
    if (w[kProjection])
      hidden =
          Clipped(Linear(hidden, w[kProjection], w[kProjectionBias]), options.projection_clip());
    hidden = Rounded(call, kHidden, hidden);
    return List<Expr>{hidden, hidden, cell};
  };
  return RecurrentLoop(
      {Linear(x, Joined(call, kInputWeights), has_norms ? Expr() : Joined(call, kBiases))}, states,
      weights, states[0].shape(), step);
}

// Calls the function with [time, batch, features].
Expr OverTime(Call& call, bool is_time_major, const std::function<Expr(Expr)>& run) {
  const Expr x = call.input();
  if (x.rank() == 2) return Squeeze(run(Unsqueeze(x, 0)), 0);
  return is_time_major ? run(x) : Transpose(run(Transpose(x, 0, 1)), 0, 1);
}

Results LowerLstm(Call& call) {
  constexpr int kTanh = 4;
  const auto& options = call.options<file::Lstm>();
  if (call.input_count() <= kCell) Unsupported("it is of the older, basic kind");
  return OverTime(call, options.is_time_major(), [&](Expr x) {
    const List<Expr> states = {ReshapeInferring(call.input(kHidden), {x.size(1), -1}),
                               ReshapeInferring(call.input(kCell), {x.size(1), -1})};
    const bool is_plain = options.activation() == kTanh && options.cell_clip() == 0 &&
                          call.has(kInputWeights) && !call.has(kPeepholes + 1) &&
                          !call.has(kProjection) && !call.has(kNorms + 1) &&
                          !IsQuantized(call.tensor(kHidden));
    const List<Expr> results =
        is_plain ? Recurrent(ops::kLstm, x, states,
                             {Joined(call, kInputWeights), Joined(call, kHiddenWeights),
                              Joined(call, kBiases)},
                             false)
                 : LstmLoop(call, x, states);
    call.Update(kHidden, results[1]);
    call.Update(kCell, results[2]);
    return results[0];
  });
}

Results LowerRnn(Call& call) {
  const bool is_step = call.name() == "RNN";
  const auto activation = is_step ? call.options<file::OneByte>().value()
                                  : call.options<file::SequenceRnn>().activation();
  return OverTime(call, !is_step && call.options<file::SequenceRnn>().is_time_major(), [&](Expr x) {
    const List<Expr> results = RecurrentLoop(
        {Linear(x, call.input(1), call.input(3))}, {call.input(4)}, {call.input(2)},
        call.input(4).shape(),
        [&](const List<Expr>& rows, const List<Expr>& old, const List<Expr>& weights) {
          const Expr hidden = Activate(activation, rows[0] + Linear(old[0], weights[0]));
          return List<Expr>{hidden, hidden};
        });
    call.Update(4, results[1]);
    return results[0];
  });
}

// Each filter remembers its last results, and weighs them by their age.
Results LowerSvdf(Call& call) {
  const auto& options = call.options<file::Svdf>();
  const Expr x = call.input();
  const Expr by_age = call.input(2);
  const Expr old = Reshape(call.input(4), {x.size(0), by_age.size(0), by_age.size(1)});
  const Expr newest = Rounded(call, 4, Linear(x, call.input(1)));
  const Expr memory = Concat({Slice(old, 2, 1, by_age.size(1) - 1), Unsqueeze(newest, 2)}, 2);
  call.Update(4, memory);
  const SymInt units = by_age.size(0) / options.rank();
  const Expr sums =
      Squeeze(Reduce(ops::kSum, ReshapeInferring(memory * by_age, {x.size(0), units, -1}), {2}), 2);
  // LiteRT's integer kernel has no activation but its result's range.
  return Activate(IsQuantized(call.tensor(0)) ? 0 : options.activation(),
                  call.has(3) ? sums + call.input(3) : sums);
}

}  // namespace

Lowerings RecurrentLowerings() {
  return {
      {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", LowerLstm},
      {"RNN UNIDIRECTIONAL_SEQUENCE_RNN", LowerRnn},
      {"SVDF", LowerSvdf},
  };
}

}  // namespace tallow::compiler::tflite
