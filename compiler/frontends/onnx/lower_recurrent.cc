// RNN, GRU and LSTM, on their kernels where those can do it, and else as loops.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/builders/recurrent.h"

namespace tallow::compiler::onnx {
namespace {

// One direction of a layer, with ONNX's order of gates: i, o, f, c or z, r, h.
class Direction {
 public:
  Direction(Call& call, int index)
      : call_(call),
        index_(index),
        is_lstm_(call.name_has("LSTM")),
        gates_(is_lstm_               ? 4
               : call.name() == "GRU" ? 3
                                      : 1),
        clip_(call.real("clip", HUGE_VAL)),
        resets_late_(call.flag("linear_before_reset")),
        is_coupled_(call.flag("input_forget")) {
    ReadActivations();
    weights_ = {Matrix(1), Matrix(2)};
    width_ = weights_.hidden.size(1);
    if (call.has(3)) {
      weights_.input_bias = Slice(Own(3), 0, 0, width_ * gates_);
      weights_.hidden_bias = Slice(Own(3), 0, width_ * gates_, width_ * gates_);
    }
  }

  // Gives the hidden state at each time, and then the last states.
  List<Expr> Run(Expr x, Expr lengths, bool backwards) {
    List<Expr> states;
    for (size_t index = 5; index < (is_lstm_ ? 7 : 6); ++index) {
      const Expr given = call_.input(index);
      states.push_back(given ? Select(given, call_.flag("layout") ? 1 : 0, index_)
                             : Full(call_.builder(), {x.size(1), width_}, 0, x.type()));
    }
    const Expr peepholes = is_lstm_ && call_.has(7) ? Own(7) : Expr();
    const Operator* kernel = Kernel();
    if (kernel != nullptr && !lengths && !peepholes && clip_ == HUGE_VAL && !is_coupled_) {
      const RecurrentWeights own = {Reordered(weights_.input), Reordered(weights_.hidden),
                                    Reordered(weights_.input_bias),
                                    Reordered(weights_.hidden_bias)};
      return Recurrent(*kernel, x, states, own, backwards);
    }
    const auto step = [&](const List<Expr>& rows, const List<Expr>& old, const List<Expr>& w) {
      return is_lstm_ ? LstmStep(rows[0], old, w) : HiddenStep(rows[0], old[0], w);
    };
    return RecurrentLoop({Linear(x, weights_.input, weights_.input_bias)}, states,
                         {weights_.hidden, weights_.hidden_bias, peepholes}, states[0].shape(),
                         step, backwards, lengths);
  }

 private:
  struct Activation {
    Name name;
    std::optional<double> alpha = {};
    std::optional<double> beta = {};
  };

  Expr Own(size_t input) { return Select(call_.input(input), 0, index_); }

  Expr Matrix(size_t input) {
    if (!call_.name_has("Quantize")) return Own(input);
    const auto parameter = [&](size_t offset) {
      return Cast(Own(6 + 2 * input + offset), DType::kFloat32);
    };
    return Transpose(DequantizeLevels(Own(input), parameter(0), parameter(1)), 0, 1);
  }

  // Each takes the next parameters, if it has any.
  void ReadActivations() {
    activations_ = {{"Sigmoid"}, {"Tanh"}, {"Tanh"}};
    activations_.resize(is_lstm_ ? 3 : 2);
    if (gates_ == 1) activations_.erase_at(0);
    const AttributeProto* lists[] = {call_.find("activation_alpha"), call_.find("activation_beta")};
    const AttributeProto* names = call_.find("activations");
    size_t taken[2] = {};
    const auto next = [&](int i) {
      const bool has = lists[i] != nullptr && taken[i] < lists[i]->reals.size();
      return has ? std::optional(lists[i]->reals[taken[i]++]) : std::nullopt;
    };
    for (size_t i = 0; names != nullptr && i < (index_ + 1) * activations_.size(); ++i) {
      Activation& own = activations_[i % activations_.size()] = {names->texts.at(i)};
      const bool has_two =
          own.name == "Affine" || own.name == "ScaledTanh" || own.name == "HardSigmoid";
      if (has_two || own.name == "LeakyRelu" || own.name == "ThresholdedRelu" || own.name == "Elu")
        own.alpha = next(0);
      if (has_two) own.beta = next(1);
    }
  }

  const Operator* Kernel() const {
    std::string names;
    for (const Activation& activation : activations_) names += activation.name;
    if (names == "SigmoidTanhTanh") return &ops::kLstm;
    if (names == "SigmoidTanh") return resets_late_ ? &ops::kGru : nullptr;
    return names == "Tanh" ? &ops::kRnnTanh : names == "Relu" ? &ops::kRnnRelu : nullptr;
  }

  Expr Part(Expr x, int axis, int first, int count = 1) const {
    return x ? Slice(x, axis, width_ * first, width_ * count) : x;
  }

  Expr Reordered(Expr x) const {
    if (!x || gates_ == 1) return x;
    if (is_lstm_) return Concat({Part(x, 0, 0), Part(x, 0, 2, 2), Part(x, 0, 1)}, 0);
    return Concat({Part(x, 0, 1), Part(x, 0, 0), Part(x, 0, 2)}, 0);
  }

  Expr Gate(size_t kind, Expr x, bool clips = true) const {
    const auto& [name, alpha, beta] = activations_[kind];
    return Activate(name, clips && clip_ != HUGE_VAL ? Clamp(x, -clip_, clip_) : x, alpha, beta);
  }

