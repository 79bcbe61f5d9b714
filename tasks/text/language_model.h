// The method "decode", and the tokens whose keys and values its cache holds.
#pragma once

#include "tasks/model.h"
#include "tasks/text/vocabulary.h"

namespace tallow::tasks {

class LanguageModel {
 public:
  explicit LanguageModel(Model& model);

  size_t context() const { return context_; }
  size_t vocabulary_size() const { return vocabulary_size_; }
  const Ids& held() const { return held_; }
  // How many tokens it has run in all.
  uint64_t computed() const { return computed_; }

  // Runs one chunk of what the cache lacks. Once that is the last, it gives the next token's
  // logits, and before that nothing.
  Span<float> Advance(const Ids& tokens);
  Span<float> Predict(const Ids& tokens);
  // The log-probability of each token but the first.
  std::vector<float> Score(const Ids& tokens);

  // After something else has changed the cache.
  void Assume(Ids held) { held_ = std::move(held); }
  // Throws unless each is in the vocabulary, and all fit the context.
  void CheckTokens(const Ids& tokens) const;

 private:
  // Gives the logits of the last `rows`.
  Span<float> Feed(Span<const int32_t> tokens, size_t rows);

  Model& model_;
  size_t context_;
  size_t chunk_;
  size_t vocabulary_size_;
  Ids held_;
  uint64_t computed_ = 0;
};

}  // namespace tallow::tasks
