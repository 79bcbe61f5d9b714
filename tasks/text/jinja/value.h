// The values of a chat template, which behave as Python's do.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "tasks/failure.h"

namespace tallow::tasks::jinja {

[[noreturn]] void Fail(std::string_view reason);

// Bounds the time and the memory that one rendering takes. A unit is about a byte.
class Budget {
 public:
  void Spend(size_t units) {
    if (units > left_) Fail("it takes too long, or makes too much text");
    left_ -= units;
  }

 private:
  size_t left_ = size_t{1} << 29;
};

struct Node;
struct Container;

class Value {
 public:
  using List = std::vector<Value>;
  enum Kind : uint8_t {
    kUndefined,
    kNone,
    kBool,
    kInt,
    kFloat,
    kString,
    kList,
    kTuple,
    kDict,
    kNamespace,
    kMacro
  };

  Value() = default;
  Value(bool value) : kind_(kBool), data_(int64_t{value ? 1 : 0}) {}
  Value(int64_t value) : kind_(kInt), data_(value) {}
  Value(double value) : kind_(kFloat), data_(value) {}
  Value(std::string text)
      : kind_(kString), data_(std::make_shared<const std::string>(std::move(text))) {}
  Value(const char* text) : Value(std::string(text)) {}
  explicit Value(const Node& macro) : kind_(kMacro), data_(&macro) {}
  // A dict or a namespace has a key for each item. None holds a namespace, so there are no cycles.
  Value(Kind kind, List items, List keys = {});
  static Value None();
  static Value Count(size_t count) { return static_cast<int64_t>(count); }

  Kind kind() const { return kind_; }
  bool is_defined() const { return kind_ != kUndefined; }
  bool is_nothing() const { return kind_ <= kNone; }
  bool is_number() const { return kind_ >= kBool && kind_ <= kFloat; }
  bool is_whole() const { return kind_ == kBool || kind_ == kInt; }
  bool is_list() const { return kind_ == kList || kind_ == kTuple; }
  bool has_keys() const { return kind_ == kDict || kind_ == kNamespace; }

  // These throw on another kind.
  int64_t integer() const;
  double real() const;
  const std::string& text() const;
  const List& items() const;
  const List& keys() const;
  const Node& macro() const;

  bool IsTrue() const;
  // What a walk through all of it costs.
  size_t Weight() const;
  // As Python's str and repr.
  std::string Str() const;
  std::string Repr() const;
  // What a loop goes through.
  List Elements() const;
  // An item or an attribute, or an undefined value.
  Value Get(const Value& key) const;
  // Of a namespace.
  void Set(const Value& key, Value value) const;

  bool operator==(const Value& other) const;
  bool operator<(const Value& other) const;
  bool Contains(const Value& part) const;

 private:
  Container& container() const;

  Kind kind_ = kUndefined;
  std::variant<int64_t, double, std::shared_ptr<const std::string>, std::shared_ptr<Container>,
               const Node*>
      data_;
};

// A guard stays with the character before it.
std::vector<std::string_view> CharactersOf(std::string_view text);
// As Python's strip. Without characters, it takes whitespace.
std::string_view Strip(std::string_view text, bool left, bool right, const Value& characters = {});

struct JsonStyle {
  std::string item_separator;
  std::string key_separator;
  int64_t indent;  // negative for one line
  bool sorts_keys;
  bool is_ascii;
};

void AppendJson(const Value& value, const JsonStyle& style, int64_t depth, Budget& budget,
                std::string& text);

}  // namespace tallow::tasks::jinja
