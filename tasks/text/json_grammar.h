// JSON's own values as parts of a grammar. Each function takes the state that follows.
#pragma once

#include "tasks/text/grammar.h"

namespace tallow::tasks {

class JsonGrammar : public Grammar {
 public:
  JsonGrammar();

  // With at most one space after it, so that a model cannot go on writing blanks.
  State Separator(std::string_view mark, State next);
  // The lengths count characters. A negative `most` is no bound.
  State String(int64_t least, int64_t most, State next);
  State AnyNumber(State next);
  // From `least` to `most`, which count units of the last of so many decimals.
  State NumberWithin(int64_t least, int64_t most, int decimals, State next);

 private:
  State Digits(int least, int most, State next);
  State Magnitude(uint64_t least, uint64_t most, int decimals, State next);
  State DigitsWithin(const std::string& least, const std::string& most, size_t whole, State next);

  State character_;  // a rule
};

}  // namespace tallow::tasks
