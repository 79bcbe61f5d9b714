#include "tasks/text/detokenizer.h"

#include <charconv>

#include "tasks/text/pattern.h"
#include "tasks/text/tokenizer_file.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

using Step = Detokenizer::Step;
using Tokens = Detokenizer::Tokens;

// `rewrite` takes a token, and whether it is the first and the last.
template <typename Function>
Step EachToken(const Function& rewrite) {
  return [=](Tokens& tokens, bool /*keeps_bytes*/) {
    for (size_t i = 0; i < tokens.size(); ++i)
      tokens[i] = rewrite(tokens[i], i == 0, i + 1 == tokens.size());
  };
}

std::string Joined(const Tokens& tokens, const char* separator) {
  std::string text;
  for (const std::string& token : tokens)
    text.append(&token != tokens.data() ? separator : "") += token;
  return text;
}

void ReadByteLevel(Tokens& tokens, bool keeps_bytes) {
  std::string bytes;
  for (const std::string& token : tokens) {
    if (!AppendCharactersAsBytes(token, bytes)) bytes += token;
  }
  tokens = {keeps_bytes ? bytes : ReplaceInvalid(bytes)};
}

// A run of tokens such as <0x0A> is text if all of it is UTF-8.
void ReadByteTokens(Tokens& tokens, bool keeps_bytes) {
  Tokens result;
  std::string run;
  const auto flush = [&] {
    if (!keeps_bytes && ValidLength(run) < run.size()) {
      result.insert(result.end(), run.size(), std::string(kReplacementText));
    } else if (!run.empty()) {
      result.push_back(run);
    }
    run.clear();
  };
  for (std::string& token : tokens) {
    uint8_t byte = 0;
    if (token.size() == 6 && StartsWith(token, "<0x") && token[5] == '>' &&
        std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5]) {
      run.push_back(static_cast<char>(byte));
    } else {
      flush();
      result.push_back(std::move(token));
    }
  }
  flush();
  tokens = std::move(result);
}

Step WordPiece(const std::string& prefix, bool cleans_up) {
  return EachToken([=](const std::string& token, bool is_first, bool) {
    static constexpr std::string_view kCleanUps[][2] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    std::string text = is_first                    ? token
                       : StartsWith(token, prefix) ? token.substr(prefix.size())
                                                   : " " + token;
    for (const auto& [from, to] : kCleanUps) {
      if (cleans_up && text.find(from) != std::string::npos) text = ReplaceAll(text, from, to);
    }
    return text;
  });
}

Step Strip(const std::string& content, int32_t start, int32_t stop) {
  return EachToken([=](std::string_view token, bool, bool) {
    for (int32_t i = 0; i < start && StartsWith(token, content); ++i)
      token.remove_prefix(content.size());
    for (int32_t i = 0; i < stop && EndsWith(token, content); ++i)
      token.remove_suffix(content.size());
    return std::string(token);
  });
}

std::string NotEmpty(const Json& part, const char* key) {
  std::string text = ShortText(part, key);
  if (text.empty()) RefuseTokenizer(Text("its decoder's ", key, " is empty"));
  return text;
}

Step MakeStep(const Json& part) {
  const std::string type = part.at("type");
  if (type == "ByteLevel") return ReadByteLevel;
  if (type == "ByteFallback") return ReadByteTokens;
  if (type == "Fuse") return [](Tokens& tokens, bool) { tokens = {Joined(tokens, "")}; };
  if (type == "WordPiece")
    return WordPiece(ShortText(part, "prefix"), MemberOr(part, "cleanup", true));
  if (type == "Strip")
    return Strip(NotEmpty(part, "content"), IdOf(part.at("start")), IdOf(part.at("stop")));
  if (type == "Metaspace") {
    return EachToken(
        [mark = NotEmpty(part, "replacement"), prepends = PrependScheme(part) != "never"](
            std::string_view token, bool is_first, bool) {
          return ReplaceAll(token, mark, is_first && prepends ? "" : " ");
        });
  }
  if (type == "BPEDecoder") {
    return EachToken(
        [suffix = NotEmpty(part, "suffix")](std::string_view token, bool, bool is_last) {
          return ReplaceAll(token, suffix, is_last ? "" : " ");
        });
  }
  if (type != "Replace") RefusePart("decoder", type);
  return EachToken([pattern = Pattern(part.at("pattern")), content = ShortText(part, "content")](
                       const std::string& token, bool, bool) {
    return ValidLength(token) == token.size() ? pattern.Replace(token, content) : token;
  });
}

size_t CountBytes(const Tokens& tokens) {
  size_t bytes = tokens.size();
  for (const std::string& token : tokens) bytes += token.size();
  return bytes;
}

}  // namespace

Detokenizer::Detokenizer(const Json& description) : separator_(description.is_null() ? " " : "") {
  for (const Json* part : StepsOf(description, "decoders")) steps_.push_back(MakeStep(*part));
}

std::string Detokenizer::Join(Tokens tokens, bool keeps_bytes) const {
  const size_t before = CountBytes(tokens);
  for (const Step& step : steps_) {
    step(tokens, keeps_bytes);
    CheckGrowth(before, CountBytes(tokens));
  }
  return Joined(tokens, separator_);
}

}  // namespace tallow::tasks
