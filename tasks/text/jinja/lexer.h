#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tallow::tasks::jinja {

struct Token {
  // A tag's delimiters are marks: "{{", "}}", "{%" and "%}".
  enum Kind : uint8_t { kText, kMark, kName, kString, kNumber, kEnd } kind;
  std::string text;
};

// With trim_blocks and lstrip_blocks, as `transformers` sets them. The last token is kEnd.
std::vector<Token> Lex(std::string_view source);

}  // namespace tallow::tasks::jinja
