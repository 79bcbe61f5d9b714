#include "tallow/tasks.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>

#include "tasks/speech/transcriber.h"
#include "tasks/text/chat.h"
#include "tasks/text/embedder.h"

namespace tasks = tallow::tasks;
using tallow::Error;
using tasks::Failure;

extern "C" tallow_error* tallow_private_error(int32_t code, const char* message);

namespace {

template <typename Task>
struct Handle : Task {
  using Task::Task;
  std::atomic<bool> is_busy{false};
};

tallow_error* NewError(Error code, const char* message) {
  return tallow_private_error(static_cast<int32_t>(code), message);
}

template <typename Function>
tallow_error* Attempt(const Function& function) try {
  try {
    function();
    return nullptr;
  } catch (const tasks::Json::exception& exception) {
    tasks::RefuseSettings(tasks::ReasonOf(exception));
  }
} catch (const Failure& failure) {
  return NewError(failure.error(), failure.what());
} catch (const std::bad_alloc&) {
  return NewError(Error::kOutOfMemory,
                  "out of memory" TALLOW_CAUSE("the model or its input is too large")
                      TALLOW_FIX("make more memory available"));
} catch (const std::exception& exception) {
  char message[400];
  std::snprintf(message, sizeof(message),
                "%.200s" TALLOW_CAUSE("this is a fault in Tallow")
                    TALLOW_FIX("report it, with the model if you can"),
                exception.what());
  return NewError(Error::kInternal, message);
}

void Require(bool condition, const char* what = "a pointer that must not be null is null") {
  if (!condition)
    throw Failure(Error::kBadCall, what, "the calling code passed a wrong argument",
                  "correct the call");
}

template <typename Task, typename Function>
tallow_error* With(Task* task, const Function& function) {
  if (task == nullptr) return Attempt([] { Require(false); });
  if (task->is_busy.exchange(true, std::memory_order_acquire)) {
    return NewError(Error::kBusy,
                    "another call is in progress" TALLOW_CAUSE("this takes one call at a time")
                        TALLOW_FIX("give each thread its own; they can share one program"));
  }
  tallow_error* error = Attempt([&] { std::invoke(function, *task); });
  task->is_busy.store(false, std::memory_order_release);
  return error;
}

template <typename Task>
tallow_error* DescribeDevice(Task* task, tallow_device_info* info) {
  return With(task, [&](Task& own) { tasks::Check(tallow_executor_device(own.executor(), info)); });
}

// `make` gives a new object.
template <typename Object, typename Function>
tallow_error* Create(const void* source, Object** result, const Function& make) {
  if (result != nullptr) *result = nullptr;
  return Attempt([&] {
    Require(source != nullptr && result != nullptr);
    *result = make();
  });
}

// A caller may have been built against an older or a newer header, with a shorter or longer struct.
template <typename Options>
Options ReadOptions(const Options* given, Options options = {}) {
  if (given == nullptr) return options;
  Require(given->struct_size >= sizeof(size_t), "the options' struct_size is not set");
  std::memcpy(&options, given, std::min(given->struct_size, sizeof(Options)));
  return options;
}

template <typename T>
tallow::Span<const T> SpanOf(const T* data, size_t count) {
  Require(data != nullptr || count == 0);
  return {data, count};
}

std::string_view TextOf(const char* data, size_t size) {
  return {size > 0 ? SpanOf(data, size).data() : "", size};
}

// With a zero after it.
template <typename Container>
void Give(const Container& result, typename Container::value_type** data, size_t* count) {
  Require(data != nullptr && count != nullptr);
  *data =
      static_cast<typename Container::value_type*>(std::calloc(result.size() + 1, sizeof(**data)));
  if (*data == nullptr) throw std::bad_alloc();
  std::copy(result.begin(), result.end(), *data);
  *count = result.size();
}

}  // namespace

