#include <map>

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

}  // namespace

void PackArena(MemoryPlan& plan) {
  std::vector<uint64_t> typical;
  std::vector<uint64_t> largest;
  bool bounded = true;
  const auto rounded = [](int64_t bytes) {
    return RoundUp(std::clamp<int64_t>(bytes, 0, kMaxTensorBytes), schema::kAlignment);
  };
  for (const Buffer& buffer : plan.buffers) {
    const int64_t most = buffer.bytes.bounds().max;
    bounded &= !buffer.in_arena() || most <= kMaxTensorBytes;
    typical.push_back(rounded(buffer.bytes.hint()));
    largest.push_back(rounded(most));
  }
  const std::vector<uint64_t> typical_offsets = Pack(plan, typical);
  for (size_t i = 0; i < typical.size(); ++i) plan.buffers[i].stacking_order = typical_offsets[i];
  if (!bounded) return;

  const std::vector<uint64_t> offsets = largest == typical ? typical_offsets : Pack(plan, largest);
  plan.fixed_arena_bytes = 0;
  for (size_t i = 0; i < largest.size(); ++i) {
    if (!plan.buffers[i].in_arena()) continue;
    plan.buffers[i].location = offsets[i];
    plan.fixed_arena_bytes =
        std::max(plan.fixed_arena_bytes, static_cast<int64_t>(offsets[i] + largest[i]));
  }
}

}  // namespace tallow::compiler
