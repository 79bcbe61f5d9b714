// Chat, speech and embeddings for C++17: a thin, owning layer over tallow/tasks.h.
#pragma once

#include <functional>
#include <string_view>

#include "tallow/tallow.hpp"
#include "tallow/tasks.h"

namespace tallow {
inline namespace v1 {
namespace detail {

template <typename T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

template <typename T, typename Function, typename... Arguments>
Handle<T> Create(void (*free)(T*), Function create, Arguments... arguments) {
  T* created = nullptr;
  Check(create(arguments..., &created));
  return {created, free};
}

template <typename Result, typename Function, typename... Arguments>
Result Fetch(Function function, Arguments... arguments) {
  typename Result::value_type* data = nullptr;
  size_t count = 0;
  Check(function(arguments..., &data, &count));
  const Handle<void> owner(data, tallow_tasks_free);
  return Result(data, data + count);
}

inline const char* OrNull(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

}  // namespace detail

// Gives the ids and the text that the `tokenizers` library does. Threads may share it.
class Tokenizer {
 public:
  // Of a tokenizer.json.
  explicit Tokenizer(const std::string& path)
      : handle_(detail::Create(tallow_tokenizer_free, tallow_tokenizer_load, path.c_str())) {}
  explicit Tokenizer(const Program& program)
      : handle_(detail::Create(tallow_tokenizer_free, tallow_tokenizer_create, program.handle())) {}

  std::vector<int32_t> Encode(std::string_view text) const {
    return detail::Fetch<std::vector<int32_t>>(tallow_tokenizer_encode, handle_.get(), text.data(),
                                               text.size());
  }
  std::string Decode(const std::vector<int32_t>& ids) const {
    return detail::Fetch<std::string>(tallow_tokenizer_decode, handle_.get(), ids.data(),
                                      ids.size());
  }

 private:
  detail::Handle<tallow_tokenizer> handle_;
};

// As tallow_reply_options. What is left empty is as the model's files say.
struct ReplyOptions {
  float temperature = tallow_reply_defaults().temperature;
  size_t max_tokens = SIZE_MAX;
  std::optional<uint64_t> seed;
  std::optional<std::string> json_schema;
  std::optional<int32_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::vector<std::string> stop;
};

class Chat {
 public:
  explicit Chat(const Program& program, const std::optional<std::string>& system = {},
                int threads = 0, Device device = Device::kAuto)
      : handle_(Open(program, {sizeof(tallow_chat_options), threads, detail::OrNull(system),
                               static_cast<int64_t>(device)})) {}

  DeviceInfo device() { return detail::DeviceOf(tallow_chat_device, handle_.get()); }

  // Gives the whole reply, and each piece to `show` as it comes.
  std::string Reply(std::string_view text, const ReplyOptions& options = {},
                    const std::function<void(std::string_view)>& show = {}) {
    std::vector<const char*> stops;
    stops.reserve(options.stop.size());
    for (const std::string& stop : options.stop) stops.push_back(stop.c_str());
    const tallow_reply_options given = {sizeof(given),
                                        options.temperature,
                                        options.top_k.value_or(TALLOW_MODEL_DEFAULT),
                                        options.top_p.value_or(TALLOW_MODEL_DEFAULT),
                                        options.min_p.value_or(TALLOW_MODEL_DEFAULT),
                                        options.repetition_penalty.value_or(TALLOW_MODEL_DEFAULT),
                                        options.presence_penalty,
                                        options.frequency_penalty,
                                        options.max_tokens,
                                        options.seed ? &*options.seed : nullptr,
                                        stops.data(),
                                        stops.size(),
                                        detail::OrNull(options.json_schema)};
    detail::Check(tallow_chat_begin(handle_.get(), text.data(), text.size(), &given));
    std::string whole;
    for (tallow_text piece = {};;) {
      detail::Check(tallow_chat_next(handle_.get(), &piece));
      if (piece.data == nullptr) return whole;
      whole.append(piece.data, piece.size);
      if (show && piece.size > 0) show({piece.data, piece.size});
    }
  }

  // From any thread: ends the reply soon.
  void Cancel() { tallow_chat_cancel(handle_.get()); }

  tallow_chat_info Info() const {
    tallow_chat_info info = {};
    detail::Check(tallow_chat_describe(handle_.get(), &info));
    return info;
  }

  // The log-probability of each token but the first.
  std::vector<float> Score(const std::vector<int32_t>& tokens) {
    std::vector<float> scores(std::max<size_t>(tokens.size(), 1) - 1);
    detail::Check(tallow_chat_score(handle_.get(), tokens.data(), tokens.size(), scores.data()));
    return scores;
  }

  void Reset() { detail::Check(tallow_chat_reset(handle_.get())); }
  void Save(const std::string& path) {
    detail::Check(tallow_chat_save(handle_.get(), path.c_str()));
  }
  void Restore(const std::string& path) {
    detail::Check(tallow_chat_restore(handle_.get(), path.c_str()));
  }

 private:
  static detail::Handle<tallow_chat> Open(const Program& program,
                                          const tallow_chat_options& options) {
    return detail::Create(tallow_chat_free, tallow_chat_create, program.handle(), &options);
  }

  detail::Handle<tallow_chat> handle_;
};

struct Segment {
  std::string text;
  double start;  // in seconds
  double end;
  std::string language;
};

class Transcriber {
 public:
  // Without a language, it is detected in each recording.
  explicit Transcriber(const Program& program, int threads = 0,
                       const std::optional<std::string>& language = {}, bool translates = false,
                       Device device = Device::kAuto)
      : handle_(
            Open(program, {sizeof(tallow_transcriber_options), threads, detail::OrNull(language),
                           translates ? 1 : 0, static_cast<int64_t>(device)})) {}

  DeviceInfo device() { return detail::DeviceOf(tallow_transcriber_device, handle_.get()); }

  // Of a WAV, AIFF, FLAC or MP3 file. Each segment also goes to `show` as it comes.
  std::vector<Segment> Transcribe(const std::string& path,
                                  const std::function<void(const Segment&)>& show = {}) {
    detail::Check(tallow_transcriber_open(handle_.get(), path.c_str()));
    return Collect(show);
  }

  // Adds frames of interleaved samples, and gives the segments that are now certain.
  std::vector<Segment> Feed(const float* samples, size_t frames, int rate = 16'000,
                            int channels = 1) {
    detail::Check(tallow_transcriber_feed(handle_.get(), samples, frames, rate, channels));
    return Collect({});
  }

  // Ends the recording, and gives the rest.
  std::vector<Segment> Finish() {
    detail::Check(tallow_transcriber_finish(handle_.get()));
    return Collect({});
  }

  // From any thread: makes the work on this recording fail soon.
  void Cancel() { tallow_transcriber_cancel(handle_.get()); }

 private:
  static detail::Handle<tallow_transcriber> Open(const Program& program,
                                                 const tallow_transcriber_options& options) {
    return detail::Create(tallow_transcriber_free, tallow_transcriber_create, program.handle(),
                          &options);
  }

  std::vector<Segment> Collect(const std::function<void(const Segment&)>& show) {
    std::vector<Segment> segments;
    for (tallow_segment next = {};;) {
      detail::Check(tallow_transcriber_next(handle_.get(), &next));
      if (next.text.data == nullptr) return segments;
      segments.push_back({{next.text.data, next.text.size}, next.start, next.end, next.language});
      if (show) show(segments.back());
    }
  }

  detail::Handle<tallow_transcriber> handle_;
};

class Embedder {
 public:
  explicit Embedder(const Program& program, int threads = 0, Device device = Device::kAuto)
      : handle_(detail::Create(tallow_embedder_free, tallow_embedder_create_on, program.handle(),
                               threads, static_cast<int64_t>(device))) {}

  DeviceInfo device() { return detail::DeviceOf(tallow_embedder_device, handle_.get()); }

  // [texts, width]
  Tensor Embed(const std::vector<std::string>& texts) {
    std::vector<tallow_text> views;
    views.reserve(texts.size());
    for (const std::string& text : texts) views.push_back({text.data(), text.size()});
    Tensor vectors({static_cast<int64_t>(texts.size()),
                    static_cast<int64_t>(tallow_embedder_width(handle_.get()))});
    detail::Check(
        tallow_embedder_embed(handle_.get(), views.data(), views.size(), vectors.data<float>()));
    return vectors;
  }

 private:
  detail::Handle<tallow_embedder> handle_;
};

}  // namespace v1
}  // namespace tallow