struct tallow_tokenizer {
  std::unique_ptr<const tasks::Tokenizer> own;
};
struct tallow_chat : Handle<tasks::Chat> {
  using Handle::Handle;
};
struct tallow_transcriber : Handle<tasks::Transcriber> {
  using Handle::Handle;
};
struct tallow_embedder : Handle<tasks::Embedder> {
  using Handle::Handle;
};

tallow_error* tallow_tokenizer_load(const char* path, tallow_tokenizer** tokenizer) {
  return Create(path, tokenizer,
                [&] { return new tallow_tokenizer{tasks::Tokenizer::Load(path)}; });
}

tallow_error* tallow_tokenizer_create(const tallow_program* program, tallow_tokenizer** tokenizer) {
  return Create(program, tokenizer, [&] {
    const std::string_view json = tasks::MetadataOf(program, tasks::kTokenizerKey);
    if (json.empty()) {
      throw Failure(Error::kBadCall, "the model has no tokenizer",
                    "it was compiled for tensors alone",
                    "give the path of a tokenizer.json, or a model from tallow-pretrained");
    }
    return new tallow_tokenizer{tasks::Tokenizer::Parse(json)};
  });
}

void tallow_tokenizer_free(tallow_tokenizer* tokenizer) { delete tokenizer; }

tallow_error* tallow_tokenizer_encode(const tallow_tokenizer* tokenizer, const char* text,
                                      size_t size, int32_t** ids, size_t* count) {
  return Attempt(
      [&] { Give(SpanOf(tokenizer, 1)[0].own->Encode(TextOf(text, size)), ids, count); });
}

tallow_error* tallow_tokenizer_decode(const tallow_tokenizer* tokenizer, const int32_t* ids,
                                      size_t count, char** text, size_t* size) {
  return Attempt(
      [&] { Give(SpanOf(tokenizer, 1)[0].own->Decode(SpanOf(ids, count)), text, size); });
}

void tallow_tasks_free(void* result) { std::free(result); }

// For compile_pretrained, and in no header. The request has a template, its variables and messages.
extern "C" TALLOW_API tallow_error* tallow_private_render(const char* request, char** text,
                                                          size_t* size) {
  return Attempt([&] {
    const tasks::Json json = tasks::ParseJson(request);
    const tasks::ChatTemplate own(json.at("template").get<std::string>(), json.at("variables"));
    Give(own.Render(tasks::MessagesOf(json.at("messages"))), text, size);
  });
}

tallow_error* tallow_chat_create(const tallow_program* program, const tallow_chat_options* options,
                                 tallow_chat** chat) {
  return Create(program, chat, [&] {
    const tallow_chat_options read = ReadOptions(options);
    return new tallow_chat(program, read.system, read.threads, read.device);
  });
}

void tallow_chat_free(tallow_chat* chat) { delete chat; }

tallow_error* tallow_chat_device(tallow_chat* chat, tallow_device_info* info) {
  return DescribeDevice(chat, info);
}

tallow_error* tallow_chat_begin(tallow_chat* chat, const char* text, size_t size,
                                const tallow_reply_options* options) {
  return With(chat, [&](tasks::Chat& own) {
    own.Begin(TextOf(text, size), ReadOptions(options, tallow_reply_defaults()));
  });
}

tallow_error* tallow_chat_next(tallow_chat* chat, tallow_text* piece) {
  return With(chat, [&](tasks::Chat& own) {
    Require(piece != nullptr);
    *piece = {};
    if (const std::string* text = own.Next()) *piece = {text->c_str(), text->size()};
  });
}

void tallow_chat_cancel(tallow_chat* chat) {
  if (chat != nullptr) chat->Cancel();
}

tallow_error* tallow_chat_describe(tallow_chat* chat, tallow_chat_info* info) {
  return With(chat, [&](tasks::Chat& own) {
    Require(info != nullptr);
    *info = own.Describe();
  });
}

