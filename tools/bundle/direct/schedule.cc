#include "tools/bundle/direct/schedule.h"

#include <utility>

namespace tallow::bundle {
namespace {

constexpr int kLongestStack = 12;
// These keep the tables in flash, and the time to plan, small.
constexpr int64_t kFewestBytesToCut = 512;
constexpr int64_t kMostPieces = 8192;

class Scheduler {
 public:
  Scheduler(CallList& list, std::vector<Layer>& layers)
      : list_(list), layers_(layers), count_(static_cast<int>(layers.size())) {
    FindUses();
    CutIntoRows();
    ShareMemory();
  }

  Schedule Run() {
    Schedule schedule = {ChooseStacks(), {}, {}};
    int64_t tick = 0;
    for (const Stack& stack : schedule.stacks) {
      const int64_t first = tick;
      Trace(stack, tick, schedule.lifetimes);
      schedule.stack_lifetimes.push_back({first, tick - 1});
    }
    for (const Operand& result : list_.results) {
      std::vector<Lifetime>& whole = schedule.lifetimes[result.storage];
      whole = {{whole.empty() ? tick : whole[0].first, tick}};
    }
    return schedule;
  }

 private:
  struct Use {
    int first_layer = -1;
    int last_layer = -1;
    int pieces = 0;
  };

  bool IsInArena(int storage) const { return list_.storages[storage].home == Home::kArena; }

  void FindUses() {
    uses_.assign(list_.storages.size(), {});
    for (int i = 0; i < count_; ++i) {
      for (const Access& access : layers_[i].accesses) {
        Use& use = uses_[access.storage];
        if (use.first_layer < 0) use = {i, i, access.rows};
        use.last_layer = i;
        if (use.pieces != access.rows) use.pieces = 1;
      }
    }
    for (const Operand& result : list_.results) {
      uses_[result.storage].last_layer = count_;
      uses_[result.storage].pieces = 1;
    }
  }

  // A tensor may be cut if all layers see the same rows in it. Only the large ones are.
  void CutIntoRows() {
    std::multimap<int64_t, int, std::greater<>> by_size;
    for (int i = 0; i < static_cast<int>(uses_.size()); ++i) {
      if (IsInArena(i) && uses_[i].first_layer >= 0) by_size.emplace(list_.storages[i].bytes, i);
    }
    int64_t pieces = 0;
    for (const auto& [bytes, storage] : by_size) {
      pieces += uses_[storage].pieces;
      if (bytes < std::max(kFewestBytesToCut, by_size.begin()->first / 64) || pieces > kMostPieces)
        uses_[storage].pieces = 1;
    }
  }

  // An output in one piece takes the place of an input that it may overwrite.
  void ShareMemory() {
    std::map<int, int> taken;
    const auto rename = [&](int& storage) {
      if (const auto found = taken.find(storage); found != taken.end()) storage = found->second;
    };
    for (int i = 0; i < count_; ++i) {
      Layer& layer = layers_[i];
      rename(layer.overwritten);
      const int from = std::exchange(layer.overwritten, -1);
      const int to = layer.output;
      if (from >= 0 && IsInArena(from) && IsInArena(to) && uses_[from].last_layer == i &&
          uses_[from].pieces == 1 && uses_[to].pieces == 1 &&
          list_.storages[from].bytes == list_.storages[to].bytes) {
        layer.overwritten = taken[to] = from;
        uses_[from].last_layer = std::exchange(uses_[to], {}).last_layer;
      }
      for (Access& access : layer.accesses) rename(access.storage);
    }
    for (Operand& result : list_.results) rename(result.storage);
  }

  // It must write only memory that no other layer reads before it.
  bool CanTakeTurns(const Layer& layer) const {
    return layer.rows > 1 && layer.overwritten < 0 &&
           std::all_of(
               layer.accesses.begin(), layer.accesses.end(),
               [&](const Access& access) {
                 return !access.is_written || IsInArena(access.storage);
               });
  }

  // The pieces that a row of the layer uses.
  std::pair<int, int> PiecesOf(const Access& access, int row) const {
    const int pieces = uses_[access.storage].pieces;
    if (pieces == 1) return {0, 1};
    const int first = row * access.stride - access.before;
    return {std::clamp(first, 0, pieces), std::clamp(first + access.extent, 0, pieces)};
  }

