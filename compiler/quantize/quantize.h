// Lower precision, when it is asked for, and graphs that came quantized.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

enum class Precision : uint8_t { kFull, kInt8Dynamic, kInt8, kInt4, kFloat16, kBFloat16 };

inline constexpr std::array<std::pair<const char*, Precision>, 6> kPrecisionNames = {
    {{"none", Precision::kFull},
     {"int8-dynamic", Precision::kInt8Dynamic},
     {"int8", Precision::kInt8},
     {"int4", Precision::kInt4},
     {"fp16", Precision::kFloat16},
     {"bf16", Precision::kBFloat16}}};

struct Quantization {
  Precision precision = Precision::kFull;
  std::vector<std::string> skipped;  // modules, by name or wildcard pattern
  std::string calibration;           // the path of an .npz or .npy file
  bool int8_io = false;
  // XNNPACK has no residual in a layer, and no negative scale for 4-bit weights.
  bool suits_xnnpack = false;
  // Static int8 is refused if its results are less like the float ones.
  double min_cosine = 0.9;
};

// Checks the options, and marks the origins of the modules that are skipped.
void PrepareQuantization(Module& module, const Quantization& quantization);

// After Optimize: finds what must stay in float, calibrates for static int8, and turns the pairs of
// quantize and dequantize, its own or the model's, into integer operators.
void QuantizeActivations(Module& module, const Quantization& quantization);

// After the fusions of float layers, for the modes that change only weights.
void QuantizeWeights(Module& module, const Quantization& quantization);

}  // namespace tallow::compiler
