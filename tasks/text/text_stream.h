// Turns a reply's tokens into text as they come.
#pragma once

#include "tasks/text/tokenizer.h"

namespace tallow::tasks {

// It holds back a character until it is whole, and what may begin a stop string until it does not.
class TextStream {
 public:
  // The tokens `before` are not shown, but may decide a space.
  TextStream(const Tokenizer& tokenizer, std::vector<std::string> stops, Ids before = {});

  void Add(int32_t id);
  // Nothing is held back from now on.
  void Finish();
  // What has become certain since the last call.
  std::string Take();

  bool has_met_stop() const { return has_met_stop_; }
  // All that has been taken, as a chat template is to see it.
  std::string Guarded() const;

 private:
  void Decode(bool is_last);

  const Tokenizer& tokenizer_;
  std::vector<std::string> stops_;
  Ids window_;  // the tokens of the last piece of text, and then those that are held back
  size_t decoded_;
  std::string text_;
  size_t taken_ = 0;
  std::vector<size_t> added_tokens_;  // where they begin in the text
  bool has_met_stop_ = false;
  bool has_ended_ = false;
};

}  // namespace tallow::tasks