tallow_error* tallow_chat_score(tallow_chat* chat, const int32_t* tokens, size_t count,
                                float* scores) {
  return With(chat, [&](tasks::Chat& own) {
    Require(count < 2 || scores != nullptr);
    const std::vector<float> result = own.Score({tokens, SpanOf(tokens, count).end()});
    std::copy(result.begin(), result.end(), scores);
  });
}

tallow_error* tallow_chat_reset(tallow_chat* chat) { return With(chat, &tasks::Chat::Reset); }

tallow_error* tallow_chat_save(tallow_chat* chat, const char* path) {
  return With(chat, [&](tasks::Chat& own) { own.Save(path); });
}

tallow_error* tallow_chat_restore(tallow_chat* chat, const char* path) {
  return With(chat, [&](tasks::Chat& own) { own.Restore(path); });
}

tallow_error* tallow_transcriber_create(const tallow_program* program,
                                        const tallow_transcriber_options* options,
                                        tallow_transcriber** transcriber) {
  return Create(program, transcriber,
                [&] { return new tallow_transcriber(program, ReadOptions(options)); });
}

void tallow_transcriber_free(tallow_transcriber* transcriber) { delete transcriber; }

tallow_error* tallow_transcriber_device(tallow_transcriber* transcriber, tallow_device_info* info) {
  return DescribeDevice(transcriber, info);
}

tallow_error* tallow_transcriber_open(tallow_transcriber* transcriber, const char* path) {
  return With(transcriber, [&](tasks::Transcriber& own) { own.Open(SpanOf(path, 1).data()); });
}

tallow_error* tallow_transcriber_feed(tallow_transcriber* transcriber, const float* samples,
                                      size_t frames, int32_t rate, int32_t channels) {
  return With(transcriber, [&](tasks::Transcriber& own) {
    own.Feed(SpanOf(samples, frames * channels), {rate, channels});
  });
}

tallow_error* tallow_transcriber_finish(tallow_transcriber* transcriber) {
  return With(transcriber, &tasks::Transcriber::Finish);
}

tallow_error* tallow_transcriber_next(tallow_transcriber* transcriber, tallow_segment* segment) {
  return With(transcriber, [&](tasks::Transcriber& own) {
    Require(segment != nullptr);
    *segment = {};
    if (const tasks::Transcriber::Segment* next = own.Next())
      *segment = {
          {next->text.c_str(), next->text.size()}, next->language.c_str(), next->start, next->end};
  });
}

tallow_error* tallow_transcriber_reset(tallow_transcriber* transcriber) {
  return With(transcriber, &tasks::Transcriber::Reset);
}

void tallow_transcriber_cancel(tallow_transcriber* transcriber) {
  if (transcriber != nullptr) transcriber->Cancel();
}

tallow_error* tallow_embedder_create(const tallow_program* program, int32_t threads,
                                     tallow_embedder** embedder) {
  return tallow_embedder_create_on(program, threads, TALLOW_AUTO, embedder);
}

tallow_error* tallow_embedder_create_on(const tallow_program* program, int32_t threads,
                                        int64_t device, tallow_embedder** embedder) {
  return Create(program, embedder, [&] { return new tallow_embedder(program, threads, device); });
}

void tallow_embedder_free(tallow_embedder* embedder) { delete embedder; }

tallow_error* tallow_embedder_device(tallow_embedder* embedder, tallow_device_info* info) {
  return DescribeDevice(embedder, info);
}

size_t tallow_embedder_width(const tallow_embedder* embedder) {
  return embedder != nullptr ? embedder->width() : 0;
}

tallow_error* tallow_embedder_embed(tallow_embedder* embedder, const tallow_text* texts,
                                    size_t count, float* vectors) {
  return With(embedder, [&](tasks::Embedder& own) {
    Require(count == 0 || vectors != nullptr);
    std::vector<std::string_view> views;
    for (const tallow_text& text : SpanOf(texts, count))
      views.push_back(TextOf(text.data, text.size));
    own.Embed(views, vectors);
  });
}
