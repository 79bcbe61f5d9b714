// Reads tokenizer.json. docs/safety.md lists its limits.
#pragma once

#include "tasks/json.h"
#include "tasks/text/vocabulary.h"

namespace tallow::tasks {

inline constexpr size_t kMostTokenizerBytes = size_t{256} << 20;
inline constexpr int32_t kMostTokens = 1 << 22;
inline constexpr size_t kMostTokenBytes = 4096;
inline constexpr size_t kMostPatternBytes = 1 << 16;
inline constexpr size_t kMostSteps = 64;
// Oniguruma counts in ints, and a text grows as it is normalized.
inline constexpr size_t kMostTextBytes = size_t{256} << 20;

struct TokenizerFile {
  explicit TokenizerFile(std::string_view text);

  // Without the vocabulary and the merges, which would take ten times the memory in it.
  Json json;
  StringList tokens;
  Ids ids;
  std::vector<double> scores;  // of Unigram
  StringList merges;           // the left and right of each
};

[[noreturn]] void RefuseTokenizer(std::string_view reason);
[[noreturn]] void RefusePart(std::string_view role, std::string_view type);
// Throws if a step has made a text far longer than any real one does.
void CheckGrowth(size_t before, size_t after);

// The parts of a normalizer or the like, with each Sequence spread out. `list` is its member.
std::vector<const Json*> StepsOf(const Json& part, const char* list);
int32_t IdOf(const Json& number);
// A string of limited length.
std::string ShortText(const Json& object, const char* key, const char* fallback = "");
// Whether a Metaspace puts its character before the text: "always", "first" or "never".
std::string PrependScheme(const Json& metaspace);

}  // namespace tallow::tasks
