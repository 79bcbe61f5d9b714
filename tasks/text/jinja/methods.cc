// The methods of strings and dicts.
#include <algorithm>

#include "tasks/text/jinja/builtins.h"
#include "tasks/text/unicode.h"
#include "utf8proc.h"

namespace tallow::tasks::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

Value::List Split(std::string_view text, const Value& separator, const Value& limit,
                  Budget& budget) {
  const bool at_blanks = separator.is_nothing();
  if (!at_blanks && separator.text().empty()) Fail("it splits at an empty string");
  Value::List parts;
  for (int64_t left = limit.is_nothing() ? -1 : limit.integer();; left -= left > 0 ? 1 : 0) {
    if (at_blanks) text = Strip(text, true, false);
    if (at_blanks && text.empty()) return parts;
    const size_t at = left == 0   ? kNowhere
                      : at_blanks ? text.find_first_of(" \t\n\r\f\v")
                                  : text.find(separator.text());
    budget.Spend(4 * parts.emplace_back(Text(text.substr(0, at))).Weight());
    if (at == kNowhere) return parts;
    text.remove_prefix(at + (at_blanks ? 1 : separator.text().size()));
  }
}

std::string Join(const Value::List& parts, std::string_view separator, Budget& budget) {
  std::string text;
  for (const Value& part : parts) {
    budget.Spend(separator.size());
    text.append(&part != parts.data() ? separator : "") += part.Str();
  }
  return text;
}

// `method` is upper, title or capitalize.
std::string ChangeCase(std::string_view text, std::string_view method) {
  std::string result;
  bool raises = true;
  ForEachCharacter(text, [&](char32_t c, std::string_view bytes) {
    const auto code = static_cast<int32_t>(c);
    const bool is_cased = utf8proc_toupper(code) != utf8proc_tolower(code);
    if (is_cased) Append(result, raises ? utf8proc_toupper(code) : utf8proc_tolower(code));
    if (!is_cased) result += bytes;
    raises = method == "upper" || (method == "title" && !is_cased);
  });
  return result;
}

std::string Format(std::string_view format, const Arguments& arguments, Budget& budget) {
  std::string text;
  for (size_t next = 0; !format.empty();) {
    const size_t end = format[0] == '{' ? format.find('}') : kNowhere;
    if (StartsWith(format, "{{") || StartsWith(format, "}}") || end == kNowhere) {
      if (format[0] == '{' && !StartsWith(format, "{{")) Fail("a format has no closing brace");
      text += format[0];
      format.remove_prefix(StartsWith(format, "{{") || StartsWith(format, "}}") ? 2 : 1);
      continue;
    }
    const std::string_view field = format.substr(1, end - 1);
    const Value value = arguments(field.empty()       ? next++
                                  : field.size() == 1 ? field[0] - '0'
                                                      : kNowhere,
                                  field);
    if (!value.is_defined()) Fail("a format has a field that is not supported");
    budget.Spend(value.Weight());
    text += value.Str();
    format.remove_prefix(end + 1);
  }
  return text;
}

Value CallOnDict(std::string_view name, const Value& dict, const Arguments& arguments) {
  if (name == "keys" || name == "values")
    return {Value::kList, name == "keys" ? dict.keys() : dict.items()};
  if (name == "get") {
    const Value found = dict.Get(arguments(0));
    return found.is_defined() ? found : arguments(1).is_defined() ? arguments(1) : Value::None();
  }
  if (name != "items") Fail(Text("a dict's method '", name.substr(0, 40), "' is not supported"));
  Value::List pairs;
  for (size_t i = 0; i < dict.keys().size(); ++i)
    pairs.emplace_back(Value::kTuple, Value::List{dict.keys()[i], dict.items()[i]});
  return {Value::kList, std::move(pairs)};
}

}  // namespace

Value CallMethod(std::string_view name, const Value& value, const Arguments& arguments,
                 Budget& budget) {
  if (value.kind() == Value::kDict) return CallOnDict(name, value, arguments);
  const std::string& text = value.text();
  const Value first = arguments(0, "sep");
  if (name == "strip" || name == "lstrip" || name == "rstrip")
    return Text(Strip(text, name[0] != 'r', name[0] != 'l', first));
  if (name == "split") return {Value::kList, Split(text, first, arguments(1, "maxsplit"), budget)};
  if (name == "replace")
    return Join(Split(text, first.text(), arguments(2), budget), arguments(1).text(), budget);
  if (name == "count") return Value::Count(Split(text, first.text(), {}, budget).size() - 1);
  if (name == "join") return Join(first.Elements(), text, budget);
  if (name == "format") return Format(text, arguments, budget);
  if (name == "lower") return Lowercase(text);
  if (name == "upper" || name == "title" || name == "capitalize") return ChangeCase(text, name);
  if (arguments.positional.size() == 1 && (name == "find" || name == "rfind")) {
    const size_t at = name == "find" ? text.find(first.text()) : text.rfind(first.text());
    return at == kNowhere ? Value(int64_t{-1})
                          : Value::Count(CharactersOf(std::string_view(text).substr(0, at)).size());
  }
  if (arguments.positional.size() != 1 || (name != "startswith" && name != "endswith"))
    Fail(Text("a string's method '", name.substr(0, 40), "' is not supported in this form"));
  const Value::List choices = first.is_list() ? first.items() : Value::List{first};
  return std::any_of(choices.begin(), choices.end(), [&](const Value& choice) {
    return (name[0] == 's' ? StartsWith : EndsWith)(text, choice.text());
  });
}

}  // namespace tallow::tasks::jinja
