#pragma once

#include "runtime/executor/registry.h"

namespace tallow {

// Tallow's own operators, kernels and delegates: all, or those that `tallow select` has listed.
Registry BuiltIn();

}  // namespace tallow
