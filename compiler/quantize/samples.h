// The calibration data: examples of each method's inputs.
#pragma once

#include "compiler/formats/npy.h"

namespace tallow::compiler {

struct Sample {
  size_t method = 0;
  size_t number = 0;  // among those of its method
  size_t stream = 0;  // state carries over from one sample of a stream to the next
  std::vector<NumpyArray> inputs;
};

// In the order in which to run them. There is at least one for each method, with the inputs' types
// and ranks, and all finite. docs/quantization.md says how the arrays are named and shaped.
std::vector<Sample> ReadSamples(const Module& module, const std::string& path);

}  // namespace tallow::compiler
