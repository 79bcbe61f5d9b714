#include <map>

#include "delegates/vulkan/lowering/plan.h"
#include "runtime/core/memory.h"

namespace tallow::vulkan {
namespace {

// The arena is several buffers, as a device has a limit for each.
class Arena {
 public:
  Arena(const Capabilities& capabilities, std::vector<int64_t>& heights)
      : capabilities_(capabilities), heights_(heights) {}

  // Into the smallest gap that holds it, or else on top of the first buffer with room.
  void Take(Block& block) {
    const int64_t bytes = RoomOf(block);
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      if (gap->second >= bytes && (best == gaps_.end() || gap->second < best->second)) best = gap;
    }
    if (best != gaps_.end()) {
      std::tie(block.buffer, block.offset) = best->first;
      if (best->second > bytes) gaps_[{block.buffer, block.offset + bytes}] = best->second - bytes;
      gaps_.erase(best);
      return;
    }
    const auto has_room = [&](int64_t top) { return top + bytes <= capabilities_.buffer_bytes; };
    block.buffer =
        static_cast<int>(std::find_if(tops_.begin(), tops_.end(), has_room) - tops_.begin());
    tops_.resize(std::max<size_t>(tops_.size(), block.buffer + 1));
    heights_.resize(tops_.size());
    block.offset = std::exchange(tops_[block.buffer], tops_[block.buffer] + bytes);
    heights_[block.buffer] = std::max(heights_[block.buffer], tops_[block.buffer]);
  }

  void GiveBack(const Block& block) {
    int64_t begin = block.offset;
    int64_t end = begin + RoomOf(block);
    if (const auto above = gaps_.find({block.buffer, end}); above != gaps_.end()) {
      end += above->second;
      gaps_.erase(above);
    }
    if (auto below = gaps_.lower_bound({block.buffer, begin}); below != gaps_.begin()) {
      const auto [place, bytes] = *--below;
      if (place.first == block.buffer && place.second + bytes == begin) {
        begin = place.second;
        gaps_.erase(below);
      }
    }
    if (end == tops_[block.buffer]) {
      tops_[block.buffer] = begin;
    } else {
      gaps_[{block.buffer, begin}] = end - begin;
    }
  }

 private:
  int64_t RoomOf(const Block& block) const {
    return static_cast<int64_t>(RoundUp(block.bytes, capabilities_.alignment));
  }

  const Capabilities& capabilities_;
  std::vector<int64_t>& heights_;
  std::vector<int64_t> tops_;
  std::map<std::pair<int, int64_t>, int64_t> gaps_;  // by buffer and offset
};

}  // namespace

void PlaceBlocks(const Capabilities& capabilities, Plan& plan) {
  // The blocks of each step: the uploads, each dispatch, and the downloads.
  std::vector<std::vector<int>> steps(plan.dispatches.size() + 2);
  std::vector<size_t> last_steps(plan.blocks.size());
  const auto use = [&](size_t step, const Range& range) {
    if (range.bytes == 0 || plan.blocks[range.block].kind != Block::kArena) return;
    steps[step].push_back(range.block);
    last_steps[range.block] = step;
  };
  for (const Transfer& upload : plan.uploads) use(0, upload.range);
  for (size_t i = 0; i < plan.dispatches.size(); ++i) {
    for (const Range& binding : plan.dispatches[i].bindings) use(i + 1, binding);
  }
  for (const Transfer& download : plan.downloads) use(steps.size() - 1, download.range);

  Arena arena(capabilities, plan.arena_bytes);
  std::vector<bool> is_held(plan.blocks.size());
  for (size_t step = 0; step < steps.size(); ++step) {
    for (const int block : steps[step]) {
      if (!is_held[block]) arena.Take(plan.blocks[block]);
      is_held[block] = true;
    }
    for (const int block : steps[step]) {
      if (last_steps[block] != step || !is_held[block]) continue;
      arena.GiveBack(plan.blocks[block]);
      is_held[block] = false;
    }
  }
}

}  // namespace tallow::vulkan
