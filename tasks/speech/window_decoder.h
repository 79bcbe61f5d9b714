// Turns one window of audio into tokens of text between tokens of time, as Whisper's protocol has
// it.
#pragma once

#include <map>

#include "tasks/text/language_model.h"
#include "tasks/text/reply.h"

namespace tallow::tasks {

class WindowDecoder {
 public:
  // An empty language is detected.
  WindowDecoder(Model& model, std::string language, bool translates);

  size_t window() const { return window_; }
  // In samples. Negative unless it is a token of time.
  int64_t TimeOf(int32_t id) const { return int64_t{id - first_time_} * samples_per_time_; }
  // Empty until it is known.
  const std::string& language() const { return language_; }
  // For a new recording.
  void Forget() { language_ = given_language_; }

  // Of at most a window. Nothing if it has no speech.
  Ids Decode(Span<const float> samples);

 private:
  struct Attempt {
    Ids tokens;
    float mean_log_probability;
    bool has_ended;
  };

  // Gives the probability that there is no speech.
  float Listen(Span<const float> samples, std::string& language);
  void ApplyRules(Span<float> logits, Span<const int32_t> written) const;
  Attempt Write(Ids prompt, float temperature);

  Model& model_;
  LanguageModel language_model_;
  GenerationSettings settings_;
  std::map<std::string, int32_t> languages_;
  std::string given_language_;
  std::string language_;
  size_t window_;
  int64_t samples_per_time_;
  int32_t start_;
  int32_t end_;
  int32_t task_;
  int32_t no_speech_;
  int32_t first_time_;
  size_t latest_first_time_;
};

}  // namespace tallow::tasks
