// Float weights as integers and scales.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/builder.h"

namespace tallow::compiler {

// The elements of a constant.
template <typename T>
Span<const T> ElementsOf(const Value& value) {
  const Bytes bytes = value.constant ? value.constant->bytes : Bytes();
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <typename T>
Data DataOf(const std::vector<T>& elements) {
  uint8_t* contents = nullptr;
  const Data data = Data::Allocate(elements.size() * sizeof(T), &contents);
  std::copy(elements.begin(), elements.end(), reinterpret_cast<T*>(contents));
  return data;
}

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
  NibbleWeights(const Value& weight, bool may_negate_scales);

  int64_t groups;
  Data weights;
  Data scales;
};

// Nothing if a weight is too large for the type.
std::optional<Data> AsHalves(const Value& weight, DType type);

}  // namespace tallow::compiler
