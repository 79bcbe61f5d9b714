// The second step of tokenizing: from text to words.
#pragma once

#include <functional>
#include <vector>

#include "tasks/json.h"

namespace tallow::tasks {

struct Word {
  std::string_view text;
  bool is_first;  // it starts where the caller's text does
};

class PreTokenizer {
 public:
  using Sink = std::function<void(Word)>;
  using Step = std::function<void(Word, const Sink&)>;

  explicit PreTokenizer(const Json& description);
  // No word is empty.
  void Split(Word text, const Sink& sink) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace tallow::tasks
