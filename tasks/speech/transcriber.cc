#include "tasks/speech/transcriber.h"

#include <algorithm>

#include "tasks/speech/loudness.h"
#include "tasks/text/jinja/value.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {

Transcriber::Transcriber(const tallow_program* program, const tallow_transcriber_options& options)
    : model_(program, "transcribe", options.threads, options.device),
      decoder_(model_, options.language != nullptr ? options.language : "",
               options.translates != 0),
      tokenizer_(Tokenizer::Parse(MetadataOf(program, kTokenizerKey))),
      rate_(model_.Count("rate", 1000, 768'000)) {}

void Transcriber::Reset() {
  file_.reset();
  resampler_.reset();
  samples_.clear();
  segments_.clear();
  position_ = used_ = 0;
  is_finished_ = false;
  decoder_.Forget();
  model_.Resume();
}

void Transcriber::Open(const char* path) {
  Reset();
  resampler_.emplace(file_.emplace(path).format(), rate_);
  is_finished_ = true;
}

void Transcriber::Feed(Span<const float> samples, AudioFormat format) {
  if (is_finished_) Reset();
  if (!resampler_ || !(resampler_->format() == format)) {
    Resampler next(format, static_cast<int64_t>(rate_));
    if (resampler_) resampler_->Finish(samples_);
    resampler_ = std::move(next);
  }
  resampler_->Convert(samples, samples_);
}

void Transcriber::Finish() {
  if (resampler_ && !is_finished_) resampler_->Finish(samples_);
  is_finished_ = true;
}

void Transcriber::ReadFile() {
  while (file_ && resampler_ && Waiting().size() < decoder_.window()) {
    const Span<const float> samples = file_->Read();
    resampler_->Convert(samples, samples_);
    if (!samples.empty()) continue;
    resampler_->Finish(samples_);
    file_.reset();
  }
}

const Transcriber::Segment* Transcriber::Next() try {
  while (segments_.empty()) {
    model_.CheckNotCancelled();
    ReadFile();
    const size_t count = std::min(Waiting().size(), decoder_.window());
    if (count == 0 || (count < decoder_.window() && !is_finished_)) return nullptr;
    const size_t done = Transcribe({Waiting().data(), count});
    position_ += done;
    used_ += done;
    if (2 * used_ < samples_.size()) continue;
    samples_.erase(samples_.begin(),
                   samples_.begin() + static_cast<ptrdiff_t>(std::exchange(used_, 0)));
  }
  given_ = std::move(segments_.front());
  segments_.pop_front();
  return &given_;
} catch (...) {
  Reset();
  throw;
}

size_t Transcriber::Transcribe(Span<const float> window) {
  if (LacksSpeech(window, rate_)) return window.size();
  const Ids tokens = decoder_.Decode(window);
  const auto time_at = [&](size_t i) {
    return std::min(static_cast<size_t>(decoder_.TimeOf(tokens[i])), window.size());
  };
  const auto is_time = [&](size_t i) { return decoder_.TimeOf(tokens[i]) >= 0; };
  size_t first = 0;  // the time that opens the current segment
  for (size_t i = 1; i < tokens.size(); ++i) {
    if (!is_time(i)) continue;
    AddSegment({&tokens[first + 1], i - first - 1}, window, time_at(first), time_at(i));
    first = i;
  }
  if (tokens.size() < 2 || (first + 1 == tokens.size() && !is_time(first - 1)))
    return window.size();
  // The last segment goes on past the window, so the next window begins with it.
  const size_t closed = first > 0 ? time_at(is_time(first - 1) ? first - 1 : first) : 0;
  if (closed > 0) return closed;
  AddSegment({tokens.data() + first + 1, tokens.size() - first - 1}, window, time_at(first),
             window.size());
  return window.size();
}

void Transcriber::AddSegment(Span<const int32_t> tokens, Span<const float> window, size_t start,
                             size_t end) {
  const std::string text = Text(jinja::Strip(tokenizer_->Decode(tokens), true, true));
  // A model's times may be a second off.
  const size_t first = start - std::min(start, rate_);
  bool has_word = false;
  ForEachCharacter(text, [&](char32_t c, std::string_view) { has_word |= IsWord(c); });
  if (!has_word || start >= window.size() ||
      LacksSpeech({window.data() + first, std::min(end + rate_, window.size()) - first}, rate_))
    return;
  // After a long silence, the model says that the speech began with it.
  size_t quiet = rate_;
  while (start + quiet + rate_ < end && LacksSpeech({window.data() + start, quiet + rate_}, rate_))
    quiet += rate_;
  start += quiet - rate_;
  const auto seconds = [&](size_t at) {
    return static_cast<double>(position_ + at) / static_cast<double>(rate_);
  };
  segments_.push_back({text, decoder_.language(), seconds(start), seconds(end)});
}

}  // namespace tallow::tasks
