#include "tasks/text/tokenizer.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "runtime/platform/streams.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

// Some models have markup such as <tool_call> that is not marked as special.
bool IsControlToken(const AddedToken& token, std::string_view chat_template) {
  size_t at = 0;
  const char32_t first = NextCharacter(token.content, at);
  return token.is_special || (at < token.content.size() && !IsWord(first) && !IsWhitespace(first) &&
                              chat_template.find(token.content) != std::string_view::npos);
}

void CheckText(std::string_view text) {
  if (text.size() > kMostTextBytes) {
    throw Failure(Error::kBadData, "a text has over 256 MiB", "that is the tokenizer's limit",
                  "tokenize it in parts");
  }
  RequireUtf8(text, "the text");
}

}  // namespace

std::unique_ptr<const Tokenizer> Tokenizer::Parse(std::string_view json,
                                                  std::string_view chat_template) try {
  return std::unique_ptr<const Tokenizer>(new Tokenizer(TokenizerFile(json), chat_template));
} catch (const Json::exception& exception) {
  RefuseTokenizer(Text("its JSON is wrong: ", ReasonOf(exception)));
}

std::unique_ptr<const Tokenizer> Tokenizer::Load(const char* path) {
  const std::optional<std::string> json = os::ReadStream(path, kMostTokenizerBytes);
  if (!json) {
    throw Failure(Error::kFileAccess, Text("cannot read '", path, "': ", std::strerror(errno)),
                  "the path is wrong, or the file's permissions forbid it",
                  "give the path of a tokenizer.json");
  }
  return Parse(*json);
}

Tokenizer::Tokenizer(TokenizerFile file, std::string_view chat_template)
    : vocabulary_(std::move(file.tokens), std::move(file.ids)),
      normalizer_(Member(file.json, "normalizer")),
      pre_tokenizer_(Member(file.json, "pre_tokenizer")),
      model_(SubwordModel::Make(file, vocabulary_)),
      detokenizer_(Member(file.json, "decoder")),
      added_(Member(file.json, "added_tokens"), vocabulary_, normalizer_) {
  for (const AddedToken& token : added_.all()) {
    (token.is_normalized ? in_normalized_text_ : in_raw_text_).Add(token, token.normalized);
    const bool is_control = IsControlToken(token, chat_template);
    if (is_control || !token.is_normalized) in_guarded_text_.Add(token, token.content);
    if (!is_control) continue;
    controls_.ids.resize(std::max<size_t>(controls_.ids.size(), token.id + 1));
    controls_.ids[token.id] = true;
    size_t at = 0;
    control_starts_.insert(NextCharacter(token.content, at));
  }
  for (const Json* part : StepsOf(Member(file.json, "post_processor"), "processors"))
    AddPostProcessor(*part);
  ReadLengths(Member(file.json, "truncation"), Member(file.json, "padding"));
}

void Tokenizer::AddPostProcessor(const Json& part) {
  const std::string type = part.at("type");
  if (type == "ByteLevel") return;  // it changes only offsets
  if (!before_.empty() || !after_.empty()) RefusePart("second post-processor", type);
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    before_ = {IdOf(part.at("cls").at(1))};
    after_ = {IdOf(part.at("sep").at(1))};
    return;
  }
  if (type != "TemplateProcessing") RefusePart("post-processor", type);
  int sequences = 0;
  for (const Json& piece : part.at("single")) {
    if (piece.contains("Sequence")) {
      ++sequences;
      continue;
    }
    const std::string name = piece.at("SpecialToken").at("id");
    for (const Json& id : part.at("special_tokens").at(name).at("ids"))
      (sequences == 0 ? before_ : after_).push_back(IdOf(id));
    if (before_.size() + after_.size() > kMostTokenBytes)
      RefuseTokenizer("its template is too long");
  }
  if (sequences != 1) RefusePart("post-processor", "that repeats or drops the text");
}

void Tokenizer::ReadLengths(const Json& truncation, const Json& padding) {
  if (!truncation.is_null()) most_ = truncation.at("max_length");
  keeps_end_ = Member(truncation, "direction") == "Left";
  if (padding.is_null()) return;
  if (padding.at("strategy").is_object()) padding_.least = IdOf(padding.at("strategy").at("Fixed"));
  padding_.unit = std::max(IdOf(MemberOr(padding, "pad_to_multiple_of", 1.0)), 1);
  padding_.id = IdOf(padding.at("pad_id"));
  padding_.is_left = Member(padding, "direction") == "Left";
}

Ids Tokenizer::Encode(std::string_view text) const {
  Ids ids = Wrap(EncodeBare(text), most_, keeps_end_);
  const size_t length = std::max(ids.size(), padding_.least);
  const size_t padded = padding_.least > 0 ? padding_.least : length;
  const size_t wanted =
      std::max(length, (padded + padding_.unit - 1) / padding_.unit * padding_.unit);
  ids.insert(padding_.is_left ? ids.begin() : ids.end(), wanted - ids.size(), padding_.id);
  return ids;
}

