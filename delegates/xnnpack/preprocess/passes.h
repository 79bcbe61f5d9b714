#pragma once

#include "compiler/passes/rewriter.h"

namespace tallow::xnnpack {

// Rules that rewrite what XNNPACK lacks into what it has. Compile specs select them by name.
compiler::Rules Passes();

}  // namespace tallow::xnnpack
