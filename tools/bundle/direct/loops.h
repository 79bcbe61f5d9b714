// Layers that are loops over strided operands. With all sizes known, the loops are written out.
#pragma once

#include <functional>

#include "tools/bundle/direct/lowering.h"

namespace tallow::bundle {

// How loops go through an operand, in bytes.
struct Walk {
  // Through a contiguous operand that broadcasts to the shape.
  static Walk Over(const Operand& operand, const Shape& shape);

  Operand operand;
  std::vector<int64_t> strides;
  int64_t offset = 0;
  int64_t reach = 1;  // how many elements the body may use from each position
};

// The innermost loop, which is left to the body. It sees a pointer to each walk: p0, p1 and so on.
struct Run {
  // The element of a walk, in the loop that Each writes.
  std::string At(size_t walk) const;
  std::string Each(const std::string& statements) const;
  bool IsContiguous() const;

  int64_t count;
  std::vector<int64_t> steps;  // in elements
};

struct Nest {
  std::vector<int64_t> sizes;
  std::vector<Walk> walks;  // the first is written
  std::function<std::string(const Run& run)> body;
};

// Adds a layer that runs the nests in turn, row by row if all allow that.
Layer& AddLoops(Lowering& lowering, const Call& call, std::vector<Nest> nests);

}  // namespace tallow::bundle
