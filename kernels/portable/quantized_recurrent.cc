// One direction of one recurrent layer, with integer arithmetic alone.
#include "kernels/bare/cells.h"
#include "kernels/operators.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/recurrent.h"
#include "kernels/portable/strided.h"

namespace tallow::ops {
namespace {

bool HasCells(const KernelContext& call) { return call.output_count() > 2; }

Status CheckIntegerCells(const KernelContext& call) {
  QuantizedRecurrentAttrs attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs) && attrs.shift >= 1 && attrs.shift <= 62);
  const Shape& gates = call.input(kGates).shape;
  TALLOW_REQUIRE(call, gates.rank == 3 && gates[2] < 1 << 20);
  const int count = HasCells(call) ? 4 : 3;
  const Shape hidden = {gates[1], gates[2] / count};
  const auto is = [&](size_t input, DType type, const Shape& shape) {
    return call.input(input).type == type && call.input(input).shape == shape;
  };
  TALLOW_REQUIRE(call, gates[2] % count == 0 && is(kWeight, DType::kInt8, {gates[2], hidden[1]}));
  TALLOW_REQUIRE(call,
                 is(kBias, DType::kInt32, {3, gates[2]}) && is(kHidden, DType::kInt16, hidden));
  TALLOW_REQUIRE(call, is(call.input_count() - 1, DType::kInt16, {tallow_bare::kLogisticEntries}));
  if (HasCells(call)) {
    TALLOW_REQUIRE(call, is(kCell, DType::kInt32, hidden));
    TALLOW_TRY(call.ExpectOutput(DType::kInt32, hidden, 2));
  }
  call.ReserveScratch(call.thread_count() * gates[2] * sizeof(int));
  TALLOW_TRY(call.ExpectOutput(DType::kInt16, hidden, 1));
  return call.ExpectOutput(DType::kInt16, {gates[0], gates[1], hidden[1]});
}

Status RunIntegerCells(const KernelContext& call) {
  const auto attrs = Decode<QuantizedRecurrentAttrs>(call);
  const Shape& gates = call.input(kGates).shape;
  const int64_t width = call.input(kHidden).shape[1];
  CopyContents(call.output(1), call.input(kHidden));
  if (HasCells(call)) CopyContents(call.output(2), call.input(kCell));
  call.ParallelFor(gates[1], [&](int thread, int64_t item) {
    int* sums = call.scratch<int>() + thread * gates[2];
    int16_t* hidden = call.output(1).as<int16_t>() + item * width;
    for (int64_t step = 0; step < gates[0] && !call.IsCancelled(); ++step) {
      const int64_t row = (attrs.runs_backwards ? gates[0] - 1 - step : step) * gates[1] + item;
      const int8_t* weight = call.input(kWeight).as<int8_t>();
      for (int64_t i = 0; i < gates[2]; ++i, weight += width) {
        int sum = 0;
        for (int64_t k = 0; k < width; ++k) sum = Plus(sum, hidden[k] * weight[k]);
        sums[i] = sum;
      }
      const tallow_bare::Cells cells = {call.input(call.input_count() - 1).as<uint16_t>(),
                                        call.input(kBias).as<int32_t>(),
                                        static_cast<int>(gates[2]),
                                        attrs.multiplier,
                                        attrs.shift,
                                        call.input(kGates).as<int16_t>() + row * gates[2],
                                        sums};
      HasCells(call) ? cells.StepLstm(hidden, call.output(2).as<int32_t>() + item * width)
                     : cells.StepGru(hidden);
      std::copy_n(hidden, width, call.output().as<int16_t>() + row * width);
    }
  });
  return {};
}

}  // namespace

// Operands as for the float ones, in the forms of kernels/bare/cells.h, whose table comes last.
const Operator kQuantizedLstm =
    Define<QuantizedRecurrentAttrs>("quantized_lstm", SetOf(DType::kInt16), {6, 3},
                                    CheckIntegerCells, RunIntegerCells, 0, CostPerInput);
const Operator kQuantizedGru =
    Define<QuantizedRecurrentAttrs>("quantized_gru", SetOf(DType::kInt16), {5, 2},
                                    CheckIntegerCells, RunIntegerCells, 0, CostPerInput);

}  // namespace tallow::ops
