// Lower precision, when it is asked for, and graphs that came quantized.
#pragma once

#include <array>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/quantize/calibration.h"
#include "compiler/quantize/rounding.h"

namespace tallow::compiler {

enum class Precision : uint8_t { kFull, kInt8Dynamic, kInt8, kInt4, kFloat16, kBFloat16 };

inline constexpr std::array<std::pair<const char*, Precision>, 7> kPrecisionNames = {
    {{"none", Precision::kFull},
     {"int8-dynamic", Precision::kInt8Dynamic},
     {"int8", Precision::kInt8},
     {"int16", Precision::kInt8},  // with Quantization::is_wide
     {"int4", Precision::kInt4},
     {"fp16", Precision::kFloat16},
     {"bf16", Precision::kBFloat16}}};

struct Quantization {
  Precision precision = Precision::kFull;
  std::vector<std::string> skipped;  // modules, by name or wildcard pattern
  std::string calibration;           // the path of an .npz or .npy file
  bool int8_io = false;

  // Static int8 is refused if its results are less like the float ones.
  double min_cosine = 0.9;

  bool is_wide = false;  // all layers have activations of 16 bits
  // Floats may be slow there, so recurrent layers, fragile layers and state get integers too.
  bool is_for_firmware = false;
};

// Checks the options, and marks the origins of the modules that are skipped.
void PrepareQuantization(Module& module, const Quantization& quantization);

// After SpareFragileLayers, for all bodies: calibrates for static int8.
// With `has_plain_sums`, some body will not fuse residuals, and so rounds more often.
Activations ChooseScales(Module& module, const Quantization& quantization, bool has_plain_sums);

// Turns the pairs of quantize and dequantize, its own or the model's, into integer operators.
void QuantizeActivations(Module& module, const Quantization& quantization,
                         const Activations& activations, bool fuses_residuals);

// What has been rounded for one body, and serves the next. Each method has its own copy of a
// weight, so weights are known by their contents.
struct RoundedWeights {
  using Identity = std::pair<uint64_t, std::string>;

  std::map<Identity, ByteWeights> bytes;
  std::map<Identity, NibbleWeights> nibbles;
};

// Whether the model came with convolutions that round their inputs as they run.
bool RoundsAnyInput(const Module& module);

// After the fusions of float layers, for the modes that change only weights.
void QuantizeWeights(Module& module, const Quantization& quantization, RoundedWeights& rounded);

// How a CPU's products in 16 bits compare with those in float32.
enum class HalfProducts : uint8_t { kNone, kBehindWinograd, kAheadOfWinograd };

// After QuantizeWeights: keeps tensors in 16 bits from layer to layer.
void HalveActivations(Module& module, HalfProducts products);

}  // namespace tallow::compiler
