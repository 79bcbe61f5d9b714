#include "tasks/text/subwords.h"

#include <algorithm>
#include <queue>

#include "tasks/text/unicode.h"

namespace tallow::tasks {
namespace {

class ModelBase : public SubwordModel {
 protected:
  ModelBase(const Json& model, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), falls_back_(MemberOr(model, "byte_fallback", false)) {
    if (!Member(model, "unk_token").is_null())
      unknown_ = vocabulary.Find(ShortText(model, "unk_token"));
  }

  int32_t Find(std::string_view token, const Forbidden& forbidden) const {
    const int32_t id = vocabulary_.Find(token);
    return forbidden.Has(id) ? kNoToken : id;
  }

  int32_t Unknown() const {
    if (unknown_ == kNoToken) RefuseTokenizer("it lacks a token for unknown characters");
    return unknown_;
  }

  // As tokens such as <0x0A>, if it has them all.
  bool AppendBytes(std::string_view text, Ids& ids) const {
    const size_t before = ids.size();
    for (size_t i = 0; falls_back_ && i < text.size(); ++i) {
      constexpr char kHex[] = "0123456789ABCDEF";
      const char name[] = {'<', '0', 'x', kHex[text[i] >> 4 & 15], kHex[text[i] & 15], '>'};
      if (ids.emplace_back(vocabulary_.Find({name, sizeof(name)})) != kNoToken) continue;
      ids.resize(before);
      return false;
    }
    return falls_back_;
  }

  const Vocabulary& vocabulary_;
  bool falls_back_;
  int32_t unknown_ = kNoToken;
};

class Bpe final : public ModelBase {
 public:
  Bpe(const Json& model, const StringList& merges, const Vocabulary& vocabulary)
      : ModelBase(model, vocabulary),
        prefix_(ShortText(model, "continuing_subword_prefix")),
        suffix_(ShortText(model, "end_of_word_suffix")),
        has_unknown_(!Member(model, "unk_token").is_null()),
        fuses_unknown_(MemberOr(model, "fuse_unk", false)),
        ignores_merges_(MemberOr(model, "ignore_merges", false)) {
    if (MemberOr(model, "dropout", 0.0) != 0) RefusePart("option", "dropout");
    for (size_t i = 0; i < merges.size(); i += 2) {
      const std::string_view rest =
          merges[i + 1].substr(std::min(prefix_.size(), merges[i + 1].size()));
      const int32_t left = vocabulary.Find(merges[i]);
      const int32_t right = vocabulary.Find(merges[i + 1]);
      merged_.push_back(vocabulary.Find(Text(merges[i], rest)));
      if (std::min({left, right, merged_.back()}) == kNoToken)
        RefuseTokenizer(Text("merge ", i / 2, " has a token that its vocabulary lacks"));
      ranks_.Set(left, right, static_cast<int32_t>(i / 2));
    }
  }

  void Encode(std::string_view word, const Forbidden& forbidden, Ids& ids) const override {
    if (const int32_t whole = ignores_merges_ ? Find(word, forbidden) : kNoToken; whole != kNoToken)
      return ids.push_back(whole);
    const size_t first = ids.size();
    AppendCharacters(word, forbidden, ids);
    if (ids.size() - first > 1)
      Merge(ids.data() + first, static_cast<int32_t>(ids.size() - first), forbidden);
    ids.erase(std::remove(ids.begin() + static_cast<ptrdiff_t>(first), ids.end(), kNoToken),
              ids.end());
  }

 private:
  void AppendCharacters(std::string_view word, const Forbidden& forbidden, Ids& ids) const {
    bool owes_unknown = false;
    std::string token;
    for (size_t at = 0, begin = 0; at < word.size(); begin = at) {
      NextCharacter(word, at);
      token.assign(begin > 0 ? std::string_view(prefix_) : "").append(word, begin, at - begin);
      if (at == word.size()) token += suffix_;
      const int32_t id = Find(token, forbidden);
      if (id == kNoToken && (AppendBytes(token, ids) || !has_unknown_)) continue;
      if (owes_unknown && (id != kNoToken || !fuses_unknown_)) ids.push_back(Unknown());
      owes_unknown = id == kNoToken;
      if (!owes_unknown) ids.push_back(id);
    }
    if (owes_unknown) ids.push_back(Unknown());
  }

  // Takes the pair of the lowest rank, and the leftmost of those, until none is left. The right
  // one of each becomes kNoToken.
  void Merge(int32_t* symbols, int32_t count, const Forbidden& forbidden) const {
    struct Link {
      int32_t previous;
      int32_t next;
    };
    std::vector<Link> links(count);
    std::vector<std::pair<int32_t, int32_t>> room;
    room.reserve(count);
    std::priority_queue pairs(std::greater<>(), std::move(room));
    const auto rank_at = [&](int32_t at) {
      return at < 0 || links[at].next == count || symbols[at] == kNoToken
                 ? kNoToken
                 : ranks_.Find(symbols[at], symbols[links[at].next]);
    };
    const auto offer = [&](int32_t at) {
      const int32_t rank = rank_at(at);
      if (rank != kNoToken && !forbidden.Has(merged_[rank])) pairs.emplace(rank, at);
    };
    for (int32_t at = 0; at < count; ++at) links[at] = {at - 1, at + 1};
    for (int32_t at = 0; at < count; ++at) offer(at);
    while (!pairs.empty()) {
      const auto [rank, at] = pairs.top();
      pairs.pop();
      const int32_t now = rank_at(at);
      if (now == kNoToken || merged_[now] != merged_[rank]) continue;
      Link& link = links[at];
      symbols[at] = merged_[rank];
      symbols[link.next] = kNoToken;
      link.next = links[link.next].next;
      if (link.next < count) links[link.next].previous = at;
      offer(link.previous);
      offer(at);
    }
  }

