#pragma once

#include <cstdint>

namespace tallow::ops {

// The inputs of the recurrent layers. If the weight is int8, the scales of its rows follow the
// biases.
enum RecurrentOperand : uint8_t { kGates, kWeight, kBias, kHidden, kCell, kProjection };

}  // namespace tallow::ops
