// One reply in the making: it takes logits, and gives tokens and text.
#pragma once

#include <optional>

#include "tallow/tasks.h"
#include "tasks/text/grammar.h"
#include "tasks/text/sampler.h"
#include "tasks/text/text_stream.h"

namespace tallow::tasks {

// What a model's own files say of how it writes.
struct GenerationSettings {
  explicit GenerationSettings(const Json& settings);

  Sampling sampling;
  Ids stop_tokens;
  Ids suppressed;
  Ids suppressed_at_first;
  size_t least_tokens;
  size_t no_repeat_length;
};

class Reply {
 public:
  // `spellings` has the vocabulary's, if the options have a schema. `before` is as for a
  // TextStream.
  Reply(const tallow_reply_options& options, const GenerationSettings& settings,
        const Tokenizer& tokenizer, const StringList& spellings, Ids before);

  // Adds a token to the history, or ends the reply.
  void Step(Span<float> logits, Ids& history);
  void End(int32_t ending);

  // TALLOW_UNFINISHED until it has ended.
  int32_t ending() const { return ending_; }
  size_t token_count() const { return token_count_; }
  TextStream& text() { return text_; }

 private:
  bool IsStop(int32_t id) const;
  void HoldTo(GrammarWalk& grammar, Span<float> logits) const;

  const GenerationSettings& settings_;
  const StringList& spellings_;
  Sampler sampler_;
  TextStream text_;
  std::optional<GrammarWalk> grammar_;
  size_t most_tokens_;
  size_t token_count_ = 0;
  int32_t ending_ = TALLOW_UNFINISHED;
};

}  // namespace tallow::tasks
