// What the kernels for quantized layers share. Each packs its weights in panels of filters, and
// pads its input with the zero point.
#pragma once

#include "kernels/cpu/qgemm.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/portable/layers.h"
#include "kernels/portable/quantization.h"
#include "runtime/executor/fast_kernel.h"

namespace tallow::simd {

inline constexpr TypeSet kInt8LayerResults = SetOf(DType::kInt8) | SetOf(DType::kFloat32);

// Writes a panel's Requantization. The biases take in the input's zero point, so the kernels
// multiply the input as it is.
void PackHeader(const KernelContext& call, const ops::QuantizedLayer& layer, int64_t first_filter,
                int64_t filters, int64_t columns, uint8_t* header);

// Of packed weights that depend on the inputs 1 and 2, and on the input's zero point.
inline PackedLayout Int8Layout(const ops::QuantizedLayer& layer, int64_t bytes, int64_t variant) {
  return {static_cast<uint64_t>(bytes), variant * 256 + layer.attrs.input_zero_point, 2};
}

}  // namespace tallow::simd
