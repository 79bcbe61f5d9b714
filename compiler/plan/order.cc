#include "compiler/plan/order.h"

#include <numeric>
#include <set>
#include <unordered_map>

namespace tallow::compiler {
namespace {

using Nodes = std::vector<Node*>;
using Indices = std::vector<size_t>;

// The nodes of one stage, by their positions, and which must run before which.
struct Dependencies {
  explicit Dependencies(const Nodes& stage)
      : nodes(stage), before(stage.size()), after(stage.size()) {
    std::unordered_map<const Node*, size_t> positions;
    for (size_t i = 0; i < nodes.size(); ++i) {
      positions[nodes[i]] = i;
      for (const Value* input : nodes[i]->inputs) {
        const auto found = positions.find(input->producer);
        if (found == positions.end()) continue;
        before[i].push_back(found->second);
        after[found->second].push_back(i);
      }
    }
  }

  const Nodes& nodes;
  std::vector<Indices> before;
  std::vector<Indices> after;
};

// Runs the ready node of the lowest priority, which is given its position and the steps so far.
template <typename Priority>
Indices FromInputs(const Dependencies& graph, const Priority& priority) {
  Indices order;
  Indices waiting(graph.nodes.size());
  std::set<std::pair<int64_t, size_t>> ready;
  for (size_t i = 0; i < waiting.size(); ++i) {
    waiting[i] = graph.before[i].size();
    if (waiting[i] == 0) ready.emplace(priority(i, 0), i);
  }
  while (!ready.empty()) {
    order.push_back(ready.extract(ready.begin()).value().second);
    for (const size_t next : graph.after[order.back()]) {
      if (--waiting[next] == 0)
        ready.emplace(priority(next, static_cast<int64_t>(order.size())), next);
    }
  }
  return order;
}

// Runs the roots in turn, each after what it still needs.
Indices FromRoots(const Dependencies& graph, const Indices& roots) {
  Indices order;
  std::vector<bool> seen(graph.nodes.size());
  std::vector<std::pair<size_t, size_t>> path;  // each node, and its next operand
  const auto visit = [&](size_t node) {
    if (!seen[node]) path.emplace_back(node, 0);
    seen[node] = true;
  };
  for (const size_t root : roots) {
    for (visit(root); !path.empty();) {
      auto& [node, operand] = path.back();
      if (operand < graph.before[node].size()) {
        visit(graph.before[node][operand++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

template <typename Rank>
Indices SortedBy(const Nodes& nodes, const Rank& rank) {
  Indices sorted(nodes.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [&](size_t a, size_t b) { return rank(a) < rank(b); });
  return sorted;
}

uint32_t SourcePosition(const Node& node) {
  const std::vector<uint32_t>& handles = node.blob.debug_handles;
  const uint32_t handle =
      handles.empty() ? node.debug_handle : *std::max_element(handles.begin(), handles.end());
  return handle != 0 ? handle : UINT32_MAX;
}

// What the node allocates, less its share of what it reads.
int64_t Growth(const Node& node) {
  if (ViewOffset(node)) return 0;
  const auto bytes = [](const Value* value) {
    return std::clamp<int64_t>(value->bytes().hint(), 0, kMaxTensorBytes);
  };
  int64_t growth = 0;
  for (const Value* output : node.outputs) growth += bytes(output);
  for (const Value* input : node.inputs) {
    if (input->producer != nullptr) growth -= bytes(input) / std::max(input->uses, 1);
  }
  return growth;
}

Indices OrderOfStage(const Nodes& nodes, Order order) {
  const Dependencies graph(nodes);
  switch (order) {
    case Order::kDepthFirst:
      return FromInputs(graph, [](size_t, int64_t step) { return -step; });
    case Order::kBreadthFirst:
      return FromInputs(graph, [](size_t, int64_t step) { return step; });
    case Order::kLeastGrowth:
      return FromInputs(graph, [&](size_t node, int64_t) { return Growth(*nodes[node]); });
    case Order::kFromOutputs:
      // Checks come first, as they may stop the run before it changes state.
      return FromRoots(graph, SortedBy(nodes, [&](size_t node) {
                         return std::pair(!graph.after[node].empty(),
                                          !nodes[node]->outputs.empty());
                       }));
    default:
      return FromRoots(graph,
                       SortedBy(nodes, [&](size_t node) { return SourcePosition(*nodes[node]); }));
  }
}

}  // namespace

void Reorder(Graph& graph, Order order) {
  ForEachGraph(graph, [&](Graph& part) {
    const auto is_bind = [](const Node* node) { return node->kind == NodeKind::kBind; };
    for (auto at = part.nodes.begin(); at != part.nodes.end();) {
      const Nodes stage(at, std::find_if(at, part.nodes.end(), is_bind));
      for (const size_t position : OrderOfStage(stage, order)) *at++ = stage[position];
      if (at != part.nodes.end()) ++at;
    }
  });
}

}  // namespace tallow::compiler
