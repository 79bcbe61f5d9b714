// From audio as it comes to one channel at a model's rate.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/core/span.h"

struct SpeexResamplerState_;

namespace tallow::tasks {

struct AudioFormat {
  // Throws unless both are within the limits.
  void Check() const;
  bool operator==(const AudioFormat& other) const {
    return rate == other.rate && channels == other.channels;
  }

  int64_t rate;
  int64_t channels;
};

// A WAV, AIFF, FLAC or MP3 file, read a piece at a time.
class AudioFile {
 public:
  explicit AudioFile(const char* path);
  ~AudioFile();

  AudioFormat format() const;
  // Whole frames, which stay until the next call. Nothing at the end.
  Span<const float> Read();

 private:
  struct Decoder;

  std::string path_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<float> samples_;
};

class Resampler {
 public:
  Resampler(AudioFormat from, int64_t rate);

  AudioFormat format() const { return from_; }
  // Takes frames of interleaved channels. Throws on NaN and infinity, and then takes none.
  void Convert(Span<const float> samples, std::vector<float>& result);
  // Gives what the filter still holds.
  void Finish(std::vector<float>& result);

 private:
  void Filter(Span<const float> mono, std::vector<float>& result);

  AudioFormat from_;
  std::shared_ptr<SpeexResamplerState_> filter_;  // null for equal rates
};

}  // namespace tallow::tasks
