#include "tasks/text/chat.h"

#include <algorithm>
#include <cstring>

#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

// A state of bytes that no method reads, so that a saved state has the messages too.
constexpr char kConversationState[] = "conversation";

struct StateCopy {
  StateCopy(tallow_executor* executor, const char* name) {
    Check(tallow_executor_get_state(executor, name, &tensor));
    owner.reset(tensor.data);
    if (tensor.type != TALLOW_UINT8 || tensor.rank != 1)
      RefuseSettings("it cannot hold a conversation");
  }

  Span<char> bytes() const {
    return {static_cast<char*>(tensor.data), static_cast<size_t>(tensor.sizes[0])};
  }

  tallow_tensor tensor = {};
  std::unique_ptr<void, void (*)(void*)> owner{nullptr, tallow_tensor_free};
};

void WriteConversation(tallow_executor* executor, std::string_view text) {
  const StateCopy state(executor, kConversationState);
  if (text.size() >= state.bytes().size()) {
    throw Failure(Error::kOutOfMemory,
                  Text("the conversation's text has over ", state.bytes().size(), " bytes"),
                  "the room for it in a saved state grows with the context",
                  "compile the model with a larger context");
  }
  std::fill(std::copy(text.begin(), text.end(), state.bytes().begin()), state.bytes().end(), 0);
  Check(tallow_executor_set_state(executor, kConversationState, &state.tensor));
}

}  // namespace

Chat::Chat(const tallow_program* program, const char* system, int threads, int64_t device)
    : model_(program, "chat", threads, device),
      language_(model_),
      tokenizer_(
          Tokenizer::Parse(MetadataOf(program, kTokenizerKey), MetadataOf(program, kTemplateKey))),
      template_(MetadataOf(program, kTemplateKey), Member(model_.settings(), "template_variables")),
      settings_(model_.settings()),
      source_length_(model_.Count("source_length", 0, 1 << 24)) {
  if (system != nullptr) system_.push_back({"system", tokenizer_->GuardAll(system)});
  messages_ = system_;
}

Ids Chat::PromptOf(const Messages& messages) const {
  const Ids ids = tokenizer_->EncodeGuarded(template_.Render(messages));
  return template_.is_plain() ? tokenizer_->Wrap(ids, SIZE_MAX) : ids;
}

Ids Chat::Shorten(Messages& messages, size_t most) const {
  const size_t first = messages[0].role == "system" ? 1 : 0;
  const auto without = [&](size_t turns) {
    Messages rest = messages;
    const auto begin = rest.begin() + static_cast<ptrdiff_t>(first);
    rest.erase(begin, begin + static_cast<ptrdiff_t>(2 * turns));
    return rest;
  };
  size_t least = 0;
  for (size_t enough = (messages.size() - first) / 2; least < enough;) {
    const size_t turns = (least + enough) / 2;
    if (PromptOf(without(turns)).size() <= most) {
      enough = turns;
    } else {
      least = turns + 1;
    }
  }
  return PromptOf(messages = without(least));
}

void Chat::Begin(std::string_view text, const tallow_reply_options& options) {
  Settle();
  model_.Resume();
  asked_ = source_length_ > 0 ? system_ : messages_;
  asked_.push_back({"user", tokenizer_->GuardAll(text)});
  tokens_ = PromptOf(asked_);
  source_.clear();
  if (source_length_ > 0) {
    source_ = std::exchange(tokens_, model_.settings().at("start_tokens").get<Ids>());
    if (source_.size() > source_length_ || source_.empty()) {
      throw Failure(Error::kInputShape, Text("the text has ", source_.size(), " tokens"),
                    Text("the model takes from 1 to ", source_length_),
                    "give it in parts, or compile the model with a larger context");
    }
  } else if (tokens_.size() >= language_.context()) {
    // To half, as all that stays must be computed again.
    tokens_ = Shorten(asked_, language_.context() / 2);
  }
  if (tokens_.empty())
    throw Failure(Error::kBadCall, "the message is empty",
                  "this model needs some text to go on from", "give it some");
  language_.CheckTokens(tokens_);
  if (options.json_schema != nullptr && spellings_.size() == 0)
    spellings_ = tokenizer_->Spellings(language_.vocabulary_size());
  // A model without a template goes on with the text, perhaps with a space.
  const size_t before =
      template_.is_plain() && source_length_ == 0 ? std::min<size_t>(tokens_.size(), 4) : 0;
  reply_ =
      std::make_unique<Reply>(options, settings_, *tokenizer_, spellings_,
                              Ids(tokens_.end() - static_cast<ptrdiff_t>(before), tokens_.end()));
}

