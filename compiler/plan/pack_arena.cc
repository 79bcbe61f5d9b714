#include <map>
#include <numeric>

#include "compiler/plan/memory_plan.h"
#include "runtime/core/memory.h"
#include "schema/header.h"

namespace tallow::compiler {
namespace {

// Places the largest buffers first, each in the lowest gap among those that live at the same time.
std::vector<uint64_t> Pack(const MemoryPlan& plan, const std::vector<uint64_t>& sizes) {
  std::vector<size_t> order;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (plan.buffers[i].in_arena()) order.push_back(i);
  }
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(sizes[b], plan.buffers[a].first_use) <
           std::pair(sizes[a], plan.buffers[b].first_use);
  });

  std::vector<uint64_t> offsets(sizes.size());
  std::vector<std::vector<size_t>> live_at(plan.schedule.end() + 1);
  for (const size_t index : order) {
    const Buffer& buffer = plan.buffers[index];
    std::multimap<uint64_t, uint64_t> taken;
    for (uint32_t at = buffer.first_use; at <= buffer.last_use; ++at) {
      for (const size_t other : live_at[at]) {
        const bool met_before = at > buffer.first_use && plan.buffers[other].first_use < at;
        if (!met_before) taken.emplace(offsets[other], offsets[other] + sizes[other]);
      }
      live_at[at].push_back(index);
    }
    for (const auto& [begin, end] : taken) {
      if (offsets[index] + sizes[index] <= begin) break;
      offsets[index] = std::max(offsets[index], end);
    }
  }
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
