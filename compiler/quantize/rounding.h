// Float weights as integers and scales.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/builder.h"
#include "compiler/ir/elements.h"

namespace tallow::compiler {

// Int8 weights, with a scale for each index of the first dimension.
struct ByteWeights {
  // No scale is below its entry in `least_scales`, if that is given.
  static ByteWeights Rounded(const Value& weight, const std::vector<float>& least_scales = {});
  // Only if they were such weights before they became floats. A row of zeros gets its least scale.
  static std::optional<ByteWeights> Recovered(const Value& weight,
                                              const std::vector<float>& least_scales = {});

  Data weights;
  std::vector<float> scales;
};

// A matrix in the 4-bit form of ops::DynamicLinear.
struct NibbleWeights {
  explicit NibbleWeights(const Value& weight);

  int64_t groups;
  Data weights;
  Data scales;
};

// Nothing if a weight is too large for the type.
std::optional<Data> AsHalves(const Value& weight, DType type);

// Weights that came as levels with a zero point: each is (level + its row's offset) * its scale.
struct OffsetWeights {
  // Nothing unless each row lies on 256 even levels, of which 0 is one.
  static std::optional<OffsetWeights> Recovered(const Value& weight);

  std::vector<float> centred;  // level * scale
  std::vector<float> shifts;   // offset * scale
};

}  // namespace tallow::compiler
