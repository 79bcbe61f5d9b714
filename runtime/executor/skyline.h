// How high the arena is filled at each instruction, as buffers are stacked in it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/core/memory.h"

namespace tallow {

// A segment tree, so that a buffer's cost does not grow with the length of its life.
class Skyline {
 public:
  Status Reset(Allocator& allocator, size_t steps, Diagnostic& diagnostic) {
    for (leaves_ = 1; leaves_ < steps;) leaves_ *= 2;
    return nodes_.Reset(allocator, 2 * leaves_, diagnostic);
  }

  void Clear() { std::fill(nodes_.begin(), nodes_.end(), Node()); }

  // The greatest height from the first instruction to the last.
  uint64_t Height(size_t first, size_t last) {
    uint64_t height = 0;
    Visit(first, last, [&](const Node& node, bool is_covered) {
      height = std::max(height, is_covered ? node.highest : node.floor);
    });
    return height;
  }

  void Raise(size_t first, size_t last, uint64_t height) {
    Visit(first, last, [&](Node& node, bool is_covered) {
      node.highest = std::max(node.highest, height);
      if (is_covered) node.floor = std::max(node.floor, height);
    });
  }

 private:
  struct Node {
    uint64_t floor = 0;    // all its instructions are at least this high
    uint64_t highest = 0;  // of what it and the nodes below it hold
  };

  // Visits the nodes that make up the range, and all above them.
  template <typename Function>
  void Visit(size_t first, size_t last, const Function& visit) {
    for (size_t low = leaves_ + first, high = leaves_ + last + 1; low < high; low /= 2, high /= 2) {
      if (low % 2 == 1) visit(nodes_[low++], true);
      if (high % 2 == 1) visit(nodes_[--high], true);
    }
    for (const size_t end : {first, last}) {
      for (size_t node = (leaves_ + end) / 2; node > 0; node /= 2) visit(nodes_[node], false);
    }
  }

  size_t leaves_ = 1;
  Array<Node> nodes_;
};

}  // namespace tallow