void Chat::Step() {
  if (!source_.empty()) {
    const std::vector<int64_t> ids(source_.begin(), source_.end());
    language_.Assume({});
    model_.Run("encode", {ViewOf(ids, {1, static_cast<int64_t>(ids.size())})});
    return source_.clear();
  }
  if (tokens_.size() > language_.context()) {
    const size_t written = reply_->token_count();
    if (asked_.size() < 3) return reply_->End(TALLOW_CONTEXT_FULL);
    Ids shorter =
        Shorten(asked_, language_.context() / 2 - std::min(language_.context() / 2, written));
    shorter.insert(shorter.end(), tokens_.end() - static_cast<ptrdiff_t>(written), tokens_.end());
    tokens_ = std::move(shorter);
  } else if (const Span<float> logits = language_.Advance(tokens_); !logits.empty()) {
    reply_->Step(logits, tokens_);
  }
}

const std::string* Chat::Next() {
  if (!reply_) return nullptr;
  try {
    model_.CheckNotCancelled();
    if (reply_->ending() == TALLOW_UNFINISHED) Step();
  } catch (const Failure& failure) {
    Settle();
    if (failure.error() == Error::kCancelled) return nullptr;
    throw;
  }
  piece_ = reply_->text().Take();
  if (reply_->ending() != TALLOW_UNFINISHED) Settle();
  return &piece_;
}

void Chat::Settle() {
  if (!reply_) return;
  if (reply_->ending() == TALLOW_UNFINISHED) reply_->End(TALLOW_CANCELLED);
  std::string content = reply_->text().Guarded();
  last_ending_ = reply_->ending();
  last_token_count_ = reply_->token_count();
  if (!content.empty() || last_ending_ != TALLOW_CANCELLED) {
    asked_.push_back({"assistant", std::move(content)});
    messages_ = std::move(asked_);
  }
  reply_.reset();
}

tallow_chat_info Chat::Describe() const {
  return {reply_ ? TALLOW_UNFINISHED : last_ending_,
          reply_ ? reply_->token_count() : last_token_count_, language_.held().size(),
          language_.context(), language_.computed()};
}

std::vector<float> Chat::Score(const Ids& tokens) const {
  if (source_length_ > 0) {
    throw Failure(Error::kBadCall, "an encoder-decoder cannot score tokens",
                  "their probabilities depend on a source", "use a causal model");
  }
  // An executor of its own leaves the cache as it is, and shares the packed weights.
  Model second(model_.program(), "chat", 0, model_.device(), model_.executor());
  return LanguageModel(second).Score(tokens);
}

void Chat::Reset() {
  Settle();
  Check(tallow_executor_reset(model_.executor()));
  language_.Assume({});
  messages_ = system_;
}

void Chat::Save(const char* path) {
  Settle();
  WriteConversation(model_.executor(),
                    Json{{"messages", ToJson(messages_)}, {"tokens", language_.held()}}.dump());
  Check(tallow_executor_save_state(model_.executor(), path, nullptr, 0));
}

void Chat::Restore(const char* path) {
  Settle();
  WriteConversation(model_.executor(), "");
  Check(tallow_executor_load_state(model_.executor(), path));
  language_.Assume({});
  const StateCopy state(model_.executor(), kConversationState);
  try {
    const Json saved =
        ParseJson({state.bytes().data(), strnlen(state.bytes().data(), state.bytes().size())});
    Ids held = saved.at("tokens");
    language_.CheckTokens(held);
    messages_ = MessagesOf(saved.at("messages"));
    language_.Assume(std::move(held));
  } catch (const Json::exception&) {
    throw Failure(Error::kForeignFile, Text("the saved state '", path, "' holds no conversation"),
                  "an Executor saved it, and not a Chat", "give a file from a chat's save");
  }
}

}  // namespace tallow::tasks
