#include "tasks/text/added_tokens.h"

#include "tasks/text/tokenizer_file.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

bool TouchesWord(std::string_view text, size_t begin, size_t end) {
  return (begin > 0 && IsWord(PreviousCharacter(text, begin))) ||
         (end < text.size() && IsWord(NextCharacter(text, end)));
}

}  // namespace

void TokenFinder::Add(const AddedToken& token, std::string_view spelling) {
  if (spelling.empty()) return;
  spellings_.Set(spelling, static_cast<int32_t>(tokens_.size()));
  tokens_.push_back(&token);
}

void TokenFinder::Split(std::string_view text, const Filter& counts, const Sink& sink) const {
  size_t done = 0;
  for (size_t at = 0; at < text.size() && !spellings_.empty();) {
    const AddedToken* token = nullptr;
    size_t begin = at++;
    spellings_.ForEachPrefix(text.substr(begin), [&](size_t length, int32_t index) {
      if (counts && !counts(*tokens_[index], begin)) return;
      token = tokens_[index];
      at = begin + length;
    });
    if (token == nullptr || (token->is_single_word && TouchesWord(text, begin, at))) continue;
    size_t end = at;
    if (token->strips_left) {
      begin = std::max(begin, done);
      for (size_t i = begin; i > done && IsWhitespace(PreviousCharacter(text, i));) begin = i;
    }
    if (token->strips_right) {
      end = std::max(end, done);
      for (size_t i = end; i < text.size() && IsWhitespace(NextCharacter(text, i));) end = i;
    }
    if (done < begin) sink(nullptr, done, begin);
    if (begin < end) sink(token, begin, end);
    done = end;
  }
  if (done < text.size()) sink(nullptr, done, text.size());
}

AddedTokens::AddedTokens(const Json& list, const Vocabulary& vocabulary,
                         const Normalizer& normalizer) {
  // The library numbers them anew, whatever the file says.
  auto next = static_cast<int32_t>(vocabulary.size());
  std::unordered_map<std::string, int32_t> ids;
  for (const Json& entry : list) {
    const std::string content = ShortText(entry, "content");
    if (content.empty()) continue;
    int32_t& id = ids.try_emplace(content, vocabulary.Find(content)).first->second;
    if (id == kNoToken) id = IdOf(next);
    next = std::max(next, id + 1);
    const bool is_special = MemberOr(entry, "special", false);
    const bool is_normalized = MemberOr(entry, "normalized", !is_special);
    const auto [place, is_new] = by_id_.emplace(id, all_.size());
    (is_new ? all_.emplace_back() : all_[place->second]) =
        AddedToken{content,
                   is_normalized ? normalizer(content) : content,
                   id,
                   is_special,
                   is_normalized,
                   MemberOr(entry, "single_word", false),
                   MemberOr(entry, "lstrip", false),
                   MemberOr(entry, "rstrip", false)};
  }
  for (const AddedToken& token : all_) {
    if (token.is_special) specials_.insert(token.content);
  }
}

const AddedToken* AddedTokens::Find(int32_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? &all_[found->second] : nullptr;
}

}  // namespace tallow::tasks
