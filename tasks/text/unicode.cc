#include "tasks/text/unicode.h"

#include <algorithm>
#include <array>
#include <vector>

#include "tasks/failure.h"
#include "utf8proc.h"

namespace tallow::tasks {
namespace {

#include "tasks/text/unicode_classes.inc"

template <size_t kCount>
bool IsWithin(const char32_t (&edges)[kCount], char32_t c) {
  // Most text is ASCII, which the first few edges decide.
  const char32_t* end = c < 0x80 ? edges + std::min<size_t>(kCount, 12) : edges + kCount;
  return (std::upper_bound(edges, end, c) - edges) % 2 == 1;
}

int CombiningClass(int32_t c) { return utf8proc_get_property(c)->combining_class; }

// utf8proc's own ordering takes quadratic time on a long run of marks.
void AppendNormalForm(std::vector<int32_t>& decomposed, bool composes, std::string& text) {
  for (auto first = decomposed.begin(); first != decomposed.end();) {
    const auto end =
        std::find_if(first, decomposed.end(), [](int32_t c) { return CombiningClass(c) == 0; });
    if (end - first > 1) {
      std::stable_sort(first, end,
                       [](int32_t a, int32_t b) { return CombiningClass(a) < CombiningClass(b); });
    }
    first = end == first ? end + 1 : end;
  }
  auto count = static_cast<utf8proc_ssize_t>(decomposed.size());
  if (composes && count > 1) {
    count = utf8proc_normalize_utf32(
        decomposed.data(), count,
        static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE));
  }
  for (utf8proc_ssize_t i = 0; i < count; ++i) Append(text, decomposed[i]);
  decomposed.clear();
}

struct ByteAlphabet {
  constexpr ByteAlphabet() {
    for (int16_t& byte : bytes) byte = -1;
    char16_t next = 256;
    for (int16_t byte = 0; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
      characters[byte] = is_printable ? byte : next++;
      bytes[characters[byte]] = byte;
    }
  }

  char16_t characters[256] = {};
  int16_t bytes[324] = {};
};

constexpr ByteAlphabet kByteAlphabet;

}  // namespace

char32_t NextWideCharacter(std::string_view text, size_t& at) {
  const auto first = static_cast<uint8_t>(text[at++]);
  if (first < 0xc2 || first > 0xf4) return kReplacementCharacter;
  int left = first < 0xe0 ? 1 : first < 0xf0 ? 2 : 3;
  // The second byte rules out overlong forms, surrogates and what lies past U+10FFFF.
  int least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
  int most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
  char32_t character = first & 0x3f >> left;
  for (; left > 0; --left, least = 0x80, most = 0xbf) {
    const int next = at < text.size() ? static_cast<uint8_t>(text[at]) : 0;
    if (next < least || next > most) return kReplacementCharacter;
    character = character << 6 | (next & 0x3f);
    ++at;
  }
  return character;
}

char32_t PreviousCharacter(std::string_view text, size_t& at) {
  do {
    --at;
  } while (at > 0 && (text[at] & 0xc0) == 0x80);
  size_t next = at;
  return NextCharacter(text, next);
}

void Append(std::string& text, char32_t character) {
  if (character < 0x80) return text.push_back(static_cast<char>(character));
  uint8_t bytes[4];
  text.append(bytes, bytes + utf8proc_encode_char(static_cast<int32_t>(character), bytes));
}

size_t ValidLength(std::string_view text) {
  for (size_t at = 0; at < text.size();) {
    const size_t first = at;
    if (NextCharacter(text, at) == kReplacementCharacter &&
        text.substr(first, at - first) != kReplacementText)
      return first;
  }
  return text.size();
}

void RequireUtf8(std::string_view text, std::string_view what) {
  if (const size_t length = ValidLength(text); length < text.size()) {
    throw Failure(Error::kBadData, Text(what, " is not UTF-8, from byte ", length, " on"),
                  "it is in another encoding, or was cut within a character",
                  "convert it to UTF-8");
  }
}

std::string ReplaceInvalid(std::string_view bytes) {
  std::string text;
  ForEachCharacter(bytes, [&](char32_t c, std::string_view) { Append(text, c); });
  return text;
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; (at = text.find(from)) != std::string_view::npos;
       text.remove_prefix(at + from.size()))
    result.append(text.substr(0, at)).append(to);
  return result.append(text);
}

bool IsWhitespace(char32_t c) {
  if (c < 0x85) return c == ' ' || (c >= '\t' && c <= '\r');
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(c));
  return c == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool IsControl(char32_t c) { return IsWithin(kControlEdges, c); }
bool IsHan(char32_t c) { return IsWithin(kHanEdges, c); }
bool IsMark(char32_t c) { return IsWithin(kMarkEdges, c); }
bool IsNonspacingMark(char32_t c) { return IsWithin(kNonspacingMarkEdges, c); }
bool IsNumeric(char32_t c) { return IsWithin(kNumericEdges, c); }
bool IsPunctuation(char32_t c) { return IsWithin(kPunctuationEdges, c); }
bool IsWord(char32_t c) { return IsWithin(kWordEdges, c); }

std::string Lowercase(std::string_view text) {
  std::string result;
  ForEachCharacter(text, [&](char32_t c, std::string_view bytes) {
    if (c == kReplacementCharacter) {
      result += bytes;
    } else {
      Append(result, utf8proc_tolower(static_cast<int32_t>(c)));
    }
    if (c == U'\u0130') Append(result, U'\u0307');  // the only letter that becomes two
  });
  return result;
}

std::string NormalForm(std::string_view text, bool composes, bool is_compatible) {
  const auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_compatible ? UTF8PROC_COMPAT : 0));
  std::string result;
  std::vector<int32_t> pending;
  ForEachCharacter(text, [&](char32_t c, std::string_view bytes) {
    if (c < 0x80) {
      AppendNormalForm(pending, composes, result);
      pending.push_back(static_cast<int32_t>(c));
    } else if (IsWithin(kNormalizableEdges, c)) {
      std::array<int32_t, 18> parts;  // U+FDFA has the most
      const auto count = utf8proc_decompose_char(static_cast<int32_t>(c), parts.data(),
                                                 parts.size(), options, nullptr);
      pending.insert(pending.end(), parts.begin(), parts.begin() + count);
    } else {
      AppendNormalForm(pending, composes, result);
      result += bytes;
    }
  });
  AppendNormalForm(pending, composes, result);
  return result;
}

void AppendBytesAsCharacters(std::string_view bytes, std::string& text) {
  for (const char byte : bytes) Append(text, kByteAlphabet.characters[static_cast<uint8_t>(byte)]);
}

bool AppendCharactersAsBytes(std::string_view text, std::string& bytes) {
  const size_t before = bytes.size();
  for (size_t at = 0; at < text.size();) {
    const char32_t c = NextCharacter(text, at);
    if (c >= std::size(kByteAlphabet.bytes) || kByteAlphabet.bytes[c] < 0) {
      bytes.resize(before);
      return false;
    }
    bytes.push_back(static_cast<char>(kByteAlphabet.bytes[c]));
  }
  return true;
}

}  // namespace tallow::tasks
