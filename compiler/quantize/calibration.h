// Runs the float model on examples, to find the scales of its activations.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/passes/sensitivity.h"
#include "compiler/quantize/samples.h"

namespace tallow::compiler {

// What the samples showed of a value.
struct Activation {
  std::optional<Scale> scale;      // without one, it stays in float
  bool is_flat = false;            // all its elements were always one number
  bool has_faint_channel = false;  // some index of its last dimension kept to a few levels
  float reach = 0;                 // its largest magnitude
};

using Activations = std::unordered_map<const Value*, Activation>;

// Copies a module, and gives the activations by the values of the copy.
Activations CopyWithActivations(const Module& module, const Activations& activations, Module& copy);

// For the values that are `watched`. NaN or infinity is an error in those that are `rounded`.
Activations Calibrate(Module& module, const std::vector<Sample>& samples, const ValueSet& watched,
                      const ValueSet& rounded);

}  // namespace tallow::compiler
