// A front end may hand over a constant as its file stores it, such as a channels-last weight.
#pragma once

#include "compiler/ir/graph.h"

namespace tallow::compiler {

// The dim order in which these strides leave no gaps and repeat nothing, or an empty one for the
// default.
std::optional<List<int>> DenseDimOrder(const Dims& shape, const Dims& strides);

// Rearranges a constant's data. All passes and delegates rely on the default order.
void UseDefaultDimOrder(Value& constant);
void UseDefaultDimOrder(Module& module);

}  // namespace tallow::compiler
