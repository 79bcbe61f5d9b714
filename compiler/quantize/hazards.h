// Finds what lower precision would ruin, and keeps that in float.
#pragma once

#include "compiler/quantize/calibration.h"
#include "compiler/quantize/quantize.h"

namespace tallow::compiler {

// The reason goes on from "it stays in float, as".
void KeepInFloat(Module& module, uint32_t debug_handle, std::string reason);

// For the modes without calibration, by the weights and the graph.
void SpareFragileLayers(Module& module, Precision precision);

// For static int8, by what calibration showed. It takes away the scales that would do harm.
void SpareFragileActivations(Module& module, const Quantization& quantization,
                             Activations& activations);

}  // namespace tallow::compiler
