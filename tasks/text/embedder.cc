#include "tasks/text/embedder.h"

#include <algorithm>
#include <numeric>

#include "tasks/text/jinja/value.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {

Embedder::Embedder(const tallow_program* program, int threads, int64_t device)
    : model_(program, "embed", threads, device),
      tokenizer_(Tokenizer::Parse(MetadataOf(program, kTokenizerKey))),
      width_(model_.ResultWidth("embed")),
      most_tokens_(model_.Count("context", 1, 1 << 24)),
      most_texts_(model_.Count("batch", 1, 1 << 16)),
      padding_token_(static_cast<int64_t>(model_.Count("padding_token", 0, kMostTokens))) {}

// As the library sentence-transformers prepares it.
Ids Embedder::TokensOf(std::string_view text) const {
  const Json& settings = model_.settings();
  RequireUtf8(text, "a text");
  std::string prompted =
      Text(jinja::Strip(Text(MemberOr<std::string>(settings, "prompt", ""), text), true, true));
  if (MemberOr(settings, "lowercases", false)) prompted = Lowercase(prompted);
  Ids ids = tokenizer_->Wrap(tokenizer_->EncodeBare(prompted), most_tokens_,
                             MemberOr(settings, "keeps_end", false));
  ids.shrink_to_fit();
  return ids.empty() ? Ids{static_cast<int32_t>(padding_token_)} : ids;
}

void Embedder::Embed(Span<const std::string_view> texts, float* vectors) {
  // So that the memory for tokens does not grow with the number of texts.
  constexpr size_t kSortedTogether = 2048;
  for (size_t first = 0; first < texts.size(); first += kSortedTogether)
    EmbedSome({texts.data() + first, std::min(kSortedTogether, texts.size() - first)},
              vectors + first * width_);
}

// Texts of about one length go together, so that little is padding.
void Embedder::EmbedSome(Span<const std::string_view> texts, float* vectors) {
  constexpr size_t kBatchTokens = 512;
  std::vector<Ids> all;
  for (const std::string_view text : texts) all.push_back(TokensOf(text));
  std::vector<size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return all[a].size() > all[b].size(); });
  for (size_t first = 0, count = 0; first < order.size(); first += count) {
    const size_t length = all[order[first]].size();
    const size_t most = std::min({most_texts_, kBatchTokens / length, order.size() - first});
    for (count = 1; count < most && 4 * all[order[first + count]].size() >= 3 * length;) ++count;
    std::vector<int64_t> tokens(count * length, padding_token_);
    std::vector<int64_t> mask(tokens.size());
    for (size_t i = 0; i < count; ++i) {
      const Ids& ids = all[order[first + i]];
      std::copy(ids.begin(), ids.end(), &tokens[i * length]);
      std::fill_n(&mask[i * length], ids.size(), 1);
    }
    const auto view = [&](const std::vector<int64_t>& numbers) {
      return ViewOf(numbers, {static_cast<int64_t>(count), static_cast<int64_t>(length)});
    };
    const Span<float> results = model_.Run("embed", {view(tokens), view(mask)}, count * width_);
    for (size_t i = 0; i < count; ++i)
      std::copy_n(&results[i * width_], width_, vectors + order[first + i] * width_);
  }
}

}  // namespace tallow::tasks
