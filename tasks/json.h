#pragma once

#include <string_view>

#include "nlohmann/json.hpp"
#include "tasks/failure.h"

namespace tallow::tasks {

using Json = nlohmann::json;
// Its objects keep their order, and take time in proportion to their size to search.
using OrderedJson = nlohmann::ordered_json;

// Builds a document of limited depth, as copies and comparisons recurse.
template <typename Document>
class JsonBuilder : public nlohmann::detail::json_sax_dom_parser<Document> {
  using Base = nlohmann::detail::json_sax_dom_parser<Document>;

 public:
  static constexpr int kMostDepth = 64;

  explicit JsonBuilder(Document& result) : Base(result) {}

  bool start_object(size_t size) { return Enter() && Base::start_object(size); }
  bool start_array(size_t size) { return Enter() && Base::start_array(size); }
  bool end_object() { return Leave() && Base::end_object(); }
  bool end_array() { return Leave() && Base::end_array(); }

 protected:
  bool Enter() {
    if (++depth_ <= kMostDepth) return true;
    throw nlohmann::detail::other_error::create(501, "it has over 64 levels of nesting", nullptr);
  }
  bool Leave() { return depth_-- > 0; }
  int depth() const { return depth_; }

 private:
  int depth_ = 0;
};

// Throws a Json::exception.
template <typename Document = Json>
Document ParseJson(std::string_view text) {
  Document result;
  JsonBuilder<Document> builder(result);
  Document::sax_parse(text, &builder);
  return result;
}

// A member that is missing is null.
template <typename Document>
const Document& Member(const Document& object, const char* key) {
  static const Document null;
  const auto found = object.find(key);
  return found != object.end() ? *found : null;
}

template <typename T, typename Document>
T MemberOr(const Document& object, const char* key, const T& fallback) {
  const Document& member = Member(object, key);
  return member.is_null() ? fallback : member.template get<T>();
}

// Without the library's own prefix.
inline std::string ReasonOf(const Json::exception& exception) {
  const std::string_view text = exception.what();
  return std::string(text.substr(text.find(' ') + 1, 300));
}

}  // namespace tallow::tasks
