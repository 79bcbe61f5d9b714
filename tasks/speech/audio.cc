#include "tasks/speech/audio.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "miniaudio.h"
#include "runtime/platform/streams.h"
#include "speex_resampler.h"
#include "tasks/failure.h"

namespace tallow::tasks {
namespace {

constexpr size_t kBlockFrames = 4096;

}  // namespace

void AudioFormat::Check() const {
  if (rate >= 1000 && rate <= 768'000 && channels >= 1 && channels <= 254) return;
  throw Failure(Error::kBadData,
                Text("the audio has ", rate, " samples a second in ", channels, " channel(s)"),
                "the rate must be from 1,000 to 768,000, with 1 to 254 channels",
                "check the two, or convert the audio");
}

struct AudioFile::Decoder {
  ~Decoder() {
    if (is_open) ma_decoder_uninit(&state);
  }

  ma_decoder state = {};
  bool is_open = false;
};

AudioFile::AudioFile(const char* path) : path_(path), decoder_(std::make_unique<Decoder>()) {
  // miniaudio would only say that the file is invalid.
  const os::Stream file = os::OpenStream(path);
  if (file == nullptr) {
    throw Failure(Error::kFileAccess, Text("cannot read '", path, "': ", std::strerror(errno)),
                  "the path is wrong, or the file's permissions forbid it",
                  "check the path and the permissions");
  }
  const ma_decoder_config config = ma_decoder_config_init(ma_format_f32, 0, 0);
#ifdef _WIN32
  decoder_->is_open =
      ma_decoder_init_file_w(os::WidePath(path).data(), &config, &decoder_->state) == MA_SUCCESS;
#else
  decoder_->is_open = ma_decoder_init_file(path, &config, &decoder_->state) == MA_SUCCESS;
#endif
  if (!decoder_->is_open) {
    throw Failure(Error::kForeignFile, Text("cannot read '", path, "' as audio"),
                  "it is damaged, or is no WAV, AIFF, FLAC or MP3 file",
                  "convert it, as with: ffmpeg -i FILE audio.wav");
  }
  format().Check();
}

AudioFile::~AudioFile() = default;

AudioFormat AudioFile::format() const {
  return {decoder_->state.outputSampleRate, decoder_->state.outputChannels};
}

Span<const float> AudioFile::Read() {
  const size_t channels = decoder_->state.outputChannels;
  samples_.resize(kBlockFrames * channels);
  ma_uint64 frames = 0;
  const ma_result result =
      ma_decoder_read_pcm_frames(&decoder_->state, samples_.data(), kBlockFrames, &frames);
  if (result != MA_SUCCESS && result != MA_AT_END) {
    throw Failure(Error::kDamagedFile,
                  Text("cannot read all of '", path_, "': ", ma_result_description(result)),
                  "it is damaged", "copy or record it again");
  }
  return {samples_.data(), static_cast<size_t>(frames) * channels};
}

Resampler::Resampler(AudioFormat from, int64_t rate) : from_(from) {
  from.Check();
  if (from.rate == rate) return;
  SpeexResamplerState* filter =
      speex_resampler_init(1, static_cast<uint32_t>(from.rate), static_cast<uint32_t>(rate),
                           SPEEX_RESAMPLER_QUALITY_DESKTOP, nullptr);
  if (filter == nullptr) throw std::bad_alloc();
  filter_.reset(filter, speex_resampler_destroy);
  speex_resampler_skip_zeros(filter);
}

void Resampler::Filter(Span<const float> mono, std::vector<float>& result) {
  if (filter_ == nullptr) {
    result.insert(result.end(), mono.begin(), mono.end());
    return;
  }
  for (size_t done = 0; done < mono.size();) {
    float block[kBlockFrames];
    auto read = static_cast<uint32_t>(mono.size() - done);
    uint32_t written = kBlockFrames;
    speex_resampler_process_float(filter_.get(), 0, mono.data() + done, &read, block, &written);
    result.insert(result.end(), block, block + written);
    done += read;
  }
}

void Resampler::Convert(Span<const float> samples, std::vector<float>& result) {
  // Far more than 1 is no sound, but samples that were not scaled.
  if (!std::all_of(samples.begin(), samples.end(), [](float x) { return std::fabs(x) <= 64; })) {
    throw Failure(Error::kBadData, "the audio has samples that are NaN, or far outside -1 to 1",
                  "it is damaged, or its integers were not scaled",
                  "divide 16-bit samples by 32,768");
  }
  const auto channels = static_cast<size_t>(from_.channels);
  std::vector<float> mono;
  for (const float* frame = samples.begin(); frame != samples.end();) {
    for (mono.clear(); frame != samples.end() && mono.size() < kBlockFrames; frame += channels)
      mono.push_back(std::accumulate(frame, frame + channels, 0.0F) / static_cast<float>(channels));
    Filter(mono, result);
  }
}

void Resampler::Finish(std::vector<float>& result) {
  if (filter_ != nullptr)
    Filter(std::vector<float>(speex_resampler_get_input_latency(filter_.get())), result);
}

}  // namespace tallow::tasks
