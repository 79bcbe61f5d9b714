// Moves a window through a recording of any length, and gives its segments.
#pragma once

#include <deque>
#include <optional>

#include "tasks/speech/audio.h"
#include "tasks/speech/window_decoder.h"

namespace tallow::tasks {

// tallow/tasks.h says what each call does.
class Transcriber {
 public:
  struct Segment {
    std::string text;
    std::string language;
    double start;
    double end;
  };

  Transcriber(const tallow_program* program, const tallow_transcriber_options& options);

  tallow_executor* executor() const { return model_.executor(); }

  void Open(const char* path);
  void Feed(Span<const float> samples, AudioFormat format);
  void Finish();
  // Null until there is more audio.
  const Segment* Next();
  void Cancel() { model_.Cancel(); }
  void Reset();

 private:
  Span<const float> Waiting() const { return {samples_.data() + used_, samples_.size() - used_}; }
  void ReadFile();
  // Gives how many samples it has dealt with.
  size_t Transcribe(Span<const float> window);
  void AddSegment(Span<const int32_t> tokens, Span<const float> window, size_t start, size_t end);

  Model model_;
  WindowDecoder decoder_;
  std::unique_ptr<const Tokenizer> tokenizer_;
  size_t rate_;
  std::optional<AudioFile> file_;
  std::optional<Resampler> resampler_;
  std::vector<float> samples_;
  size_t used_ = 0;
  uint64_t position_ = 0;  // of the first sample that waits, in the recording
  bool is_finished_ = false;
  std::deque<Segment> segments_;
  Segment given_;
};

}  // namespace tallow::tasks
