// A conversation with a causal model, or single requests to an encoder-decoder.
#pragma once

#include "tasks/text/conversation.h"
#include "tasks/text/language_model.h"
#include "tasks/text/reply.h"

namespace tallow::tasks {

// tallow/tasks.h says what each call does.
class Chat {
 public:
  Chat(const tallow_program* program, const char* system, int threads, int64_t device);

  tallow_executor* executor() const { return model_.executor(); }

  void Begin(std::string_view text, const tallow_reply_options& options);
  // Null at the end.
  const std::string* Next();
  void Cancel() { model_.Cancel(); }
  tallow_chat_info Describe() const;

  std::vector<float> Score(const Ids& tokens) const;
  void Reset();
  void Save(const char* path);
  void Restore(const char* path);

 private:
  Ids PromptOf(const Messages& messages) const;
  // Drops the oldest turns until the prompt has at most so many tokens, or none is left.
  Ids Shorten(Messages& messages, size_t most) const;
  void Step();
  // Ends the reply where it is, and puts it among the messages.
  void Settle();

  Model model_;
  LanguageModel language_;
  std::unique_ptr<const Tokenizer> tokenizer_;
  ChatTemplate template_;
  GenerationSettings settings_;
  StringList spellings_;
  size_t source_length_;  // 0 for a causal model
  Messages system_;       // one or none
  Messages messages_;

  // Of the reply in progress. Its messages replace the others only once it has some text.
  std::unique_ptr<Reply> reply_;
  Messages asked_;
  Ids source_;  // until it is encoded
  Ids tokens_;
  std::string piece_;
  int32_t last_ending_ = TALLOW_COMPLETE;
  size_t last_token_count_ = 0;
};

}  // namespace tallow::tasks
