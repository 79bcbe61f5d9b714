// Runs the float model on examples, to find the scales of its activations.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

using Scales = std::unordered_map<const Value*, std::optional<Scale>>;

// Fills in the scale of each value in the map that the runs reach.
void Calibrate(Module& module, const std::string& path, Scales& scales);

}  // namespace tallow::compiler
