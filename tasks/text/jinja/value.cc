#include "tasks/text/jinja/value.h"

#include <algorithm>
#include <numeric>

#include "tasks/json.h"
#include "tasks/text/tokenizer.h"
#include "tasks/text/unicode.h"
#include "utf8proc.h"

namespace tallow::tasks::jinja {

struct Container {
  void Admit(const Value& value, const Container* inner) {
    if (value.kind() == Value::kNamespace) Fail("it puts a namespace into another value");
    depth = std::max(depth, inner != nullptr ? inner->depth + 1 : 0);
    if (depth > 64) Fail("it nests values over 64 deep");
  }

  Value::List items;
  Value::List keys;
  int depth = 0;
  size_t weight = 0;
};

namespace {

void Expect(bool condition, const char* kind) {
  if (!condition)
    Fail(Text("it uses an undefined value or one of another kind, where ", kind, " is needed"));
}

bool IsPrintable(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int32_t>(c));
  return c == ' ' || (category > UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS);
}

void AppendEscape(const char* start, char32_t code, int digits, std::string& text) {
  text += start;
  while (digits-- > 0) text += "0123456789abcdef"[code >> (4 * digits) & 15];
}

void AppendQuoted(std::string_view raw, char quote, const JsonStyle* json, std::string& text) {
  const std::string_view escaped = json != nullptr ? "\\\n\r\t\b\f" : "\\\n\r\t";
  text += quote;
  ForEachCharacter(raw, [&](char32_t c, std::string_view bytes) {
    const bool is_guard = bytes[0] == kGuard;
    if (const size_t at = escaped.find(bytes[0]);
        at != std::string_view::npos || bytes[0] == quote) {
      text += {'\\', bytes[0] == quote ? quote : "\\nrtbf"[at]};
    } else if (json == nullptr && !IsPrintable(c)) {
      AppendEscape(c < 0x100     ? "\\x"
                   : c < 0x10000 ? "\\u"
                                 : "\\U",
                   c,
                   c < 0x100     ? 2
                   : c < 0x10000 ? 4
                                 : 8,
                   text);
    } else if (c < ' ' || (json != nullptr && json->is_ascii && c >= 0x7f && !is_guard)) {
      if (c > 0xffff) AppendEscape("\\u", 0xd7c0 + (c >> 10), 4, text);
      AppendEscape("\\u", c > 0xffff ? 0xdc00 + (c & 0x3ff) : c, 4, text);
    } else {
      text += bytes;
    }
  });
  text += quote;
}

}  // namespace

void Fail(std::string_view reason) {
  throw Failure(Error::kUnsupportedModel, Text("cannot use the chat template, as ", reason),
                "it goes beyond the part of Jinja that Tallow has, or does not take these messages",
                "change the messages, or the model's chat_template.jinja");
}

Value::Value(Kind kind, List items, List keys) : kind_(kind) {
  auto own = std::make_shared<Container>(Container{std::move(items), std::move(keys)});
  for (const List* list : {&own->items, &own->keys}) {
    for (const Value& value : *list) {
      own->Admit(value, value.is_list() || value.has_keys() ? &value.container() : nullptr);
      own->weight += value.Weight();
      if (own->weight > size_t{1} << 29) Fail("it makes too large a value");
    }
  }
  data_ = std::move(own);
}

Value Value::None() {
  Value none;
  none.kind_ = kNone;
  return none;
}

Container& Value::container() const {
  Expect(is_list() || has_keys(), "a list or a dict");
  return *std::get<std::shared_ptr<Container>>(data_);
}

int64_t Value::integer() const {
  Expect(is_whole(), "an integer");
  return std::get<int64_t>(data_);
}

double Value::real() const {
  return kind_ == kFloat ? std::get<double>(data_) : static_cast<double>(integer());
}

const std::string& Value::text() const {
  Expect(kind_ == kString, "a string");
  return *std::get<std::shared_ptr<const std::string>>(data_);
}

const Value::List& Value::items() const { return container().items; }

const Value::List& Value::keys() const {
  Expect(has_keys(), "a dict");
  return container().keys;
}

const Node& Value::macro() const {
  Expect(kind_ == kMacro, "a macro");
  return *std::get<const Node*>(data_);
}

bool Value::IsTrue() const {
  if (is_number()) return real() != 0;
  if (kind_ == kString) return !text().empty();
  return is_list() || kind_ == kDict ? !items().empty() : !is_nothing();
}

size_t Value::Weight() const {
  return sizeof(Value) + (kind_ == kString              ? text().size()
                          : is_list() || kind_ == kDict ? container().weight
                                                        : 0);
}

std::string Value::Str() const { return kind_ == kString ? text() : is_defined() ? Repr() : ""; }

std::string Value::Repr() const {
  if (is_nothing()) return is_defined() ? "None" : "Undefined";
  if (is_whole()) return kind_ == kInt ? Text(integer()) : IsTrue() ? "True" : "False";
  if (kind_ == kFloat) return Json(real()).dump();
  std::string result;
  if (kind_ == kString) {
    const auto has = [&](char c) { return text().find(c) != std::string::npos; };
    AppendQuoted(text(), has('\'') && !has('"') ? '"' : '\'', nullptr, result);
    return result;
  }
  Expect(is_list() || kind_ == kDict, "a value that can be printed");
  for (size_t i = 0; i < items().size(); ++i)
    result += Text(i > 0 ? ", " : "", has_keys() ? keys()[i].Repr() + ": " : "", items()[i].Repr());
  if (kind_ == kTuple) return Text("(", result, items().size() == 1 ? ",)" : ")");
  return kind_ == kDict ? Text("{", result, "}") : Text("[", result, "]");
}

