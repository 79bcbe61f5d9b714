#include "tasks/text/pattern.h"

#include <climits>
#include <mutex>

#define ONIG_ESCAPE_UCHAR_COLLISION
#include "oniguruma.h"
#include "tasks/text/tokenizer_file.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

std::shared_ptr<OnigRegexType> Compile(const std::string& source) {
  if (source.size() > kMostPatternBytes) RefuseTokenizer("a regular expression is too long");
  // Oniguruma sets up its tables as it first needs them.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  OnigEncoding encoding = ONIG_ENCODING_UTF8;
  onig_initialize(&encoding, 1);
  onig_set_parse_depth_limit(JsonBuilder<Json>::kMostDepth * 4);
  const auto* first = reinterpret_cast<const OnigUChar*>(source.data());
  OnigRegex expression = nullptr;
  OnigErrorInfo where = {};
  const int status = onig_new(&expression, first, first + source.size(), ONIG_OPTION_NONE, encoding,
                              ONIG_SYNTAX_ONIGURUMA, &where);
  if (status == ONIG_NORMAL) return {expression, onig_free};
  OnigUChar reason[ONIG_MAX_ERROR_MESSAGE_LEN];
  onig_error_code_to_str(reason, status, &where);
  RefuseTokenizer(Text("a regular expression is wrong: ", reinterpret_cast<const char*>(reason)));
}

struct Search {
  explicit Search(size_t bytes) {
    if (region == nullptr || limits == nullptr) throw std::bad_alloc();
    // Those of published tokenizers retry a few times for each byte.
    const uint64_t retries = std::min<uint64_t>(10'000'000 + uint64_t{100} * bytes, ULONG_MAX);
    onig_set_retry_limit_in_match_of_match_param(limits.get(), retries);
    onig_set_retry_limit_in_search_of_match_param(limits.get(), retries);
  }

  std::unique_ptr<OnigRegion, void (*)(OnigRegion*)> region{
      onig_region_new(), [](OnigRegion* own) { onig_region_free(own, 1); }};
  std::unique_ptr<OnigMatchParam, void (*)(OnigMatchParam*)> limits{onig_new_match_param(),
                                                                    onig_free_match_param};
};

}  // namespace

Pattern::Pattern(const Json& description) {
  if (description.contains("Regex")) {
    expression_ = Compile(description.at("Regex"));
    return;
  }
  literal_ = description.at("String");
  if (literal_.empty()) expression_ = Compile("");
}

void Pattern::ForEachMatch(std::string_view text, const Visitor& visit) const {
  if (expression_ == nullptr) {
    for (size_t at = 0; (at = text.find(literal_, at)) != std::string_view::npos;
         at += literal_.size())
      visit(at, at + literal_.size());
    return;
  }
  if (text.empty()) return;
  const Search search(text.size());
  const auto* first = reinterpret_cast<const OnigUChar*>(text.data());
  const OnigUChar* last = first + text.size();
  size_t previous_end = SIZE_MAX;
  for (size_t at = 0;;) {
    const int status =
        onig_search_with_param(expression_.get(), first, last, first + at, last,
                               search.region.get(), ONIG_OPTION_NONE, search.limits.get());
    if (status == ONIG_MISMATCH) return;
    if (status == ONIGERR_MEMORY) throw std::bad_alloc();
    if (status < 0) {
      throw Failure(Error::kBadData,
                    "the tokenizer's regular expression takes too long on this text",
                    "it backtracks over a long run of like characters", "shorten such runs");
    }
    const size_t begin = std::max<size_t>(search.region->beg[0], at);
    const size_t end = std::max<size_t>(search.region->end[0], begin);
    // An empty match does not count straight after another.
    if (begin != end || end != previous_end) {
      visit(begin, end);
      at = previous_end = end;
    } else if (at < text.size()) {
      NextCharacter(text, at);
    } else {
      return;
    }
  }
}

std::string Pattern::Replace(std::string_view text, std::string_view replacement) const {
  std::string result;
  size_t done = 0;
  ForEachMatch(text, [&](size_t begin, size_t end) {
    result.append(text.substr(done, begin - done)).append(replacement);
    CheckGrowth(text.size(), result.size());
    done = end;
  });
  return result.append(text.substr(done));
}

}  // namespace tallow::tasks
