// UTF-8, and the classes and normal forms of characters as the `tokenizers` library has them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tallow::tasks {

inline constexpr char32_t kReplacementCharacter = 0xfffd;
inline constexpr std::string_view kReplacementText = "\xef\xbf\xbd";

char32_t NextWideCharacter(std::string_view text, size_t& at);

// Moves `at` past it. Each longest run of bytes that only begins a character gives U+FFFD.
inline char32_t NextCharacter(std::string_view text, size_t& at) {
  const auto first = static_cast<uint8_t>(text[at]);
  if (first >= 0x80) return NextWideCharacter(text, at);
  ++at;
  return first;
}

// Moves `at` back to its start.
char32_t PreviousCharacter(std::string_view text, size_t& at);
void Append(std::string& text, char32_t character);

// Calls visit(character, its bytes).
template <typename Function>
void ForEachCharacter(std::string_view text, const Function& visit) {
  for (size_t at = 0; at < text.size();) {
    const size_t first = at;
    const char32_t character = NextCharacter(text, at);
    visit(character, std::string_view(text.data() + first, at - first));
  }
}

// The length of the part that is UTF-8.
size_t ValidLength(std::string_view text);
// Throws, naming `what`, unless it is UTF-8.
void RequireUtf8(std::string_view text, std::string_view what);
std::string ReplaceInvalid(std::string_view bytes);

inline bool StartsWith(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}
inline bool EndsWith(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}
// `from` is not empty.
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);

bool IsWhitespace(char32_t c);
bool IsControl(char32_t c);
bool IsHan(char32_t c);
bool IsMark(char32_t c);
bool IsNonspacingMark(char32_t c);
bool IsNumeric(char32_t c);
bool IsPunctuation(char32_t c);
bool IsWord(char32_t c);

std::string Lowercase(std::string_view text);
std::string NormalForm(std::string_view text, bool composes, bool is_compatible);

// Byte-level tokenizers write each byte as a printable character.
void AppendBytesAsCharacters(std::string_view bytes, std::string& text);
// Appends nothing, and gives false, if a character stands for no byte.
bool AppendCharactersAsBytes(std::string_view text, std::string& bytes);

}  // namespace tallow::tasks
