// What a tokenizer splits at or replaces: a string, or a regular expression. Those go to Oniguruma,
// as in the `tokenizers` library.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tasks/json.h"

struct re_pattern_buffer;

namespace tallow::tasks {

// Any number of threads may share one.
class Pattern {
 public:
  using Visitor = std::function<void(size_t begin, size_t end)>;

  // {"String": ...} or {"Regex": ...}
  explicit Pattern(const Json& description);

  // The text is UTF-8. Throws if the expression backtracks far more than the text's length
  // explains.
  void ForEachMatch(std::string_view text, const Visitor& visit) const;
  std::string Replace(std::string_view text, std::string_view replacement) const;

 private:
  std::string literal_;
  std::shared_ptr<re_pattern_buffer> expression_;
};

}  // namespace tallow::tasks