  // Each turn goes to the last layer that has what it needs.
  Stack StackOf(int first, int end) const {
    Stack stack = {first, end, {}, 0};
    std::vector<int> done(end - first);
    const auto is_ready = [&](int i, int end_row) {
      const std::vector<Access>& accesses = layers_[i].accesses;
      return std::all_of(accesses.begin(), accesses.end(), [&](const Access& access) {
        const int writer = uses_[access.storage].first_layer;
        if (!IsInArena(access.storage) || writer < first || writer == i) return true;
        return done[writer - first] >= (uses_[access.storage].pieces == 1
                                            ? layers_[writer].rows
                                            : PiecesOf(access, end_row - 1).second);
      });
    };
    for (int i = end - 1; i >= first;) {
      int& row = done[i - first];
      const int end_row = std::min(row + layers_[i].band, layers_[i].rows);
      if (end_row == row || !is_ready(i, end_row)) {
        --i;
        continue;
      }
      if (stack.turns.empty() || stack.turns.back().layer != i)
        stack.turns.push_back({i, row, row});
      stack.turns.back().end_row = row = end_row;
      stack.scratch_bytes = std::max(stack.scratch_bytes, layers_[i].scratch_bytes);
      i = end - 1;
    }
    return stack;
  }

  void Trace(const Stack& stack, int64_t& tick,
             std::map<int, std::vector<Lifetime>>& lifetimes) const {
    for (const auto& [index, first_row, end_row] : stack.turns) {
      const Layer& layer = layers_[index];
      for (const Access& access : layer.accesses) {
        if (list_.storages[access.storage].home > Home::kInput) continue;
        std::vector<Lifetime>& pieces = lifetimes[access.storage];
        pieces.resize(uses_[access.storage].pieces);
        for (int row = first_row; row < end_row; ++row) {
          // A tile that spans rows writes a later row early, and reads an earlier one late.
          const int64_t last = tick - first_row + std::min(row + layer.linger, end_row - 1);
          for (auto [piece, end] = PiecesOf(access, row); piece < end; ++piece) {
            pieces[piece] = {std::min(pieces[piece].first, tick + row - first_row),
                             std::max(pieces[piece].last, last)};
          }
        }
      }
      tick += end_row - first_row;
    }
  }

  // `alive` has the bytes of the tensors that exist when it begins.
  int64_t PeakOf(const Stack& stack, int64_t alive) const {
    int64_t ticks = 0;
    std::map<int, std::vector<Lifetime>> lifetimes;
    Trace(stack, ticks, lifetimes);
    std::vector<int64_t> changes(ticks + 1);
    for (const auto& [storage, pieces] : lifetimes) {
      const int64_t bytes = list_.storages[storage].bytes / static_cast<int64_t>(pieces.size());
      for (const Lifetime& piece : pieces) {
        if (!IsInArena(storage)) break;
        if (uses_[storage].first_layer >= stack.first_layer) changes[piece.first] += bytes;
        if (uses_[storage].last_layer < stack.end_layer) changes[piece.last + 1] -= bytes;
      }
    }
    int64_t peak = 0;
    for (const int64_t change : changes) peak = std::max(peak, alive += change);
    return peak + stack.scratch_bytes;
  }

  // First the least peak, and then the fewest turns that come near it.
  std::vector<Stack> ChooseStacks() const {
    struct Option {
      int end;
      int64_t peak;
      size_t turns;
    };
    std::vector<int64_t> changes(count_ + 2);
    for (int i = 0; i < static_cast<int>(uses_.size()); ++i) {
      if (!IsInArena(i) || uses_[i].first_layer < 0) continue;
      changes[uses_[i].first_layer + 1] += list_.storages[i].bytes;
      changes[uses_[i].last_layer + 1] -= list_.storages[i].bytes;
    }
    std::vector<std::vector<Option>> options(count_);
    int64_t alive = 0;
    for (int first = 0; first < count_; ++first) {
      alive += changes[first];
      for (int end = first + 1; end <= std::min(first + kLongestStack, count_); ++end) {
        if (end > first + 1 && !(CanTakeTurns(layers_[first]) && CanTakeTurns(layers_[end - 1])))
          break;
        const Stack stack = StackOf(first, end);
        options[first].push_back({end, PeakOf(stack, alive), stack.turns.size()});
      }
    }
    std::vector<int64_t> peaks(count_ + 1);
    for (int first = count_ - 1; first >= 0; --first) {
      peaks[first] = INT64_MAX;
      for (const Option& option : options[first])
        peaks[first] = std::min(peaks[first], std::max(option.peak, peaks[option.end]));
    }
    const int64_t limit = peaks[0] + peaks[0] / 10;
    constexpr size_t kNever = SIZE_MAX / 2;
    std::vector<std::pair<size_t, int>> best(count_ + 1);
    for (int first = count_ - 1; first >= 0; --first) {
      best[first] = {kNever, count_};
      for (const Option& option : options[first]) {
        if (option.peak <= limit)
          best[first] = std::min(best[first], {option.turns + best[option.end].first, option.end});
      }
    }
    std::vector<Stack> stacks;
    for (int first = 0; first < count_; first = best[first].second)
      stacks.push_back(StackOf(first, best[first].second));
    return stacks;
  }

  CallList& list_;
  std::vector<Layer>& layers_;
  const int count_;
  std::vector<Use> uses_;  // by storage
};

}  // namespace

Schedule ChooseSchedule(CallList& list, std::vector<Layer>& layers) {
  return Scheduler(list, layers).Run();
}

}  // namespace tallow::bundle
