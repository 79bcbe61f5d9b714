#include <map>
#include <numeric>

#include "compiler/plan/memory_plan.h"
#include "runtime/core/memory.h"
#include "schema/header.h"

namespace tallow::compiler {
namespace {

// Ranges of offsets, in which neighbours have become one.
class Ranges {
 public:
  void Add(uint64_t begin, uint64_t end) {
    auto at = begins_.lower_bound(begin);
    for (; at != begins_.end() && at->second <= end; at = begins_.erase(at)) {
      begin = std::min(begin, at->second);
      end = std::max(end, at->first);
    }
    begins_.emplace_hint(at, end, begin);
  }

  // The lowest offset from this one on at which so many bytes are free.
  uint64_t FirstGap(uint64_t offset, uint64_t bytes) const {
    for (auto at = begins_.upper_bound(offset); at != begins_.end() && at->second < offset + bytes;
         ++at) {
      offset = at->first;
    }
    return offset;
  }

 private:
  std::map<uint64_t, uint64_t> begins_;  // by their ends
};

// What is taken of the arena at which steps, as a segment tree over the steps. So a buffer meets a
// few merged ranges, and not each of the thousands that may live beside it.
class Occupancy {
 public:
  explicit Occupancy(size_t steps) : steps_(steps), nodes_(2 * steps) {}

  // Takes the lowest gap that is free throughout the buffer's life.
  uint64_t Place(const Buffer& buffer, uint64_t bytes) {
    std::vector<std::pair<Node*, bool>> met;
    Find(buffer, 0, 0, steps_, met);
    uint64_t offset = 0;
    for (size_t i = 0, agreeing = 0; agreeing < met.size(); i = (i + 1) % met.size()) {
      const auto [node, is_covered] = met[i];
      const uint64_t gap = (is_covered ? node->ever : node->always).FirstGap(offset, bytes);
      agreeing = gap == offset ? agreeing + 1 : 1;
      offset = gap;
    }
    for (const auto& [node, is_covered] : met) {
      node->ever.Add(offset, offset + bytes);
      if (is_covered) node->always.Add(offset, offset + bytes);
    }
    return offset;
  }

 private:
  // `always` has the buffers that cover this node but not its parent. `ever` has those below it
  // too.
  struct Node {
    Ranges always;
    Ranges ever;
  };

  // Lists the nodes that the buffer's life meets, and whether it covers each.
  void Find(const Buffer& buffer, size_t node, size_t first, size_t end,
            std::vector<std::pair<Node*, bool>>& met) {
    if (buffer.first_use >= end || buffer.last_use < first) return;
    const bool is_covered = buffer.first_use <= first && end - 1 <= buffer.last_use;
    met.emplace_back(&nodes_[node], is_covered);
    if (is_covered) return;
    const size_t middle = (first + end) / 2;
    Find(buffer, node + 1, first, middle, met);
    Find(buffer, node + 2 * (middle - first), middle, end, met);
  }

  size_t steps_;
  std::vector<Node> nodes_;
};

// Places the largest buffers first, each in the lowest gap among those that live at the same time.
std::vector<uint64_t> Pack(const MemoryPlan& plan, const std::vector<uint64_t>& sizes) {
  std::vector<size_t> order;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 0) order.push_back(i);
  }
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(sizes[b], plan.buffers[a].first_use) <
           std::pair(sizes[a], plan.buffers[b].first_use);
  });

  std::vector<uint64_t> offsets(sizes.size());
  Occupancy occupancy(plan.schedule.end() + 1);
  for (const size_t index : order)
    offsets[index] = occupancy.Place(plan.buffers[index], sizes[index]);
  return offsets;
}

bool IsBounded(const MemoryPlan& plan) {
  return std::all_of(plan.buffers.begin(), plan.buffers.end(), [](const Buffer& buffer) {
    return !buffer.in_arena() || buffer.bytes.bounds().max <= kMaxTensorBytes;
  });
}

// For the largest inputs, or else for the examples. What is outside the arena takes none of it.
std::vector<uint64_t> SizesOf(const MemoryPlan& plan, bool largest) {
  std::vector<uint64_t> sizes;
  sizes.reserve(plan.buffers.size());
  for (const Buffer& buffer : plan.buffers) {
    const int64_t bytes = largest ? buffer.bytes.bounds().max : buffer.bytes.hint();
    sizes.push_back(RoundUp(std::clamp<int64_t>(bytes, 0, buffer.in_arena() ? kMaxTensorBytes : 0),
                            schema::kAlignment));
  }
  return sizes;
}

}  // namespace

int64_t PeakLiveBytes(const MemoryPlan& plan) {
  const std::vector<uint64_t> sizes = SizesOf(plan, IsBounded(plan));
  std::vector<uint64_t> changes(plan.schedule.end() + 2);
  for (size_t i = 0; i < sizes.size(); ++i) {
    changes[plan.buffers[i].first_use] += sizes[i];
    changes[plan.buffers[i].last_use + 1] -= sizes[i];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return static_cast<int64_t>(*std::max_element(changes.begin(), changes.end()));
}

void PackArena(MemoryPlan& plan) {
  const bool bounded = IsBounded(plan);
  const std::vector<uint64_t> typical = SizesOf(plan, false);
  const std::vector<uint64_t> sizes = SizesOf(plan, bounded);
  const std::vector<uint64_t> typical_offsets = Pack(plan, typical);
  const std::vector<uint64_t> offsets = sizes == typical ? typical_offsets : Pack(plan, sizes);
  for (size_t i = 0; i < sizes.size(); ++i) {
    plan.buffers[i].stacking_order = typical_offsets[i];
    if (bounded && plan.buffers[i].in_arena()) plan.buffers[i].location = offsets[i];
    plan.arena_bytes = std::max(plan.arena_bytes, static_cast<int64_t>(offsets[i] + sizes[i]));
  }
  if (bounded) plan.fixed_arena_bytes = plan.arena_bytes;
}

}  // namespace tallow::compiler
