#pragma once

#include "compiler/quantize/calibration.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {

// Compares static int8 with the float module on the samples. It keeps in float each operator that
// alone does much harm, and throws if the results are still too far off.
void CheckAccuracy(Module& module, const Quantization& quantization,
                   const std::vector<Sample>& samples, const Activations& activations,
                   bool fuses_residuals);

}  // namespace tallow::compiler
