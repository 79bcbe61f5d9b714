#include "tasks/text/text_stream.h"

#include <algorithm>

#include "tasks/text/unicode.h"

namespace tallow::tasks {

TextStream::TextStream(const Tokenizer& tokenizer, std::vector<std::string> stops, Ids before)
    : tokenizer_(tokenizer),
      stops_(std::move(stops)),
      window_(std::move(before)),
      decoded_(window_.size()) {}

void TextStream::Add(int32_t id) {
  window_.push_back(id);
  const size_t before = text_.size();
  Decode(false);
  const AddedToken* added = tokenizer_.Added(id);
  if (added != nullptr &&
      EndsWith(std::string_view(text_).substr(std::min(before, text_.size())), added->content))
    added_tokens_.push_back(text_.size() - added->content.size());
}

void TextStream::Finish() {
  if (!has_met_stop_) Decode(true);
  has_ended_ = true;
}

void TextStream::Decode(bool is_last) {
  const std::string known = tokenizer_.Decode({window_.data(), decoded_});
  const std::string all = tokenizer_.Decode(window_);
  if (all == known || (!is_last && EndsWith(all, kReplacementText))) return;
  window_.erase(window_.begin(), window_.begin() + static_cast<ptrdiff_t>(decoded_));
  decoded_ = window_.size();
  // One bad byte makes some decoders replace the good ones before it, which are shown by now.
  text_ += StartsWith(all, known) ? all.substr(known.size()) : tokenizer_.Decode(window_);
  size_t end = std::string::npos;
  for (const std::string& stop : stops_) end = std::min(end, text_.find(stop, taken_));
  if (end == std::string::npos) return;
  text_.resize(end);
  has_met_stop_ = has_ended_ = true;
}

std::string TextStream::Take() {
  const size_t first = taken_;
  const auto begins_stop = [&](const std::string& stop) {
    return StartsWith(stop, std::string_view(text_).substr(taken_));
  };
  while (taken_ < text_.size() &&
         (has_ended_ || std::none_of(stops_.begin(), stops_.end(), begins_stop)))
    ++taken_;
  return text_.substr(first, taken_ - first);
}

std::string TextStream::Guarded() const {
  return tokenizer_.GuardSpelled(std::string_view(text_).substr(0, taken_), added_tokens_);
}

}  // namespace tallow::tasks
