#include "tasks/text/tokenizer_file.h"

#include <cmath>

namespace tallow::tasks {
namespace {

// As serde_json reads it, which may be a bit off. That bit decides Unigram's ties.
double AsTokenizersReads(std::string_view number, double exact) {
  uint64_t digits = 0;
  int decimals = -1;
  for (const char c : number.substr(number[0] == '-' ? 1 : 0)) {
    if (c == 'e' || c == 'E' || digits > UINT64_MAX / 10 - 1 || decimals >= 22) return exact;
    if (c == '.' || decimals >= 0) ++decimals;
    if (c != '.') digits = digits * 10 + (c - '0');
  }
  double divisor = 1;
  for (; decimals > 0; --decimals) divisor *= 10;
  return std::copysign(static_cast<double>(digits) / divisor, exact);
}

// Takes what lies in model.vocab and model.merges, and leaves the rest to its base.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser calls them as a template.
class Reader : public JsonBuilder<Json> {
  using Base = JsonBuilder<Json>;

 public:
  explicit Reader(TokenizerFile& file) : Base(file.json), file_(file) {}

  bool key(std::string& name) {
    if (IsInTable()) return AddToken(name);
    if (depth() == 1) is_in_model_ = name == "model";
    table_ = !is_in_model_ || depth() != 2 ? kNone
             : name == "vocab"             ? kVocabulary
             : name == "merges"            ? kMerges
                                           : kNone;
    return Base::key(name);
  }

  bool string(std::string& text) {
    if (!IsInTable()) return Base::string(text);
    if (table_ == kVocabulary) return AddToken(text);
    const size_t space = depth() == 3 ? text.find(' ') : std::string::npos;
    if (depth() == 3 && text.rfind("#version", 0) == 0) return true;
    file_.merges.Add(std::string_view(text).substr(0, space));
    if (space != std::string::npos) file_.merges.Add(std::string_view(text).substr(space + 1));
    return true;
  }

  bool number_unsigned(uint64_t number) {
    return IsInTable() ? AddNumber(static_cast<double>(number)) : Base::number_unsigned(number);
  }
  bool number_integer(int64_t number) {
    return IsInTable() ? AddNumber(static_cast<double>(number)) : Base::number_integer(number);
  }
  bool number_float(double number, const std::string& text) {
    return IsInTable() ? AddNumber(AsTokenizersReads(text, number))
                       : Base::number_float(number, text);
  }
  bool null() { return IsInTable() ? Malformed() : Base::null(); }
  bool boolean(bool value) { return IsInTable() ? Malformed() : Base::boolean(value); }
  bool start_object(size_t size) { return IsInTable() ? Malformed() : Base::start_object(size); }
  bool start_array(size_t size) { return IsInTable() ? Enter() : Base::start_array(size); }
  bool end_array() { return IsInTable() && depth() > 3 ? Leave() : Base::end_array(); }

 private:
  bool IsInTable() const { return table_ != kNone && depth() >= 3; }
  static bool Malformed() { RefuseTokenizer("its vocabulary or its merges are malformed"); }

  bool AddToken(const std::string& token) {
    if (token.size() > kMostTokenBytes) RefuseTokenizer("a token has over 4,096 bytes");
    file_.tokens.Add(token);
    return true;
  }

  bool AddNumber(double number) {
    if (table_ != kVocabulary) return Malformed();
    if (depth() > 3) {
      file_.scores.push_back(number);
      number = static_cast<double>(file_.ids.size());
    }
    file_.ids.push_back(IdOf(number));
    return file_.ids.size() == file_.tokens.size() || Malformed();
  }

  TokenizerFile& file_;
  bool is_in_model_ = false;
  enum : uint8_t { kNone, kVocabulary, kMerges } table_ = kNone;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

void AddSteps(const Json& part, const char* list, std::vector<const Json*>& steps) {
  if (part.is_null()) return;
  if (part.at("type") != "Sequence") return steps.push_back(&part);
  for (const Json& step : part.at(list)) AddSteps(step, list, steps);
}

}  // namespace

TokenizerFile::TokenizerFile(std::string_view text) {
  if (text.size() > kMostTokenizerBytes) RefuseTokenizer("it has over 256 MiB");
  Reader reader(*this);
  Json::sax_parse(text, &reader);
  if (ids.size() != tokens.size() || merges.size() % 2 != 0)
    RefuseTokenizer("its vocabulary or its merges are malformed");
}

void RefuseTokenizer(std::string_view reason) {
  throw Failure(Error::kUnsupportedModel, Text("cannot use the tokenizer, as ", reason),
                "it is damaged, or is no tokenizer.json of the `tokenizers` library",
                "save it again, with the tokenizer's save_pretrained");
}

void RefusePart(std::string_view role, std::string_view type) {
  throw Failure(Error::kUnsupportedModel,
                Text("the tokenizer's ", role, " '", type.substr(0, 60), "' is not supported"),
                "Tallow would not give the tokens of the `tokenizers` library",
                "use another model, or tokenize in the app and run the model with an Executor");
}

void CheckGrowth(size_t before, size_t after) {
  if (after > 16 * before + 2 * kMostTokenBytes || after > 4 * kMostTextBytes)
    RefuseTokenizer("it makes a text over 16 times as long");
}

std::vector<const Json*> StepsOf(const Json& part, const char* list) {
  std::vector<const Json*> steps;
  AddSteps(part, list, steps);
  if (steps.size() > kMostSteps) RefuseTokenizer(Text("it has over 64 ", list));
  return steps;
}

int32_t IdOf(const Json& number) {
  const double id = number;
  if (!(id >= 0 && id < kMostTokens)) RefuseTokenizer("an id or a length is not below 4,194,304");
  return static_cast<int32_t>(id);
}

std::string ShortText(const Json& object, const char* key, const char* fallback) {
  auto text = MemberOr<std::string>(object, key, fallback);
  if (text.size() > kMostTokenBytes) RefuseTokenizer(Text("its ", key, " has over 4,096 bytes"));
  return text;
}

std::string PrependScheme(const Json& metaspace) {
  return MemberOr(metaspace, "add_prefix_space", true)
             ? ShortText(metaspace, "prepend_scheme", "always")
             : "never";
}

}  // namespace tallow::tasks