  List<Expr> LstmStep(Expr row, const List<Expr>& old, const List<Expr>& w) const {
    const Expr sums = row + Linear(old[0], w[0], w[1]);
    const auto gate = [&](int index, Expr cell) {
      const Expr sum = Part(sums, 1, index);
      return Gate(0, w[2] ? sum + Part(w[2], 0, index) * cell : sum);
    };
    const Expr input = gate(0, old[1]);
    const Expr cell =
        (is_coupled_ ? 1 - input : gate(2, old[1])) * old[1] + input * Gate(1, Part(sums, 1, 3));
    const Expr hidden = gate(1, cell) * Gate(2, cell, false);
    return {hidden, hidden, cell};
  }

  List<Expr> HiddenStep(Expr row, Expr old, const List<Expr>& w) const {
    const auto product = [&](Expr x, int first, int count) {
      return Linear(x, Part(w[0], 0, first, count), Part(w[1], 0, first, count));
    };
    const int first = gates_ == 1 ? 1 : 2;
    Expr hidden = Gate(0, Part(row, 1, 0, first) + product(old, 0, first));
    if (gates_ == 1) return {hidden, hidden};
    const Expr update = Part(hidden, 1, 0);
    const Expr reset = Part(hidden, 1, 1);
    const Expr past = resets_late_ ? reset * product(old, 2, 1) : product(reset * old, 2, 1);
    hidden = (1 - update) * Gate(1, Part(row, 1, 2) + past) + update * old;
    return {hidden, hidden};
  }

  Call& call_;
  int index_;
  bool is_lstm_;
  int gates_;
  double clip_;
  bool resets_late_;
  bool is_coupled_;
  SymInt width_;
  RecurrentWeights weights_;
  List<Activation> activations_;
};

Results LowerRecurrent(Call& call) {
  const bool is_batch_first = call.flag("layout");
  const Expr x = is_batch_first ? Transpose(call.input(), 0, 1) : call.input();
  Expr lengths = call.input(4);
  if (const auto known = lengths ? call.known().Sizes(lengths) : std::nullopt) {
    if (*known == Dims(known->size(), x.size(0))) lengths = {};
  }
  const int way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  List<List<Expr>> results;
  for (int index = 0; index < (way == 2 ? 2 : 1); ++index) {
    const List<Expr> own = Direction(call, index).Run(x, lengths, way == 1 || index == 1);
    results.resize(own.size());
    for (size_t i = 0; i < own.size(); ++i) results[i].push_back(own[i]);
  }
  const Expr all = Stack(results[0], 1);
  Results outputs = is_batch_first ? MoveAxis(all, 2, 0) : all;
  for (size_t i = 1; i < results.size(); ++i)
    outputs.push_back(Stack(results[i], is_batch_first ? 1 : 0));
  return outputs;
}

Results LowerLinearAttention(Call& call) {
  const SymInt key_heads = call.integer("kv_num_heads");
  const SymInt heads = call.integer("v_num_heads") > 0 ? call.integer("v_num_heads") : key_heads;
  const SymInt batch = call.input().size(0);
  const SymInt time = call.input().size(1);
  // As [time, batch, heads, rows, columns].
  const auto split = [&](size_t index, const SymInt& own, const SymInt& rows) {
    const Expr x = call.input(index);
    const Expr parts = Reshape(x, {batch, time, own, rows, x.size(2) / (own * rows)});
    return RepeatAxis(Transpose(parts, 0, 1), 2, own == 1 && index == 5 ? 1 : heads / own, false);
  };
  const Expr query = split(0, key_heads, call.integer("q_num_heads") / key_heads);
  const Expr value = split(2, heads, 1);
  const int rule = call.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const bool decays = rule < 2;
  const bool corrects = rule % 2 == 0;
  List<Expr> inputs = {query, split(1, key_heads, 1), value};
  if (decays) inputs.push_back(Transpose(Apply(ops::kExp, split(4, heads, 1)), 3, 4));
  if (corrects) inputs.push_back(split(5, call.input(5).size(2), 1));
  const Expr first =
      call.has(3)
          ? call.input(3)
          : Full(call.builder(), {batch, heads, query.size(4), value.size(4)}, 0, value.type());
  const auto run = [&](bool gives_states, const Dims& shape) {
    return RecurrentLoop(
        inputs, {first}, {}, shape,
        [&](const List<Expr>& rows, const List<Expr>& old, const List<Expr>& /*weights*/) {
          const Expr kept = decays ? old[0] * rows[3] : old[0];
          const Expr change = corrects ? rows.back() * (rows[2] - Matmul(rows[1], kept)) : rows[2];
          const Expr state = kept + Transpose(rows[1], 2, 3) * change;
          return List<Expr>{gives_states ? state : Matmul(rows[0], state), state};
        });
  };
  const Dims each = {batch, heads, query.size(3), value.size(4)};
  const List<Expr> results = run(false, each);
  const double scale = call.real("scale") != 0
                           ? call.real("scale")
                           : 1 / std::sqrt(static_cast<double>(FixedValue(query.size(4))));
  return {Reshape(Transpose(results[0], 0, 1), {batch, time, Count(each, 1)}) * scale, results[1],
          call.wants(2) ? Transpose(run(true, first.shape())[0], 0, 1) : Expr()};
}

}  // namespace

Lowerings RecurrentLowerings() {
  return {
      {"RNN GRU LSTM com.microsoft.DynamicQuantizeLSTM", LowerRecurrent},
      {"LinearAttention", LowerLinearAttention},
  };
}

}  // namespace tallow::compiler::onnx
