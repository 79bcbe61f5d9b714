// The calibration data: examples of each method's inputs.
#pragma once

#include "compiler/import/npy.h"

namespace tallow::compiler {

using Sample = std::vector<NumpyArray>;  // one for each input

// At least one for each method, with the inputs' types and ranks, and all finite.
// docs/quantization.md says how the arrays are named and shaped.
std::vector<std::vector<Sample>> ReadSamples(const Module& module, const std::string& path);

}  // namespace tallow::compiler