  std::string prefix_;
  std::string suffix_;
  bool has_unknown_;
  bool fuses_unknown_;
  bool ignores_merges_;
  PairMap ranks_;
  Ids merged_;  // by rank
};

class WordPiece final : public ModelBase {
 public:
  WordPiece(const Json& model, const Vocabulary& vocabulary)
      : ModelBase(model, vocabulary),
        prefix_(ShortText(model, "continuing_subword_prefix")),
        most_characters_(MemberOr<uint64_t>(model, "max_input_chars_per_word", 100)) {}

  void Encode(std::string_view word, const Forbidden& forbidden, Ids& ids) const override {
    const size_t first = ids.size();
    uint64_t characters = 0;
    ForEachCharacter(word, [&](char32_t, std::string_view) { ++characters; });
    for (size_t at = 0; characters <= most_characters_;) {
      if (at == word.size()) return;
      const size_t skipped = at > 0 ? prefix_.size() : 0;
      std::string token = Text(prefix_.substr(0, skipped), word.substr(at, vocabulary_.longest()));
      int32_t id = kNoToken;
      while (token.size() > skipped && (id = Find(token, forbidden)) == kNoToken) token.pop_back();
      if (id == kNoToken) break;
      ids.push_back(id);
      at += token.size() - skipped;
    }
    ids.resize(first);
    ids.push_back(Unknown());
  }

 private:
  std::string prefix_;
  uint64_t most_characters_;
};

class WordLevel final : public ModelBase {
 public:
  WordLevel(const Json& model, const Vocabulary& vocabulary) : ModelBase(model, vocabulary) {}

  void Encode(std::string_view word, const Forbidden& forbidden, Ids& ids) const override {
    const int32_t id = Find(word, forbidden);
    ids.push_back(id != kNoToken ? id : Unknown());
  }
};

class Unigram final : public ModelBase {
 public:
  Unigram(const Json& model, std::vector<double> scores, const Vocabulary& vocabulary)
      : ModelBase(model, vocabulary), scores_(std::move(scores)) {
    if (scores_.empty() || scores_.size() != vocabulary.size())
      RefuseTokenizer("its pieces lack scores");
    unknown_ = Member(model, "unk_id").is_null() ? kNoToken : IdOf(model.at("unk_id"));
    unknown_score_ = *std::min_element(scores_.begin(), scores_.end()) - 10;
    for (int32_t id = 0; id < vocabulary.end(); ++id) pieces_.Set(vocabulary[id], id);
  }

  // Viterbi's algorithm.
  void Encode(std::string_view word, const Forbidden& forbidden, Ids& ids) const override {
    struct Path {
      double score = 0;
      uint32_t length = 0;  // of its last piece
      int32_t id = kNoToken;
    };
    std::vector<Path> best(word.size() + 1);
    for (size_t at = 0, next = 0; at < word.size(); at = next) {
      NextCharacter(word, next);
      const auto offer = [&](size_t length, int32_t id, double score) {
        Path& path = best[at + length];
        score += best[at].score;
        if (path.length == 0 || score > path.score)
          path = {score, static_cast<uint32_t>(length), id};
      };
      bool is_known = false;
      pieces_.ForEachPrefix(word.substr(at), [&](size_t length, int32_t id) {
        if (forbidden.Has(id)) return;
        offer(length, id, scores_[id]);
        is_known |= at + length == next;
      });
      if (!is_known) offer(next - at, unknown_, unknown_score_);
    }
    const auto first = static_cast<ptrdiff_t>(ids.size());
    for (size_t end = word.size(), begin = 0; end > 0; end = begin) {
      begin = end - std::max<size_t>(best[end].length, 1);
      if (best[end].id != unknown_) {
        ids.push_back(best[end].id);
        continue;
      }
      while (begin > 0 && best[begin].id == unknown_)
        begin -= std::max<size_t>(best[begin].length, 1);
      const std::string_view run = word.substr(begin, end - begin);
      const int32_t id = Find(run, forbidden);
      if (id != kNoToken || !AppendBytes(std::string(run.rbegin(), run.rend()), ids))
        ids.push_back(id != kNoToken ? id : Unknown());
    }
    std::reverse(ids.begin() + first, ids.end());
  }

 private:
  std::vector<double> scores_;
  double unknown_score_;
  Trie pieces_;
};

// Older files do not say.
const char* GuessType(const TokenizerFile& file, const Json& model) {
  return model.contains("merges")                     ? "BPE"
         : !file.scores.empty()                       ? "Unigram"
         : model.contains("max_input_chars_per_word") ? "WordPiece"
                                                      : "WordLevel";
}

}  // namespace

std::unique_ptr<SubwordModel> SubwordModel::Make(const TokenizerFile& file,
                                                 const Vocabulary& vocabulary) {
  const Json& model = file.json.at("model");
  if (vocabulary.size() == 0) RefuseTokenizer("it has no vocabulary");
  const std::string type = ShortText(model, "type", GuessType(file, model));
  if (type == "BPE") return std::make_unique<Bpe>(model, file.merges, vocabulary);
  if (type == "WordPiece") return std::make_unique<WordPiece>(model, vocabulary);
  if (type == "WordLevel") return std::make_unique<WordLevel>(model, vocabulary);
  if (type == "Unigram") return std::make_unique<Unigram>(model, file.scores, vocabulary);
  RefusePart("model", type);
}

}  // namespace tallow::tasks
