#pragma once

#include <cstdint>

namespace tallow::ops {

// The inputs of kLstm and kGru.
enum RecurrentOperand : uint8_t { kGates, kWeight, kBias, kHidden, kCell, kProjection };

}  // namespace tallow::ops
