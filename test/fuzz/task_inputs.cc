// What chat, speech and embeddings parse. Each may refuse its input, and do nothing worse.
#include <cstdlib>

#include "tasks/speech/audio.h"
#include "tasks/text/conversation.h"
#include "tasks/text/json_schema.h"
#include "tasks/text/text_stream.h"
#include "tasks/text/unicode.h"
#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

std::string_view TextOf(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <typename Function>
void MayRefuse(const Function& function) {
  try {
    function();
  } catch (const tasks::Failure&) {
    return;
  }
}

}  // namespace

void UseTokenizer(Bytes file) {
  MayRefuse([&] {
    const auto tokenizer = tasks::Tokenizer::Parse(TextOf(file), "<b>");
    const std::string text = tasks::ReplaceInvalid(
        tasks::Text(" ab <s>A\u0301\u4e2d 12.\n", TextOf(file).substr(file.size() / 2, 80)));
    tasks::TextStream stream(*tokenizer, {"b."});
    for (const int32_t id : tokenizer->EncodeGuarded(tokenizer->GuardAll(text))) stream.Add(id);
    stream.Finish();
    tasks::Ids ids = tokenizer->Encode(text);
    ids.resize(std::min<size_t>(ids.size(), 1000));
    const std::string results = stream.Take() + tokenizer->Decode(ids);
    if (tasks::ValidLength(results) < results.size()) std::abort();
    tokenizer->EncodeGuarded(stream.Guarded());
    tokenizer->Spellings(30);
  });
}

void RenderTemplate(Bytes source) {
  MayRefuse([&] {
    tasks::ChatTemplate(TextOf(source), {{"eos_token", "</s>"}})
        .Render(
            {{"system", " a\u00e9 "}, {"user", "<\xff|b\n"}, {"assistant", ""}, {"user", "c d"}});
  });
}

void FollowSchema(Bytes schema) {
  MayRefuse([&] {
    tasks::GrammarWalk walk = tasks::CompileJsonSchema(TextOf(schema));
    Random random(schema.size());
    std::string text;
    for (int tries = 0; tries < 3000; ++tries) {
      const std::string byte(1, static_cast<char>(random.Below(256)));
      if (!walk.Allows(byte)) continue;
      walk.Advance(byte);
      text += byte;
    }
    if (walk.IsComplete() && !tasks::Json::accept(text)) std::abort();
  });
}

void ReadAudio(Bytes file) {
  MayRefuse([&] {
    tasks::AudioFile audio(PathOf(file).c_str());
    tasks::Resampler resampler(audio.format(), 16'000);
    std::vector<float> samples;
    // A few bytes of FLAC can be hours of silence.
    for (int blocks = 0; blocks < 8; ++blocks) resampler.Convert(audio.Read(), samples);
    resampler.Finish(samples);
  });
}

}  // namespace tallow::fuzz
