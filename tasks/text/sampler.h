// Chooses the next token from a model's logits, in the order of steps that `transformers` has.
#pragma once

#include <random>

#include "runtime/core/span.h"
#include "tasks/text/vocabulary.h"

namespace tallow::tasks {

struct Sampling {
  // Throws unless each is in its range.
  void Check() const;

  float temperature = 0;  // 0 takes the likeliest token
  int32_t top_k = 0;      // 0 keeps all
  float top_p = 1;
  float min_p = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
};

// The largest, which is minus infinity if no token is allowed. Throws on NaN and infinity.
float LargestLogit(Span<const float> logits);
float LogSumExp(Span<const float> logits);
// Ids that the logits lack are ignored.
void Suppress(Span<float> logits, Span<const int32_t> ids);
// Suppresses each token that would end a run of this length that the history has.
void SuppressRepeats(Span<float> logits, Span<const int32_t> history, size_t length);

class Sampler {
 public:
  Sampler(const Sampling& sampling, uint64_t seed) : sampling_(sampling), random_(seed) {}

  // The repetition penalty counts all of the history, and the others its last `replied` tokens.
  void Penalize(Span<float> logits, Span<const int32_t> history, size_t replied) const;
  // kNoToken if none is allowed.
  int32_t Choose(Span<const float> logits);

 private:
  struct Candidate {
    float weight;
    int32_t id;
  };

  void KeepTopP();

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<Candidate> candidates_;
};

}  // namespace tallow::tasks
