// Finds the results whose small errors a model would turn into large ones.
#pragma once

#include <unordered_set>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

using ValueSet = std::unordered_set<const Value*>;

// Whether a layer's weights are so few numbers that they were set by hand. Such a filter gives
// exact results, as a count of neighbours or a difference on flat ground, and models rely on that.
bool HasHandMadeWeights(const Node& layer);

// Adds the values that reach a comparison, a root, a divisor or the like before a trained layer
// mixes them. The graph's outputs from `first_read_again` on count as such.
void FindSensitiveValues(const Graph& graph, size_t first_read_again, ValueSet& sensitive);

// Adds the values whose logarithm or reciprocal is taken, element by element. Their smallest
// elements matter as much as their largest.
void FindWideRanges(const Graph& graph, ValueSet& wide);

}  // namespace tallow::compiler
