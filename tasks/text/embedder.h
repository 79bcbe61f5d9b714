// Turns texts into vectors. The method "embed" has the model's pooling and normalizing.
#pragma once

#include "tasks/model.h"
#include "tasks/text/tokenizer.h"

namespace tallow::tasks {

class Embedder {
 public:
  Embedder(const tallow_program* program, int threads, int64_t device);

  tallow_executor* executor() const { return model_.executor(); }

  size_t width() const { return width_; }
  // Writes `width` floats for each text.
  void Embed(Span<const std::string_view> texts, float* vectors);

 private:
  Ids TokensOf(std::string_view text) const;
  void EmbedSome(Span<const std::string_view> texts, float* vectors);

  Model model_;
  std::unique_ptr<const Tokenizer> tokenizer_;
  size_t width_;
  size_t most_tokens_;
  size_t most_texts_;
  int64_t padding_token_;
};

}  // namespace tallow::tasks
