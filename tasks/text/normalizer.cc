#include "tasks/text/normalizer.h"

#include <cstring>

#include "tasks/text/pattern.h"
#include "tasks/text/tokenizer_file.h"
#include "tasks/text/unicode.h"
#include "utf8proc.h"

namespace tallow::tasks {
namespace {

// `rewrite` takes a character and its bytes, and gives what takes their place.
template <typename Function>
Normalizer::Step EachCharacter(Function rewrite) {
  return [=](std::string_view text) {
    std::string result;
    ForEachCharacter(text,
                     [&](char32_t c, std::string_view bytes) { result += rewrite(c, bytes); });
    return result;
  };
}

Normalizer::Step Without(bool (*is_removed)(char32_t)) {
  return EachCharacter([=](char32_t c, std::string_view own) { return is_removed(c) ? "" : own; });
}

Normalizer::Step Form(bool composes, bool is_compatible) {
  return [=](std::string_view text) { return NormalForm(text, composes, is_compatible); };
}

std::string_view CleanForBert(char32_t c, std::string_view own) {
  return IsControl(c) ? "" : IsWhitespace(c) ? " " : own;
}

std::string_view CleanForNmt(char32_t c, std::string_view own) {
  constexpr std::u32string_view kSpaces =
      U"\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd";
  if (kSpaces.find(c) != std::u32string_view::npos) return " ";
  return (c > 0 && c < ' ') || c == 0x7f || c == 0x8f || c == 0x9f ? "" : own;
}

std::string Strip(std::string_view text, bool left, bool right) {
  for (size_t at = 0; left && !text.empty() && IsWhitespace(NextCharacter(text, at)); at = 0)
    text.remove_prefix(at);
  for (size_t at = text.size(); right && at > 0 && IsWhitespace(PreviousCharacter(text, at));)
    text = text.substr(0, at);
  return std::string(text);
}

std::string FromBase64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char c : text.substr(0, text.find('='))) {
    const size_t digit = kDigits.find(c);
    if (digit == std::string_view::npos) RefuseTokenizer("its character map is not base64");
    bits = bits << 6 | static_cast<uint32_t>(digit);
    count += 6;
    if (count >= 8) bytes.push_back(static_cast<char>(bits >> (count - 8)));
    count %= 8;
  }
  return bytes;
}

// SentencePiece's map: the size of a double-array trie, the trie, and the texts that it points to.
class CharacterMap {
 public:
  explicit CharacterMap(const std::string& map) {
    uint32_t size = 0;
    if (map.size() >= 4) std::memcpy(&size, map.data(), 4);
    if (size < 4 || size > map.size() - 4) RefuseTokenizer("its character map is cut short");
    units_.resize(size / 4);
    std::memcpy(units_.data(), map.data() + 4, units_.size() * 4);
    texts_ = map.substr(4 + units_.size() * 4);
  }

  std::string operator()(std::string_view text) const {
    std::string result;
    const auto rewrite = [&](std::string_view grapheme) {
      // The library looks up only short graphemes whole.
      if (grapheme.size() < 6 && AppendMapped(grapheme, result)) return;
      ForEachCharacter(grapheme, [&](char32_t, std::string_view bytes) {
        if (!AppendMapped(bytes, result)) result += bytes;
        CheckGrowth(text.size(), result.size());
      });
    };
    size_t first = 0;
    int32_t state = 0;
    int32_t previous = 0;
    for (size_t at = 0; at < text.size();) {
      const size_t here = at;
      const auto c = static_cast<int32_t>(NextCharacter(text, at));
      if (here > 0 && utf8proc_grapheme_break_stateful(previous, c, &state)) {
        rewrite(text.substr(first, here - first));
        CheckGrowth(text.size(), result.size());
        first = here;
      }
      previous = c;
    }
    rewrite(text.substr(first));
    return result;
  }

 private:
  uint32_t Unit(uint32_t at) const { return at < units_.size() ? units_[at] : 0; }
  static uint32_t Offset(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }

  // The library takes the shortest key that the text begins with for all of it.
  bool AppendMapped(std::string_view text, std::string& result) const {
    uint32_t at = Offset(Unit(0));
    for (const char character : text) {
      const auto byte = static_cast<uint8_t>(character);
      const uint32_t unit = Unit(at ^= byte);
      if (byte == 0 || (unit & 0x800000ff) != byte) return false;
      at ^= Offset(unit);
      if ((unit & 0x100) == 0) continue;
      const char* mapped = texts_.c_str() + std::min<size_t>(Unit(at) & 0x7fffffff, texts_.size());
      result += ReplaceInvalid(mapped);
      return true;
    }
    return false;
  }

  std::vector<uint32_t> units_;
  std::string texts_;
};

void AddBert(const Json& part, std::vector<Normalizer::Step>& steps) {
  if (MemberOr(part, "clean_text", true)) steps.push_back(EachCharacter(CleanForBert));
  if (MemberOr(part, "handle_chinese_chars", true)) {
    steps.push_back(EachCharacter([](char32_t c, std::string_view own) {
      return IsHan(c) ? Text(" ", own, " ") : Text(own);
    }));
  }
  const bool lowercases = MemberOr(part, "lowercase", true);
  if (MemberOr(part, "strip_accents", lowercases))
    steps.insert(steps.end(), {Form(false, false), Without(IsNonspacingMark)});
  if (lowercases) steps.emplace_back(Lowercase);
}

Normalizer::Step MakeStep(const std::string& type, const Json& part) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    return Form(type.back() == 'C', type[2] == 'K');
  if (type == "Lowercase") return Lowercase;
  if (type == "StripAccents") return Without(IsMark);
  if (type == "Nmt") return EachCharacter(CleanForNmt);
  if (type == "Precompiled")
    return CharacterMap(FromBase64(part.at("precompiled_charsmap").get<std::string>()));
  if (type == "Strip") {
    return [left = part.at("strip_left").get<bool>(), right = part.at("strip_right").get<bool>()](
               std::string_view text) { return Strip(text, left, right); };
  }
  if (type == "Prepend") {
    return [start = ShortText(part, "prepend")](std::string_view text) {
      return text.empty() ? "" : Text(start, text);
    };
  }
  if (type == "Replace") {
    return [pattern = Pattern(part.at("pattern")), content = ShortText(part, "content")](
               std::string_view text) { return pattern.Replace(text, content); };
  }
  if (type != "ByteLevel") RefusePart("normalizer", type);
  return [](std::string_view text) {
    std::string result;
    AppendBytesAsCharacters(text, result);
    return result;
  };
}

}  // namespace

Normalizer::Normalizer(const Json& description) {
  for (const Json* part : StepsOf(description, "normalizers")) {
    const std::string type = part->at("type");
    if (type == "BertNormalizer") {
      AddBert(*part, steps_);
    } else {
      steps_.push_back(MakeStep(type, *part));
    }
  }
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const Step& step : steps_) CheckGrowth(text.size(), (result = step(result)).size());
  return result;
}

}  // namespace tallow::tasks
