#include "tasks/text/pre_tokenizer.h"

#include <utility>

#include "tasks/text/pattern.h"
#include "tasks/text/tokenizer_file.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

using Sink = PreTokenizer::Sink;
using Step = PreTokenizer::Step;

// What becomes of a match.
enum class Behavior : uint8_t {
  kRemoved,
  kIsolated,
  kMergedWithPrevious,
  kMergedWithNext,
  kContiguous
};

Behavior BehaviorOf(const Json& part) {
  const std::string name = ShortText(part, "behavior", "Isolated");
  int index = 0;
  for (const char* known :
       {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"}) {
    if (name == known) return static_cast<Behavior>(index);
    ++index;
  }
  RefusePart("behavior", name);
}

// Takes the matches of a word in order, and gives its parts to the sink.
class Splitter {
 public:
  Splitter(Word word, Behavior behavior, bool inverts, const Sink& sink)
      : word_(word), behavior_(behavior), inverts_(inverts), sink_(sink) {}

  void Match(size_t begin, size_t end) {
    if (begin > end_) Extend(begin, inverts_);
    Extend(end, !inverts_);
  }

  void Finish() {
    if (end_ < word_.text.size()) Extend(word_.text.size(), inverts_);
    Flush();
  }

 private:
  void Extend(size_t end, bool is_match) {
    const bool joins = behavior_ == Behavior::kContiguous           ? is_match == was_match_
                       : behavior_ == Behavior::kMergedWithPrevious ? is_match && !was_match_
                       : behavior_ == Behavior::kMergedWithNext     ? !is_match && was_match_
                                                                    : false;
    if (!joins) Flush();
    end_ = end;
    was_match_ = is_match;
  }

  void Flush() {
    if (begin_ < end_ && !(behavior_ == Behavior::kRemoved && was_match_))
      sink_({word_.text.substr(begin_, end_ - begin_), word_.is_first && begin_ == 0});
    begin_ = end_;
  }

  Word word_;
  Behavior behavior_;
  bool inverts_;
  const Sink& sink_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool was_match_ = false;
};

Step SplitAt(const Json& description, Behavior behavior, bool inverts = false) {
  return [=, pattern = Pattern(description)](Word word, const Sink& sink) {
    Splitter splitter(word, behavior, inverts, sink);
    pattern.ForEachMatch(word.text, [&](size_t begin, size_t end) { splitter.Match(begin, end); });
    splitter.Finish();
  };
}

Step SplitAt(bool (*is_match)(char32_t), Behavior behavior) {
  return [=](Word word, const Sink& sink) {
    Splitter splitter(word, behavior, false, sink);
    for (size_t at = 0; at < word.text.size();) {
      const size_t begin = at;
      if (is_match(NextCharacter(word.text, at))) splitter.Match(begin, at);
    }
    splitter.Finish();
  };
}

void AddByteLevel(const Json& part, std::vector<Step>& steps) {
  if (MemberOr(part, "add_prefix_space", true)) {
    steps.emplace_back([](Word word, const Sink& sink) {
      sink({Text(word.text[0] == ' ' ? "" : " ", word.text), word.is_first});
    });
  }
  if (MemberOr(part, "use_regex", true)) {
    constexpr char kGpt2[] =
        R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    steps.push_back(SplitAt(Json{{"Regex", kGpt2}}, Behavior::kIsolated));
  }
  steps.emplace_back([](Word word, const Sink& sink) {
    std::string printable;
    AppendBytesAsCharacters(word.text, printable);
    sink({printable, word.is_first});
  });
}

void AddMetaspace(const Json& part, std::vector<Step>& steps) {
  const std::string mark = ShortText(part, "replacement");
  if (mark.empty() || mark.size() > 4) RefuseTokenizer("its replacement is not one character");
  const std::string scheme = PrependScheme(part);
  steps.emplace_back(
      [mark, always = scheme == "always", first = scheme == "first"](Word word, const Sink& sink) {
        std::string text = ReplaceAll(word.text, " ", mark);
        if ((always || (first && word.is_first)) && !StartsWith(text, mark)) text.insert(0, mark);
        sink({text, word.is_first});
      });
  if (MemberOr(part, "split", true))
    steps.push_back(SplitAt(Json{{"String", mark}}, Behavior::kMergedWithNext));
}

Step FixedLength(size_t length) {
  return [=](Word word, const Sink& sink) {
    for (size_t at = 0, begin = 0; at < word.text.size(); begin = at) {
      for (size_t i = 0; i < std::max<size_t>(length, 1) && at < word.text.size(); ++i)
        NextCharacter(word.text, at);
      sink({word.text.substr(begin, at - begin), word.is_first && begin == 0});
    }
  };
}

void AddSteps(const Json& part, std::vector<Step>& steps) {
  const std::string type = part.at("type");
  if (type == "ByteLevel") return AddByteLevel(part, steps);
  if (type == "Metaspace") return AddMetaspace(part, steps);
  if (type == "Whitespace" || type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    steps.push_back(SplitAt(IsWhitespace, Behavior::kRemoved));
    if (type == "Whitespace") steps.push_back(SplitAt(IsWord, Behavior::kContiguous));
    if (type == "BertPreTokenizer") steps.push_back(SplitAt(IsPunctuation, Behavior::kIsolated));
  } else if (type == "Split") {
    steps.push_back(SplitAt(part.at("pattern"), BehaviorOf(part), MemberOr(part, "invert", false)));
  } else if (type == "Punctuation") {
    steps.push_back(SplitAt(IsPunctuation, BehaviorOf(part)));
  } else if (type == "Digits") {
    const bool isolates = MemberOr(part, "individual_digits", false);
    steps.push_back(SplitAt(IsNumeric, isolates ? Behavior::kIsolated : Behavior::kContiguous));
  } else if (type == "CharDelimiterSplit") {
    steps.push_back(SplitAt(Json{{"String", ShortText(part, "delimiter")}}, Behavior::kRemoved));
  } else if (type == "FixedLength") {
    steps.push_back(FixedLength(IdOf(part.at("length"))));
  } else {
    RefusePart("pre-tokenizer", type);
  }
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& description) {
  for (const Json* part : StepsOf(description, "pretokenizers")) AddSteps(*part, steps_);
}

void PreTokenizer::Split(Word text, const Sink& sink) const {
  // Each passes its words on at once, so that no list of them is ever held.
  std::vector<Sink> sinks(steps_.size() + 1);
  std::vector<size_t> bytes(steps_.size());
  sinks.back() = sink;
  for (size_t i = 0; i < steps_.size(); ++i) {
    sinks[i] = [&, i](Word word) {
      CheckGrowth(text.text.size(), bytes[i] += word.text.size());
      steps_[i](word, sinks[i + 1]);
    };
  }
  if (!text.text.empty()) sinks[0](text);
}

}  // namespace tallow::tasks
