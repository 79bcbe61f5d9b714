#include "tasks/speech/window_decoder.h"

#include <algorithm>
#include <cmath>

namespace tallow::tasks {
namespace {

// Whether its end is one phrase over and over.
bool IsLooping(const Ids& all, int32_t first_time) {
  Ids words;
  std::copy_if(all.begin(), all.end(), std::back_inserter(words),
               [&](int32_t id) { return id < first_time; });
  for (size_t period = 1; period <= 40; ++period) {
    const auto repeated = static_cast<ptrdiff_t>(std::max<size_t>(48, 4 * period));
    if (words.size() >= repeated + period &&
        std::equal(words.rbegin(), words.rbegin() + repeated,
                   words.rbegin() + static_cast<ptrdiff_t>(period)))
      return true;
  }
  return false;
}

}  // namespace

WindowDecoder::WindowDecoder(Model& model, std::string language, bool translates)
    : model_(model),
      language_model_(model),
      settings_(model.settings()),
      languages_(model.settings().at("languages")),
      given_language_(std::move(language)),
      language_(given_language_),
      window_(model.Count("window", 1000, 1 << 26)),
      samples_per_time_(static_cast<int64_t>(model.Count("samples_per_time", 1, window_))),
      latest_first_time_(model.Count("latest_first_time", 0, 1 << 22)) {
  const auto token = [&](const char* key) {
    return static_cast<int32_t>(model.Count(key, 0, language_model_.vocabulary_size() - 1));
  };
  start_ = token("start_token");
  end_ = token("end_token");
  task_ = token(translates ? "translate_token" : "transcribe_token");
  no_speech_ = token("no_speech_token");
  first_time_ = token("first_time_token");
  for (const auto& [code, id] : languages_) language_model_.CheckTokens({id});
  if (languages_.empty() ? !language_.empty() && language_ != "en"
                         : !language_.empty() && languages_.count(language_) == 0) {
    std::string known = languages_.empty() ? " en" : "";
    for (const auto& [code, id] : languages_) known += " " + code;
    throw Failure(Error::kBadCall,
                  Text("the model has no language '", language_.substr(0, 40), "'"),
                  "languages are named by codes",
                  Text("leave it out to have it detected, or choose from:", known));
  }
}

float WindowDecoder::Listen(Span<const float> samples, std::string& language) {
  std::vector<float> padded(samples.begin(), samples.end());
  padded.resize(window_ + TALLOW_PADDING);
  language_model_.Assume({});
  model_.Run("encode", {ViewOf(padded, {static_cast<int64_t>(window_)})});
  const Span<float> logits = language_model_.Predict({start_});
  const auto likeliest = std::max_element(
      languages_.begin(), languages_.end(),
      [&](const auto& a, const auto& b) { return logits[a.second] < logits[b.second]; });
  if (language.empty()) language = languages_.empty() ? "en" : likeliest->first;
  return std::exp(logits[no_speech_] - LogSumExp(logits));
}

// A time comes first. Then they come in pairs, an end and a start, and never go back.
void WindowDecoder::ApplyRules(Span<float> logits, Span<const int32_t> written) const {
  const auto first_time = static_cast<size_t>(first_time_);
  const auto suppress = [&](size_t first, size_t end) {
    end = std::min(end, logits.size());
    std::fill(logits.begin() + std::min(first, end), logits.begin() + end, -INFINITY);
  };
  Suppress(logits, settings_.suppressed);
  if (written.empty()) {
    suppress(0, first_time);
    return suppress(first_time + latest_first_time_ + 1, SIZE_MAX);
  }
  const auto is_time = [&](int32_t id) { return id >= first_time_; };
  const bool follows_time = is_time(written[written.size() - 1]);
  const bool has_closed =
      follows_time && written.size() > 1 && !is_time(written[written.size() - 2]);
  if (follows_time) has_closed ? suppress(0, end_) : suppress(first_time, SIZE_MAX);
  const int32_t latest = *std::max_element(written.begin(), written.end());
  suppress(first_time, latest + (has_closed ? 0 : 1));
  const Span<const float> times = {&logits[first_time], logits.size() - first_time};
  if (LogSumExp(times) > LargestLogit({logits.data(), first_time})) suppress(0, first_time);
}

WindowDecoder::Attempt WindowDecoder::Write(Ids tokens, float temperature) {
  Sampler sampler({temperature}, 0);
  const size_t prompt = tokens.size();
  Attempt attempt = {{}, 0, false};
  while (tokens.size() < language_model_.context() && !IsLooping(attempt.tokens, first_time_)) {
    const Span<float> logits = language_model_.Predict(tokens);
    ApplyRules(logits, attempt.tokens);
    const int32_t id = sampler.Choose(logits);
    if (id != kNoToken) attempt.mean_log_probability += logits[id] - LogSumExp(logits);
    attempt.has_ended = id == end_ || id == kNoToken;
    if (attempt.has_ended) break;
    tokens.push_back(id);
    attempt.tokens.push_back(id);
  }
  attempt.mean_log_probability /= static_cast<float>(tokens.size() - prompt + 1);
  return attempt;
}

Ids WindowDecoder::Decode(Span<const float> samples) {
  std::string language = language_;
  const float no_speech = Listen(samples, language);
  const Ids prompt = languages_.empty() ? Ids{start_} : Ids{start_, languages_.at(language), task_};
  Attempt attempt = Write(prompt, 0);
  // Whisper's own rule has 0.6. But knocks and swells of noise get from 0.3 on, and speech about
  // 0.1.
  if (no_speech > 0.3F && (attempt.mean_log_probability < -1 || !attempt.has_ended)) return {};
  for (int step = 1; step <= 5 && IsLooping(attempt.tokens, first_time_); ++step)
    attempt = Write(prompt, 0.2F * static_cast<float>(step));
  language_ = language;
  return std::move(attempt.tokens);
}

}  // namespace tallow::tasks
