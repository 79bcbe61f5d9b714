// Where XNNPACK could take a node, but Tallow's own kernels do better.
#pragma once

#include "compiler/ir/graph.h"

namespace tallow::xnnpack {

// Null unless the node is better left out.
const char* FindSlowSpot(const compiler::Node& node);

// Whether the node does more arithmetic than moving of data.
bool IsHeavy(const compiler::Node& node);

}  // namespace tallow::xnnpack
