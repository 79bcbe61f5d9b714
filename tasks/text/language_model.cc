#include "tasks/text/language_model.h"

#include <algorithm>
#include <numeric>

#include "tasks/text/sampler.h"

namespace tallow::tasks {

LanguageModel::LanguageModel(Model& model)
    : model_(model),
      context_(model.Count("context", 2, 1 << 24)),
      chunk_(model.Count("chunk", 1, context_)),
      vocabulary_size_(model.ResultWidth("decode")) {}

Span<float> LanguageModel::Feed(Span<const int32_t> tokens, size_t rows) {
  const std::vector<int64_t> ids(tokens.begin(), tokens.end());
  std::vector<int64_t> positions(ids.size());
  std::vector<int64_t> kept(rows);
  std::iota(positions.begin(), positions.end(), held_.size());
  std::iota(kept.begin(), kept.end(), ids.size() - rows);
  const auto count = static_cast<int64_t>(ids.size());
  const Span<float> logits = model_.Run("decode",
                                        {ViewOf(ids, {1, count}), ViewOf(positions, {count}),
                                         ViewOf(kept, {static_cast<int64_t>(rows)})},
                                        rows * vocabulary_size_);
  held_.insert(held_.end(), tokens.begin(), tokens.end());
  computed_ += ids.size();
  return logits;
}

Span<float> LanguageModel::Advance(const Ids& tokens) {
  // The last token runs again if it is held, as its logits are gone.
  held_.erase(std::mismatch(held_.begin(), held_.end(), tokens.begin(), tokens.end() - 1).first,
              held_.end());
  const size_t left = tokens.size() - held_.size();
  const Span<float> logits = Feed({tokens.data() + held_.size(), std::min(left, chunk_)}, 1);
  return left <= chunk_ ? logits : Span<float>();
}

Span<float> LanguageModel::Predict(const Ids& tokens) {
  for (;;) {
    if (const Span<float> logits = Advance(tokens); !logits.empty()) return logits;
  }
}

std::vector<float> LanguageModel::Score(const Ids& tokens) {
  // Each row of logits takes up to a megabyte.
  constexpr size_t kMostRows = 64;
  CheckTokens(tokens);
  std::vector<float> scores;
  for (held_.clear(); held_.size() + 1 < tokens.size();) {
    const size_t rows = std::min({tokens.size() - 1 - held_.size(), chunk_, kMostRows});
    const float* logits = Feed({tokens.data() + held_.size(), rows}, rows).data();
    for (size_t row = 0; row < rows; ++row, logits += vocabulary_size_)
      scores.push_back(logits[tokens[scores.size() + 1]] - LogSumExp({logits, vocabulary_size_}));
  }
  return scores;
}

void LanguageModel::CheckTokens(const Ids& tokens) const {
  if (tokens.size() > context_) {
    throw Failure(Error::kInputShape,
                  Text(tokens.size(), " tokens do not fit the model's context of ", context_),
                  "the context is fixed when the model is compiled",
                  "give less text, or compile the model with a larger context");
  }
  for (const int32_t id : tokens) {
    if (static_cast<size_t>(id) < vocabulary_size_) continue;
    throw Failure(Error::kBadData, Text("the model has no token ", id),
                  Text("its tokens are numbered from 0 to ", vocabulary_size_ - 1),
                  "use the model's own tokenizer");
  }
}

}  // namespace tallow::tasks