Value::List Value::Elements() const {
  if (kind_ != kString) return !is_defined() ? List() : kind_ == kDict ? keys() : items();
  if (text().size() > size_t{1} << 22) Fail("it goes through too long a string");
  List characters;
  for (const std::string_view character : CharactersOf(text()))
    characters.emplace_back(Text(character));
  return characters;
}

Value Value::Get(const Value& key) const {
  if (!is_defined()) Fail(Text("it reads ", key.Repr().substr(0, 60), " of an undefined value"));
  if (has_keys()) {
    const size_t at = std::find(keys().begin(), keys().end(), key) - keys().begin();
    return at < keys().size() ? items()[at] : Value();
  }
  if (!key.is_whole() || (!is_list() && kind_ != kString)) return {};
  const auto pick = [&](const auto& all) {
    const auto at = static_cast<uint64_t>(key.integer()) + (key.integer() < 0 ? all.size() : 0);
    return at < all.size() ? &all[at] : nullptr;
  };
  if (is_list()) return pick(items()) != nullptr ? *pick(items()) : Value();
  const std::vector<std::string_view> characters = CharactersOf(text());
  return pick(characters) != nullptr ? Text(*pick(characters)) : Value();
}

void Value::Set(const Value& key, Value value) const {
  Expect(kind_ == kNamespace, "a namespace");
  Container& own = container();
  own.Admit(value, nullptr);
  const size_t at = std::find(own.keys.begin(), own.keys.end(), key) - own.keys.begin();
  if (at == own.keys.size()) own.keys.push_back(key);
  own.items.resize(own.keys.size());
  own.items[at] = std::move(value);
}

bool Value::operator==(const Value& other) const {
  if (is_number() && other.is_number())
    return is_whole() && other.is_whole() ? integer() == other.integer() : real() == other.real();
  if (kind_ != other.kind_) return false;
  if (kind_ == kString) return text() == other.text();
  if (is_list()) return items() == other.items();
  if (kind_ != kDict) return data_ == other.data_;
  return keys().size() == other.keys().size() &&
         std::all_of(keys().begin(), keys().end(),
                     [&](const Value& key) { return Get(key) == other.Get(key); });
}

bool Value::operator<(const Value& other) const {
  if (is_list()) return items() < other.items();
  return kind_ == kString ? text() < other.text() : real() < other.real();
}

bool Value::Contains(const Value& part) const {
  if (kind_ == kString) return text().find(part.text()) != std::string::npos;
  if (!is_defined()) return false;
  const List& all = kind_ == kDict ? keys() : items();
  return std::find(all.begin(), all.end(), part) != all.end();
}

std::vector<std::string_view> CharactersOf(std::string_view text) {
  std::vector<std::string_view> characters;
  for (size_t at = 0, first = 0; at < text.size(); first = at) {
    NextCharacter(text, at);
    while (at < text.size() && text[at] == kGuard) ++at;
    characters.push_back(text.substr(first, at - first));
  }
  return characters;
}

std::string_view Strip(std::string_view text, bool left, bool right, const Value& characters) {
  const auto goes = [&](size_t& at) {
    const size_t first = at;
    const char32_t c = NextCharacter(text, at);
    if (at < text.size() && text[at] == kGuard) return false;
    return characters.is_nothing()
               ? IsWhitespace(c) || (c >= 0x1c && c <= 0x1f)
               : characters.text().find(text.substr(first, at - first)) != std::string::npos;
  };
  for (size_t at = 0; left && !text.empty() && goes(at); at = 0) text.remove_prefix(at);
  while (right && !text.empty()) {
    size_t first = text.size();
    PreviousCharacter(text, first);
    if (size_t at = first; !goes(at)) break;
    text = text.substr(0, first);
  }
  return text;
}

void AppendJson(const Value& value, const JsonStyle& style, int64_t depth, Budget& budget,
                std::string& text) {
  if (value.kind() == Value::kString) return AppendQuoted(value.text(), '"', &style, text);
  if (value.kind() == Value::kNone || value.is_number()) {
    text += value.kind() == Value::kNone ? "null" : Lowercase(value.Repr());
    return;
  }
  std::vector<size_t> order(value.items().size());
  std::iota(order.begin(), order.end(), 0);
  if (value.has_keys() && style.sorts_keys)
    std::sort(order.begin(), order.end(),
              [&](size_t a, size_t b) { return value.keys()[a].text() < value.keys()[b].text(); });
  const auto new_line = [&](int64_t level) {
    const auto spaces = static_cast<size_t>(std::clamp<int64_t>(style.indent, 0, 64) * level);
    budget.Spend(spaces + style.item_separator.size() + style.key_separator.size());
    if (style.indent >= 0) text.append("\n").append(spaces, ' ');
  };
  text += value.has_keys() ? '{' : '[';
  for (const size_t at : order) {
    if (at != order[0]) text += style.item_separator;
    new_line(depth + 1);
    if (value.has_keys()) {
      AppendQuoted(value.keys()[at].Str(), '"', &style, text);
      text += style.key_separator;
    }
    AppendJson(value.items()[at], style, depth + 1, budget, text);
  }
  if (!order.empty()) new_line(depth);
  text += value.has_keys() ? '}' : ']';
}

}  // namespace tallow::tasks::jinja
