// The weights and parameters of an integer layer, as the bundler reasons about them.
#pragma once

#include <optional>
#include <vector>

#include "tools/bundle/direct/calls.h"

namespace tallow::bundle {

struct Interval {
  int64_t low;
  int64_t high;
};

struct Filter {
  std::vector<int8_t> weights;  // by tap, and then by channel
  int32_t bias;
  int32_t multiplier;
  int shift;
};

struct Filters {
  // Nothing unless it is an integer layer, with constant weights and something to sum.
  static std::optional<Filters> Of(const Call& call);

  // Of the sum with its bias, given those of the input's channels that the filter reads. Nothing if
  // it may overflow.
  std::optional<Interval> SumRange(const Filter& filter, const Interval* inputs) const;
  // The integer result for such a sum, without a residual.
  int Level(const Filter& filter, int64_t sum) const;
  void WriteTo(Call& call) const;

  bool IsDepthwise() const {
    return attrs.groups > 1 && channels == 1 && static_cast<int64_t>(all.size()) == attrs.groups;
  }

  ops::QuantizedLayerAttrs<> attrs;
  int64_t channels;  // that a filter reads
  std::vector<Filter> all;
};

// Finds the channels that no input can change, moves what they add into the biases of the layers
// that read them, and drops all channels that nothing needs any more. No result changes.
void FoldConstantChannels(CallList& list);

}  // namespace tallow::bundle
