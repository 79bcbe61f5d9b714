// The tokens that are found in a text before it is split into words.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "tasks/text/normalizer.h"
#include "tasks/text/vocabulary.h"

namespace tallow::tasks {

struct AddedToken {
  std::string content;
  std::string normalized;  // the same, unless it is found in normalized text
  int32_t id;
  bool is_special;
  bool is_normalized;
  bool is_single_word;
  bool strips_left;
  bool strips_right;
};

// Finds the leftmost token, and the longest of those.
class TokenFinder {
 public:
  // Whether a token that begins at this place counts.
  using Filter = std::function<bool(const AddedToken&, size_t at)>;
  // A token, or null and the text between two.
  using Sink = std::function<void(const AddedToken*, size_t begin, size_t end)>;

  void Add(const AddedToken& token, std::string_view spelling);
  void Split(std::string_view text, const Filter& counts, const Sink& sink) const;

 private:
  std::vector<const AddedToken*> tokens_;
  Trie spellings_;
};

class AddedTokens {
 public:
  AddedTokens(const Json& list, const Vocabulary& vocabulary, const Normalizer& normalizer);

  const std::vector<AddedToken>& all() const { return all_; }
  const AddedToken* Find(int32_t id) const;
  bool IsSpecial(std::string_view token) const { return specials_.count(token) != 0; }

 private:
  std::vector<AddedToken> all_;
  std::unordered_map<int32_t, size_t> by_id_;
  std::unordered_set<std::string_view> specials_;
};

}  // namespace tallow::tasks
