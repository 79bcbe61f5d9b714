// The order in which a graph's nodes run. It decides how long values live, and nothing else.
#pragma once

#include <array>
#include <utility>

#include "compiler/ir/graph.h"

namespace tallow::compiler {

enum class Order : uint8_t {
  kDepthFirst,     // from the inputs: a result's readers run as soon as they can
  kBreadthFirst,   // from the inputs
  kFromOutputs,    // depth first: a node runs when its result is needed
  kSourceOrder,    // the model's own, with what the compiler has added placed as in kFromOutputs
  kLeastGrowth,    // next comes the node that adds the fewest live bytes
  kSmallestArena,  // the best of all the above, which only the memory planner can tell
};

inline constexpr std::array<std::pair<const char*, Order>, 5> kOrderNames = {
    {{"memory", Order::kSmallestArena},
     {"dfs", Order::kDepthFirst},
     {"bfs", Order::kBreadthFirst},
     {"rdfs", Order::kFromOutputs},
     {"stable-rdfs", Order::kSourceOrder}}};

// Covers nested graphs too. No node leaves its stage.
void Reorder(Graph& graph, Order order);

}  // namespace tallow::compiler
