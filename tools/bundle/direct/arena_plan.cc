#include <numeric>

#include "kernels/bare/base.h"
#include "tools/bundle/direct/schedule.h"

namespace tallow::bundle {
namespace {

struct Piece {
  int64_t bytes;
  Lifetime lifetime;
  int64_t offset = 0;
};

// Gives each piece in turn the lowest place that is free while it lives. `placed` is in the order
// of offsets. Gives the end of all.
int64_t Place(std::vector<Piece>& pieces, const std::vector<size_t>& order,
              std::vector<Piece> placed, int64_t alignment) {
  for (const size_t index : order) {
    Piece& piece = pieces[index];
    piece.offset = 0;
    for (const Piece& other : placed) {
      if (other.offset >= piece.offset + piece.bytes) break;
      if (other.lifetime.first <= piece.lifetime.last &&
          piece.lifetime.first <= other.lifetime.last)
        piece.offset =
            std::max<int64_t>(piece.offset, RoundUp(other.offset + other.bytes, alignment));
    }
    const auto is_lower = [](const Piece& a, const Piece& b) { return a.offset < b.offset; };
    placed.insert(std::upper_bound(placed.begin(), placed.end(), piece, is_lower), piece);
  }
  int64_t end = 0;
  for (const Piece& piece : placed) end = std::max(end, piece.offset + piece.bytes);
  return end;
}

// The rows of an input lie side by side, from the start. One that the model writes stays.
std::vector<Piece> PlaceInputs(const CallList& list, const Schedule& schedule, ArenaPlan& plan) {
  std::vector<Piece> placed;
  int64_t offset = 0;
  for (int i = 0; i < static_cast<int>(list.storages.size()); ++i) {
    const Storage& storage = list.storages[i];
    if (storage.home != Home::kInput) continue;
    plan.input_offsets.push_back(offset);
    const auto found = schedule.lifetimes.find(i);
    std::vector<Lifetime> rows =
        found != schedule.lifetimes.end() ? found->second : std::vector<Lifetime>(1);
    if (storage.is_result) rows = {{0, INT64_MAX}};
    const int64_t bytes = storage.bytes / static_cast<int64_t>(rows.size());
    for (const Lifetime& row : rows) {
      placed.push_back({bytes, {0, row.last}, offset});
      offset += bytes;
    }
    offset = static_cast<int64_t>(RoundUp(offset, 8));
  }
  return placed;
}

}  // namespace

ArenaPlan PlanArena(const CallList& list, const Schedule& schedule, int64_t alignment,
                    bool holds_inputs) {
  ArenaPlan plan;
  std::vector<Piece> pieces;
  for (size_t i = 0; i < schedule.stacks.size(); ++i)
    pieces.push_back({schedule.stacks[i].scratch_bytes, schedule.stack_lifetimes[i]});
  for (const auto& [storage, rows] : schedule.lifetimes) {
    if (list.storages[storage].home != Home::kArena) continue;
    plan.first_pieces[storage] = pieces.size();
    for (const Lifetime& row : rows)
      pieces.push_back({list.storages[storage].bytes / static_cast<int64_t>(rows.size()), row});
  }
  const std::vector<Piece> inputs =
      holds_inputs ? PlaceInputs(list, schedule, plan) : std::vector<Piece>();
  // No one order is best for all models.
  using Key = std::pair<int64_t, int64_t> (*)(const Piece&);
  const Key keys[] = {[](const Piece& p) { return std::pair(-p.bytes, p.lifetime.first); },
                      [](const Piece& p) { return std::pair(-p.bytes, -p.lifetime.last); },
                      [](const Piece& p) { return std::pair(p.lifetime.first, -p.bytes); },
                      [](const Piece& p) { return std::pair(-p.lifetime.last, -p.bytes); }};
  plan.bytes = INT64_MAX;
  for (const Key key : keys) {
    std::vector<size_t> order(pieces.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return key(pieces[a]) < key(pieces[b]); });
    const auto bytes = static_cast<int64_t>(
        RoundUp(Place(pieces, order, inputs, alignment) + tallow_bare::kOverrun, 8));
    if (bytes >= plan.bytes) continue;
    plan.bytes = bytes;
    plan.offsets.clear();
    for (const Piece& piece : pieces) plan.offsets.push_back(piece.offset);
  }
  return plan;
}

}  // namespace tallow::bundle
