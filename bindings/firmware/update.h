// Replaces the model of a bundle that takes updates.
#pragma once

#include "bindings/firmware/instance.h"

namespace tallow::firmware {

// Tries the file in the arena first, so that a failure leaves the running model and its state. The
// instance lies at the start of `memory`. `inputs` has room for those of any method.
Status Update(Instance& instance, Span<uint8_t> memory, Bytes file, Span<Tensor> inputs);

// Of an int8 input or output. They are 0 unless a model has started.
struct Levels {
  float scale;
  int zero_point;
};
Levels LevelsOf(const Instance* instance, uint32_t method, bool is_output, uint32_t index);

}  // namespace tallow::firmware
