#pragma once

#include "compiler/compile.h"
#include "compiler/emit/emit.h"

namespace tallow::compiler {

// Quantizes, fuses and partitions an optimized module for each target. The module becomes the base
// body, and the others are given. The base body's weights come first in the pool, so that a bundle
// can cut off the rest.
Bodies MakeBodies(Module& module, const Options& options, ConstantPool& weights);

}  // namespace tallow::compiler
