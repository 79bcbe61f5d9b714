#include "tasks/text/vocabulary.h"

#include <algorithm>
#include <utility>

namespace tallow::tasks {

Vocabulary::Vocabulary(StringList tokens, Ids ids)
    : tokens_(std::move(tokens)), ids_(std::move(ids)) {
  size_t slots = 1;
  while (slots <= 2 * ids_.size()) slots *= 2;
  slots_.assign(slots, kNoToken);
  entries_.assign(ids_.empty() ? 0 : *std::max_element(ids_.begin(), ids_.end()) + 1, kNoToken);
  for (size_t i = 0; i < ids_.size(); ++i) {
    slots_[SlotOf(tokens_[i])] = entries_[ids_[i]] = static_cast<int32_t>(i);
    longest_ = std::max(longest_, tokens_[i].size());
  }
}

size_t Vocabulary::SlotOf(std::string_view token) const {
  for (size_t at = std::hash<std::string_view>()(token);; ++at) {
    at &= slots_.size() - 1;
    if (slots_[at] == kNoToken || tokens_[slots_[at]] == token) return at;
  }
}

int32_t Vocabulary::Find(std::string_view token) const {
  const int32_t entry = token.size() <= longest_ ? slots_[SlotOf(token)] : kNoToken;
  return entry != kNoToken ? ids_[entry] : kNoToken;
}

void PairMap::Set(int32_t left, int32_t right, int32_t value) {
  if (4 * ++count_ > 3 * slots_.size()) {
    --shift_;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.value != kNoToken) slots_[SlotOf(slot.left, slot.right)] = slot;
    }
  }
  slots_[SlotOf(left, right)] = {left, right, value};
}

void Trie::Set(std::string_view key, int32_t value) {
  int32_t node = 0;
  for (const char character : key) {
    const auto byte = static_cast<uint8_t>(character);
    if (edges_.Find(node, byte) == kNoToken) {
      edges_.Set(node, byte, static_cast<int32_t>(values_.size()));
      values_.push_back(kNoToken);
    }
    node = edges_.Find(node, byte);
  }
  values_[node] = value;
}

}  // namespace tallow::tasks
