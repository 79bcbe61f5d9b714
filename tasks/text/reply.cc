#include "tasks/text/reply.h"

#include <algorithm>
#include <cmath>

#include "tasks/text/json_schema.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

Sampler MakeSampler(const tallow_reply_options& options, const Sampling& own) {
  const auto given_or = [](float given, float fallback) {
    return given == TALLOW_MODEL_DEFAULT ? fallback : given;
  };
  const Sampling sampling = {options.temperature,
                             options.top_k == TALLOW_MODEL_DEFAULT ? own.top_k : options.top_k,
                             given_or(options.top_p, own.top_p),
                             given_or(options.min_p, own.min_p),
                             given_or(options.repetition_penalty, own.repetition_penalty),
                             options.presence_penalty,
                             options.frequency_penalty};
  sampling.Check();
  if (options.seed != nullptr) return {sampling, *options.seed};
  std::random_device entropy;
  return {sampling, uint64_t{entropy()} << 32 | entropy()};
}

std::vector<std::string> StopsOf(const tallow_reply_options& options) {
  std::vector<std::string> stops;
  for (size_t i = 0; i < options.stop_count; ++i) {
    if (options.stops == nullptr || options.stops[i] == nullptr || *options.stops[i] == '\0') {
      throw Failure(Error::kBadCall, "a stop string is empty or null",
                    "it would end every reply at once", "leave it out");
    }
    RequireUtf8(stops.emplace_back(options.stops[i]), "a stop string");
  }
  return stops;
}

}  // namespace

GenerationSettings::GenerationSettings(const Json& settings)
    : stop_tokens(MemberOr(settings, "stop_tokens", Ids())),
      suppressed(MemberOr(settings, "suppress_tokens", Ids())),
      suppressed_at_first(MemberOr(settings, "begin_suppress_tokens", Ids())),
      least_tokens(MemberOr<size_t>(settings, "min_new_tokens", 0)),
      no_repeat_length(MemberOr<size_t>(settings, "no_repeat_ngram_size", 0)) {
  sampling.top_k = MemberOr(settings, "top_k", sampling.top_k);
  sampling.top_p = MemberOr(settings, "top_p", sampling.top_p);
  sampling.min_p = MemberOr(settings, "min_p", sampling.min_p);
  sampling.repetition_penalty =
      MemberOr(settings, "repetition_penalty", sampling.repetition_penalty);
}

Reply::Reply(const tallow_reply_options& options, const GenerationSettings& settings,
             const Tokenizer& tokenizer, const StringList& spellings, Ids before)
    : settings_(settings),
      spellings_(spellings),
      sampler_(MakeSampler(options, settings.sampling)),
      text_(tokenizer, StopsOf(options), std::move(before)),
      most_tokens_(options.max_tokens) {
  if (options.json_schema != nullptr) grammar_ = CompileJsonSchema(options.json_schema);
  if (most_tokens_ == 0) End(TALLOW_MAX_TOKENS);
}

bool Reply::IsStop(int32_t id) const {
  return std::count(settings_.stop_tokens.begin(), settings_.stop_tokens.end(), id) > 0;
}

void Reply::HoldTo(GrammarWalk& grammar, Span<float> logits) const {
  for (size_t id = 0; id < logits.size(); ++id) {
    const bool is_allowed = IsStop(static_cast<int32_t>(id))
                                ? grammar.IsComplete()
                                : !spellings_[id].empty() && grammar.Allows(spellings_[id]);
    if (!is_allowed) logits[id] = -INFINITY;
  }
}

void Reply::Step(Span<float> logits, Ids& history) {
  sampler_.Penalize(logits, history, std::min(token_count_, history.size()));
  if (grammar_) {
    HoldTo(*grammar_, logits);
  } else {
    Suppress(logits, settings_.suppressed);
    if (token_count_ == 0) Suppress(logits, settings_.suppressed_at_first);
    if (token_count_ < settings_.least_tokens) Suppress(logits, settings_.stop_tokens);
    SuppressRepeats(logits, history, settings_.no_repeat_length);
  }
  const int32_t id = sampler_.Choose(logits);
  if (id == kNoToken && grammar_ && !grammar_->IsComplete()) {
    throw Failure(Error::kBadCall, "no token of the model can go on with the JSON schema",
                  "the model's vocabulary lacks a character that is needed, such as a brace",
                  "use another model");
  }
  if (id == kNoToken || IsStop(id)) return End(TALLOW_COMPLETE);
  if (grammar_) grammar_->Advance(spellings_[id]);
  history.push_back(id);
  text_.Add(id);
  if (++token_count_ == most_tokens_ || text_.has_met_stop())
    End(text_.has_met_stop() ? TALLOW_STOP_STRING : TALLOW_MAX_TOKENS);
}

void Reply::End(int32_t ending) {
  ending_ = ending;
  // What is held back then is half a character or half a stop string.
  if (ending != TALLOW_CANCELLED) text_.Finish();
}

}  // namespace tallow::tasks
