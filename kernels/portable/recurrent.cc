// One direction of one layer. What the inputs add to the gates is a linear layer before it.
#include "kernels/portable/recurrent.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/strided.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

template <int kGateCount>
Status CheckRecurrent(const KernelContext& call) {
  const Shape& gates = call.input(kGates).shape;
  const Shape& hidden = call.input(kHidden).shape;
  const DType type = call.input(0).type;
  const bool has_bytes = type == DType::kFloat32 && call.input(kWeight).type == DType::kInt8;
  TALLOW_REQUIRE(call, has_bytes ? HaveOneType(call, kBias) : HaveLayerTypes(call));
  TALLOW_REQUIRE(call, gates.rank == 3 && hidden.rank == 2);
  TALLOW_REQUIRE(call, gates[2] % kGateCount == 0 && hidden[0] == gates[1]);
  const int64_t cells = gates[2] / kGateCount;
  TALLOW_REQUIRE(call, (call.input(kWeight).shape == Shape{gates[2], hidden[1]}));
  TALLOW_REQUIRE(call, call.input(kBias).shape == Shape{(has_bytes ? 2 : 1) * gates[2]});
  if (call.input_count() > kProjection) {
    TALLOW_REQUIRE(call, (call.input(kProjection).shape == Shape{hidden[1], cells}));
  } else {
    TALLOW_REQUIRE(call, hidden[1] == cells);
  }
  if (call.input_count() > kCell) {
    TALLOW_REQUIRE(call, (call.input(kCell).shape == Shape{gates[1], cells}));
    TALLOW_TRY(call.ExpectOutput(type, call.input(kCell).shape, 2));
  }
  call.ReserveScratch(call.thread_count() * gates[2] * ElementBytes(type));
  TALLOW_TRY(call.ExpectOutput(type, hidden, 1));
  return call.ExpectOutput(type, {gates[0], gates[1], hidden[1]});
}

template <typename T>
T WeighHidden(const KernelContext& call, const T* hidden, int64_t gate) {
  const Tensor& weight = call.input(kWeight);
  const int64_t width = weight.shape[1];
  if (!Contains(kBuiltTypes, DType::kInt8) || weight.type != DType::kInt8)
    return DotWeights(hidden, weight, gate * width, width);
  T sum = 0;
  for (int64_t k = 0; k < width; ++k) sum += hidden[k] * weight.as<int8_t>()[gate * width + k];
  return sum * call.input(kBias).as<T>()[weight.shape[0] + gate];
}

// `outer` and `inner` are what the input and the hidden state add to the gates.
template <typename T>
void StepLstm(const KernelContext& call, int64_t item, const T* outer, T* inner, T* hidden) {
  const int64_t cells = call.input(kCell).shape[1];
  T* state = call.output(2).as<T>() + item * cells;
  const bool projects = call.input_count() > kProjection;
  for (int64_t i = 0; i < cells; ++i) {
    const auto gate = [&](int index) {
      return outer[index * cells + i] + inner[index * cells + i];
    };
    state[i] = Logistic(gate(1)) * state[i] + Logistic(gate(0)) * std::tanh(gate(2));
    (projects ? inner : hidden)[i] = Logistic(gate(3)) * std::tanh(state[i]);
  }
  for (int64_t i = 0; projects && i < call.input(kHidden).shape[1]; ++i) {
    hidden[i] = Dot(inner, call.input(kProjection).as<T>() + i * cells, cells);
  }
}

template <typename T>
void StepGru(int64_t cells, const T* outer, const T* inner, T* hidden) {
  for (int64_t i = 0; i < cells; ++i) {
    const T reset = Logistic(outer[i] + inner[i]);
    const T keep = Logistic(outer[cells + i] + inner[cells + i]);
    const T fresh = std::tanh(outer[2 * cells + i] + reset * inner[2 * cells + i]);
    hidden[i] = (hidden[i] - fresh) * keep + fresh;
  }
}

enum class CellKind : uint8_t { kLstm, kGru, kRelu, kTanh };

template <CellKind kKind>
Status RunRecurrent(const KernelContext& call) {
  const Shape& gates = call.input(kGates).shape;
  const int64_t width = call.input(kHidden).shape[1];
  const bool backwards = Decode<RecurrentAttrs>(call).runs_backwards;
  CopyContents(call.output(1), call.input(kHidden));
  if (kKind == CellKind::kLstm) CopyContents(call.output(2), call.input(kCell));
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    call.ParallelFor(gates[1], [&](int thread, int64_t item) {
      T* inner = call.scratch<T>() + thread * gates[2];
      T* hidden = call.output(1).as<T>() + item * width;
      for (int64_t step = 0; step < gates[0] && !call.IsCancelled(); ++step) {
        const int64_t row = (backwards ? gates[0] - 1 - step : step) * gates[1] + item;
        const T* outer = call.input(kGates).as<T>() + row * gates[2];
        for (int64_t i = 0; i < gates[2]; ++i) {
          inner[i] = WeighHidden(call, hidden, i) + call.input(kBias).as<T>()[i];
        }
        if constexpr (kKind == CellKind::kLstm) {
          StepLstm(call, item, outer, inner, hidden);
        } else if constexpr (kKind == CellKind::kGru) {
          StepGru(width, outer, inner, hidden);
        } else {
          for (int64_t i = 0; i < width; ++i) {
            const T sum = outer[i] + inner[i];
            hidden[i] = kKind == CellKind::kRelu ? Larger(sum, zero) : std::tanh(sum);
          }
        }
        std::copy_n(hidden, width, call.output().as<T>() + row * width);
      }
    });
  });
}

}  // namespace

// Inputs: as in RecurrentOperand, with gates [time, batch, gates]. Outputs: the hidden state at
// each time, the last one, and for an LSTM the last cell state.
const Operator kLstm = Define<RecurrentAttrs>("lstm", kFloats, {{5, 6}, 3}, CheckRecurrent<4>,
                                              RunRecurrent<CellKind::kLstm>,
                                              kMixesChannels | kTakesHalfWeights, CostPerInput);
const Operator kGru =
    Define<RecurrentAttrs>("gru", kFloats, {4, 2}, CheckRecurrent<3>, RunRecurrent<CellKind::kGru>,
                           kMixesChannels | kTakesHalfWeights, CostPerInput);
const Operator kRnnRelu = Define<RecurrentAttrs>("rnn_relu", kFloats, {4, 2}, CheckRecurrent<1>,
                                                 RunRecurrent<CellKind::kRelu>,
                                                 kMixesChannels | kTakesHalfWeights, CostPerInput);
const Operator kRnnTanh = Define<RecurrentAttrs>("rnn_tanh", kFloats, {4, 2}, CheckRecurrent<1>,
                                                 RunRecurrent<CellKind::kTanh>,
                                                 kMixesChannels | kTakesHalfWeights, CostPerInput);

}  // namespace tallow::ops
