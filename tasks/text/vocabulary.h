// Flat tables for a tokenizer's hundreds of thousands of strings, with no allocation for each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tallow::tasks {

using Ids = std::vector<int32_t>;
inline constexpr int32_t kNoToken = -1;

class StringList {
 public:
  void Add(std::string_view text) {
    ends_.push_back(static_cast<uint32_t>(bytes_.append(text).size()));
  }
  size_t size() const { return ends_.size() - 1; }
  std::string_view operator[](size_t index) const {
    return {bytes_.data() + ends_[index], ends_[index + 1] - ends_[index]};
  }

 private:
  std::string bytes_;
  std::vector<uint32_t> ends_ = {0};
};

class Vocabulary {
 public:
  Vocabulary() = default;
  // Of two tokens with one text, the later is found.
  Vocabulary(StringList tokens, Ids ids);

  int32_t Find(std::string_view token) const;
  bool Has(int32_t id) const { return id >= 0 && id < end() && entries_[id] != kNoToken; }
  std::string_view operator[](int32_t id) const { return tokens_[entries_[id]]; }
  size_t size() const { return tokens_.size(); }
  // Above all ids.
  int32_t end() const { return static_cast<int32_t>(entries_.size()); }
  size_t longest() const { return longest_; }

 private:
  size_t SlotOf(std::string_view token) const;

  StringList tokens_;
  Ids ids_;
  Ids entries_;  // by id
  Ids slots_ = {kNoToken};
  size_t longest_ = 0;
};

// From pairs of numbers to numbers, none of which is negative.
class PairMap {
 public:
  void Set(int32_t left, int32_t right, int32_t value);
  int32_t Find(int32_t left, int32_t right) const { return slots_[SlotOf(left, right)].value; }

 private:
  struct Slot {
    int32_t left = 0;
    int32_t right = 0;
    int32_t value = kNoToken;
  };

  size_t SlotOf(int32_t left, int32_t right) const {
    const uint64_t key = uint64_t{static_cast<uint32_t>(left)} << 32 | static_cast<uint32_t>(right);
    for (auto at = static_cast<size_t>(key * 0x9e3779b97f4a7c15 >> shift_);;
         at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.value == kNoToken || (slot.left == left && slot.right == right)) return at;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);
  int shift_ = 60;
  size_t count_ = 0;
};

class Trie {
 public:
  void Set(std::string_view key, int32_t value);
  bool empty() const { return values_.size() == 1; }

  // Calls visit(length, value) for each key that the text begins with, from the shortest on.
  template <typename Function>
  void ForEachPrefix(std::string_view text, const Function& visit) const {
    int32_t node = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      node = edges_.Find(node, static_cast<uint8_t>(text[i]));
      if (node == kNoToken) return;
      if (values_[node] != kNoToken) visit(i + 1, values_[node]);
    }
  }

 private:
  PairMap edges_;
  Ids values_ = {kNoToken};
};

}  // namespace tallow::tasks
