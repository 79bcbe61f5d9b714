#pragma once

#include <vector>

#include "delegates/vulkan/lowering/plan.h"

namespace tallow::vulkan {

// Nodes that have passed their shape functions and WhyNot, in an order in which they can run.
struct Partition {
  // Where an operand lies in a state that the device keeps.
  struct StatePlace {
    int state = -1;
    int64_t state_bytes = 0;
    int64_t offset = 0;
  };

  bool IsInput(uint32_t id) const { return id < input_count; }
  bool IsOutput(uint32_t id) const { return id >= input_count && id < places.size(); }

  // The call's inputs, its outputs, and the rest. Only constants have data.
  Span<const Tensor> values;
  Span<const KernelContext> nodes;
  uint32_t input_count = 0;
  std::vector<StatePlace> places;  // for each input and output
  std::vector<bool> may_round;     // for each node: whether its products may be in float16
};

// For each node, whether it works within the state that its result ends in.
std::vector<bool> FindUpdatesInPlace(const Partition& partition);
// For each value, whether only layers that may round make it and read it.
std::vector<bool> FindNarrowValues(const Partition& partition);

// With `narrows`, tensors between layers may be float16, and a run may then report an overflow.
// With a trial, its choices are made again.
Plan Lower(const Partition& partition, const Capabilities& capabilities, bool narrows,
           const Trial* replayed = nullptr);

}  // namespace tallow::vulkan
