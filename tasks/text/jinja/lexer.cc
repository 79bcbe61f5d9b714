#include "tasks/text/jinja/lexer.h"

#include <charconv>

#include "tasks/text/jinja/value.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks::jinja {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z'); }

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  std::vector<Token> Run() {
    while (!rest_.empty()) {
      size_t tag = rest_.find('{');
      while (tag != std::string_view::npos &&
             std::string_view("{%#").find(At(tag + 1)) == std::string_view::npos)
        tag = rest_.find('{', tag + 1);
      const std::string_view text = Take(std::min(tag, rest_.size()));
      const std::string_view opening = Take(2);
      const bool strips = Accept("-");
      const bool keeps = (!strips && Accept("+")) || opening == "{{" || opening.empty();
      tokens_.push_back({Token::kText, Text(strips  ? Strip(text, false, true)
                                            : keeps ? text
                                                    : Dedented(text))});
      if (opening == "{#") {
        SkipComment();
      } else if (!opening.empty()) {
        ReadTag(opening);
      }
    }
    tokens_.push_back({Token::kEnd, "the end"});
    return std::move(tokens_);
  }

 private:
  char At(size_t index) const { return index < rest_.size() ? rest_[index] : '\0'; }

  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    if (!taken.empty()) last_ = taken.back();
    return taken;
  }

  bool Accept(std::string_view text) {
    return StartsWith(rest_, text) && !Take(text.size()).empty();
  }
  void SkipSpace() { Take(rest_.size() - Strip(rest_, true, false).size()); }

  // Without the blanks before a tag that begins its line.
  std::string_view Dedented(std::string_view text) const {
    const size_t line = text.rfind('\n') + 1;
    return (line > 0 || is_at_line_start_) && Strip(text.substr(line), true, false).empty()
               ? text.substr(0, line)
               : text;
  }

  void AfterTag(char sign, bool is_block) {
    if (sign == '-') SkipSpace();
    if (sign == ' ' && is_block) Accept("\n");
    is_at_line_start_ = last_ == '\n';
  }

  void SkipComment() {
    const size_t end = rest_.find("#}");
    if (end == std::string_view::npos) Fail("a comment has no end");
    const char sign = end > 0 ? rest_[end - 1] : ' ';
    Take(end + 2);
    AfterTag(sign == '-' || sign == '+' ? sign : ' ', true);
  }

  void ReadTag(std::string_view opening) {
    const std::string closing = opening == "{{" ? "}}" : "%}";
    tokens_.push_back({Token::kMark, Text(opening)});
    for (int braces = 0;;) {
      SkipSpace();
      if (rest_.empty()) Fail("a tag has no end");
      const char sign = At(0) == '-' || At(0) == '+' ? At(0) : ' ';
      if (braces == 0 && Accept(sign == ' ' ? closing : sign + closing)) {
        tokens_.push_back({Token::kMark, closing});
        return AfterTag(sign, closing == "%}");
      }
      braces += At(0) == '{' ? 1 : At(0) == '}' ? -1 : 0;
      tokens_.push_back(ReadToken());
    }
  }

  Token ReadToken() {
    if (At(0) == '"' || At(0) == '\'') return {Token::kString, ReadString()};
    size_t end = 0;
    const bool is_number = IsDigit(At(0));
    const bool is_index = last_ == '.';
    while (IsDigit(At(end)) || IsLetter(At(end)) ||
           (is_number && !is_index && At(end) == '.' && IsDigit(At(end + 1))))
      ++end;
    if (end > 0) return {is_number ? Token::kNumber : Token::kName, Text(Take(end))};
    for (const char* pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (Accept(pair)) return {Token::kMark, pair};
    }
    NextCharacter(rest_, end);
    return {Token::kMark, Text(Take(end))};
  }

  std::string ReadString() {
    const std::string_view quote = Take(1);
    std::string text;
    while (!Accept(quote)) {
      if (rest_.empty()) Fail("a string has no end");
      if (Accept("\\")) {
        ReadEscape(text);
      } else {
        text += Take(1);
      }
    }
    return text;
  }

  void ReadEscape(std::string& text) {
    const char c = At(0);
    if (const size_t at = std::string_view("\\'\"abfnrtv0").find(c); at != std::string_view::npos) {
      text += "\\'\"\a\b\f\n\r\t\v"[at];
      Take(1);
    } else if (Accept("x") || Accept("u") || Accept("U")) {
      const std::string_view digits = Take(c == 'x' ? 2 : c == 'u' ? 4 : 8);
      uint32_t code = UINT32_MAX;
      std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
      if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) Fail("an escape is no character");
      Append(text, code);
    } else if (!Accept("\n")) {
      text += '\\';
    }
  }

  std::string_view rest_;
  char last_ = '\n';
  bool is_at_line_start_ = true;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> Lex(std::string_view source) {
  std::string text = ReplaceAll(ReplaceAll(source, "\r\n", "\n"), "\r", "\n");
  if (EndsWith(text, "\n")) text.pop_back();
  return Lexer(text).Run();
}

}  // namespace tallow::tasks::jinja