Ids Tokenizer::Wrap(Ids ids, size_t most, bool keeps_end) const {
  const size_t room = most - std::min(most, before_.size() + after_.size());
  if (ids.size() > room && keeps_end)
    ids.erase(ids.begin(), ids.end() - static_cast<ptrdiff_t>(room));
  ids.resize(std::min(ids.size(), room));
  ids.insert(ids.begin(), before_.begin(), before_.end());
  ids.insert(ids.end(), after_.begin(), after_.end());
  return ids;
}

Ids Tokenizer::EncodeBare(std::string_view text) const { return EncodeParts(text, nullptr); }

Ids Tokenizer::EncodeGuarded(std::string_view text) const {
  std::string plain;
  std::vector<size_t> guarded;
  for (const char byte : text) {
    size_t at = plain.size();
    if (byte != kGuard) {
      plain.push_back(byte);
    } else if (at > 0) {
      PreviousCharacter(plain, at);
      guarded.push_back(at);
    }
  }
  return EncodeParts(plain, &guarded);
}

bool Tokenizer::KeepsStart(std::string_view text) const {
  size_t end = 0;
  NextCharacter(text, end);
  return normalizer_(Text(text.substr(0, end), "a")) != normalizer_("a");
}

Ids Tokenizer::EncodeParts(std::string_view text, const std::vector<size_t>* guarded) const {
  CheckText(text);
  const Forbidden none;
  const Forbidden& forbidden = guarded != nullptr ? controls_ : none;
  const TokenFinder::Filter in_raw = [&](const AddedToken& token, size_t at) {
    return !forbidden.Has(token.id) || !std::binary_search(guarded->begin(), guarded->end(), at);
  };
  const TokenFinder::Filter in_normalized = [&](const AddedToken& token, size_t /*at*/) {
    return !forbidden.Has(token.id);
  };
  Ids ids;
  const PreTokenizer::Sink encode = [&](Word word) { model_->Encode(word.text, forbidden, ids); };
  const TokenFinder& finder = guarded != nullptr ? in_guarded_text_ : in_raw_text_;
  finder.Split(text, in_raw, [&](const AddedToken* raw_token, size_t first, size_t last) {
    if (raw_token != nullptr) return ids.push_back(raw_token->id);
    const std::string normalized = normalizer_(text.substr(first, last - first));
    in_normalized_text_.Split(
        normalized, in_normalized, [&](const AddedToken* token, size_t begin, size_t end) {
          if (token != nullptr) return ids.push_back(token->id);
          const bool is_first = first == 0 && begin == 0 && KeepsStart(text);
          pre_tokenizer_.Split({std::string_view(normalized).substr(begin, end - begin), is_first},
                               encode);
        });
  });
  return ids;
}

std::string Tokenizer::GuardAll(std::string_view text) const {
  CheckText(text);
  std::string result;
  ForEachCharacter(text, [&](char32_t c, std::string_view bytes) {
    result += bytes;
    if (control_starts_.count(c) != 0) result += kGuard;
  });
  return result;
}

std::string Tokenizer::GuardSpelled(std::string_view text,
                                    const std::vector<size_t>& exempt) const {
  std::vector<bool> is_guarded(text.size());
  const auto note = [&](const AddedToken& token, size_t at) {
    if (controls_.Has(token.id) && !std::binary_search(exempt.begin(), exempt.end(), at))
      is_guarded[at] = true;
    return false;
  };
  in_guarded_text_.Split(text, note, [](const AddedToken*, size_t, size_t) {});
  std::string result;
  ForEachCharacter(text, [&](char32_t, std::string_view bytes) {
    result += bytes;
    if (is_guarded[bytes.data() - text.data()]) result += kGuard;
  });
  return result;
}

std::string Tokenizer::Decode(Span<const int32_t> ids, bool keeps_bytes) const {
  Detokenizer::Tokens tokens;
  for (const int32_t id : ids) {
    const AddedToken* added = added_.Find(id);
    if (added == nullptr && !vocabulary_.Has(id)) continue;
    const std::string_view token = added != nullptr ? added->normalized : vocabulary_[id];
    if (!added_.IsSpecial(token)) tokens.emplace_back(token);
  }
  return detokenizer_.Join(std::move(tokens), keeps_bytes);
}

StringList Tokenizer::Spellings(size_t count) const {
  const size_t skipped = detokenizer_.Join({"a"}, true).size();
  StringList spellings;
  for (int32_t id = 0; id < static_cast<int32_t>(count); ++id) {
    const AddedToken* added = added_.Find(id);
    if (controls_.Has(id) || (added == nullptr && !vocabulary_.Has(id))) {
      spellings.Add("");
      continue;
    }
    const std::string both = detokenizer_.Join(
        {"a", Text(added != nullptr ? added->normalized : vocabulary_[id])}, true);
    spellings.Add(std::string_view(both).substr(std::min(skipped, both.size())));
  }
  return spellings;
}

}  // namespace tallow::tasks
