// Gives the ids and the text of the `tokenizers` library, from its tokenizer.json.
#pragma once

#include "runtime/core/span.h"
#include "tasks/text/added_tokens.h"
#include "tasks/text/detokenizer.h"
#include "tasks/text/pre_tokenizer.h"
#include "tasks/text/subwords.h"

namespace tallow::tasks {

// A byte that UTF-8 never has. No control token begins at the character before it. It stays with
// that character through a chat template, and so tells a user's text from the template's own.
inline constexpr char kGuard = '\xff';

// Any number of threads may share one.
class Tokenizer {
 public:
  // Control tokens are the special ones, and the added ones that the chat template spells.
  static std::unique_ptr<const Tokenizer> Parse(std::string_view json,
                                                std::string_view chat_template = {});
  static std::unique_ptr<const Tokenizer> Load(const char* path);

  // With the file's special tokens, truncation and padding.
  Ids Encode(std::string_view text) const;
  // With none of those.
  Ids EncodeBare(std::string_view text) const;
  // The same for text with guards, where only a control token's own spelling gives it.
  Ids EncodeGuarded(std::string_view text) const;
  // Truncates the ids to make room for the special tokens, and adds those.
  Ids Wrap(Ids ids, size_t most, bool keeps_end = false) const;

  // Guards each character that could begin a control token, as a template may cut and join text.
  std::string GuardAll(std::string_view text) const;
  // For a model's own reply, of which the bytes at `exempt` began added tokens. A template may look
  // for markup in it, so only whole control tokens are guarded.
  std::string GuardSpelled(std::string_view text, const std::vector<size_t>& exempt) const;

  // Leaves out special tokens and unknown ids.
  std::string Decode(Span<const int32_t> ids, bool keeps_bytes = false) const;
  // What each id adds to a text that has begun. Nothing for a control token.
  StringList Spellings(size_t count) const;
  // Null unless it is an added token.
  const AddedToken* Added(int32_t id) const { return added_.Find(id); }

 private:
  Tokenizer(TokenizerFile file, std::string_view chat_template);

  void AddPostProcessor(const Json& part);
  void ReadLengths(const Json& truncation, const Json& padding);
  Ids EncodeParts(std::string_view text, const std::vector<size_t>* guarded) const;
  bool KeepsStart(std::string_view text) const;

  Vocabulary vocabulary_;
  Normalizer normalizer_;
  PreTokenizer pre_tokenizer_;
  std::unique_ptr<SubwordModel> model_;
  Detokenizer detokenizer_;
  AddedTokens added_;
  TokenFinder in_raw_text_;
  TokenFinder in_normalized_text_;
  TokenFinder in_guarded_text_;
  Forbidden controls_;
  std::unordered_set<char32_t> control_starts_;
  Ids before_;
  Ids after_;
  size_t most_ = SIZE_MAX;
  bool keeps_end_ = false;
  struct {
    size_t least = 0;
    size_t unit = 1;
    int32_t id = 0;
    bool is_left = false;
  } padding_;
};

}  // namespace tallow::tasks
