// One direction of an integer LSTM or GRU, for one sequence.
#pragma once

#include "kernels/bare/cells.h"
#include "kernels/bare/products.h"

namespace tallow_bare {

struct Recurrence {
  Cells cells;
  const uint8_t* weights;  // in pairs, whose biases are 0
  int width;
  int steps;
  int stride;  // in rows, from one step to the next; negative if it runs backwards
};

// The column, the hidden state, and the sums.
constexpr int RecurrenceScratch(int width, int gates) {
  return 2 * ColumnBytes(width, 1) + 4 * RoundedUp(gates, 2);
}

// It updates `hidden`, and `cells`, which only an LSTM has.
template <bool kIsLstm>
void Recur(const Recurrence& layer, const int16_t* gates, int16_t* outputs, int16_t* hidden,
           int32_t* cells, uint8_t* scratch) {
  const int width = layer.width;
  // Its copy may be read past its end.
  int16_t* own = reinterpret_cast<int16_t*>(scratch + ColumnBytes(width, 1));
  int* sums = reinterpret_cast<int*>(scratch + 2 * ColumnBytes(width, 1));
  Cells step = layer.cells;
  step.sums = sums;
  CopyBytes(own, hidden, 2 * width);
  for (int t = 0; t < layer.steps; ++t) {
    HalfColumns::SetOnly(own, width, scratch);
    HalfColumns::MultiplyOne(layer.weights, scratch, sums, (step.gates + 1) / 2,
                             RoundedUp(width, 2));
    step.outer = gates + t * layer.stride * step.gates;
    kIsLstm ? step.StepLstm(own, cells) : step.StepGru(own);
    CopyBytes(outputs + t * layer.stride * width, own, 2 * width);
  }
  CopyBytes(hidden, own, 2 * width);
}

}  // namespace tallow_bare
