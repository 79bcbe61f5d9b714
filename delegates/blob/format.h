#pragma once

#include "schema/xnnpack_graph_generated.h"

namespace tallow::blob {

// Both built-in delegates store a partition in these tables. Each has its own identifier, and its
// own numbers for operators.
namespace format = schema::xnnpack;

}  // namespace tallow::blob
