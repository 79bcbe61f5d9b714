#include <algorithm>

#include "tasks/json.h"
#include "tasks/text/jinja/builtins.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks::jinja {
namespace {

Arguments From(const Arguments& arguments, size_t first) {
  const Value::List& all = arguments.positional;
  return {{all.begin() + static_cast<ptrdiff_t>(std::min(first, all.size())), all.end()}, {}};
}

// The arguments are in the order that `transformers` gives its own tojson.
std::string ToJson(const Value& value, const Arguments& arguments, Budget& budget) {
  const Value indent = arguments(1, "indent");
  const Value separators = arguments(2, "separators");
  JsonStyle style = {indent.is_nothing() ? ", " : ",", ": ",
                     indent.is_nothing() ? -1 : indent.integer(),
                     arguments(3, "sort_keys").IsTrue(), arguments(0, "ensure_ascii").IsTrue()};
  if (!separators.is_nothing()) {
    style.item_separator = separators.Get(Value::Count(0)).text();
    style.key_separator = separators.Get(Value::Count(1)).text();
  }
  std::string text;
  AppendJson(value, style, 0, budget, text);
  return text;
}

std::string Indent(std::string_view text, const Arguments& arguments, Budget& budget) {
  const Value width = arguments(0, "width").is_defined() ? arguments(0, "width") : Value::Count(4);
  const std::string margin =
      (width.is_whole() ? ApplyOperator("*", " ", width, budget) : width).text();
  std::string result = arguments(1, "first").IsTrue() ? margin : "";
  for (size_t i = 0; i < text.size(); ++i) {
    result += text[i];
    const bool is_blank = i + 1 == text.size() || text[i + 1] == '\n';
    if (text[i] != '\n' || (is_blank && !arguments(2, "blank").IsTrue())) continue;
    budget.Spend(margin.size());
    result += margin;
  }
  return result;
}

Value::List Select(std::string_view name, const Value& value, const Arguments& arguments,
                   Budget& budget) {
  const size_t first = EndsWith(name, "attr") ? 1 : 0;
  Value::List kept;
  for (const Value& element : value.IsTrue() ? value.Elements() : Value::List()) {
    const Value tested = first > 0 ? element.Get(arguments(0)) : element;
    const bool holds = arguments(first).is_defined() ? ApplyTest(arguments(first).text(), tested,
                                                                 arguments(first + 1), budget)
                                                     : tested.IsTrue();
    if (holds == (name[0] == 's')) kept.push_back(element);
  }
  return kept;
}

Value::List Map(const Value& value, const Arguments& arguments, Budget& budget) {
  const Value attribute = arguments(SIZE_MAX, "attribute");
  if (arguments(0) == "map") Fail("it maps the filter map");
  Value::List results;
  for (const Value& element : value.IsTrue() ? value.Elements() : Value::List()) {
    Value result = attribute.is_defined()
                       ? element.Get(attribute)
                       : ApplyFilter(arguments(0).text(), element, From(arguments, 1), budget);
    budget.Spend(results.emplace_back(result.is_defined() ? result : arguments(SIZE_MAX, "default"))
                     .Weight());
  }
  return results;
}

// As Jinja sorts: without regard to case.
Value::List Sorted(Value::List all, const Value& attribute, Budget& budget) {
  const auto key = [&](const Value& element) {
    const Value own = attribute.is_nothing() ? element : element.Get(attribute);
    budget.Spend(own.Weight());
    return own.kind() == Value::kString ? Value(Lowercase(own.text())) : own;
  };
  std::stable_sort(all.begin(), all.end(),
                   [&](const Value& a, const Value& b) { return key(a) < key(b); });
  return all;
}

Value ToNumber(const Value& value, bool is_whole, const Value& fallback) {
  const Json parsed = value.kind() == Value::kString
                          ? Json::parse(value.text().substr(0, 64), nullptr, false)
                          : Json();
  if (!value.is_number() && !parsed.is_number() && fallback.is_defined()) return fallback;
  const double number = value.is_number()    ? value.real()
                        : parsed.is_number() ? parsed.get<double>()
                                             : 0;
  return is_whole ? Value(static_cast<int64_t>(std::clamp(number, -0x1p53, 0x1p53)))
                  : Value(number);
}

// Undefined if there is no such filter.
Value FilterList(std::string_view name, const Value& value, const Arguments& arguments,
                 Budget& budget) {
  if (name == "list") return {Value::kList, value.Elements()};
  if (name == "map") return {Value::kList, Map(value, arguments, budget)};
  if (name == "select" || name == "reject" || name == "selectattr" || name == "rejectattr")
    return {Value::kList, Select(name, value, arguments, budget)};
  if (name == "items")
    return value.is_defined() ? CallMethod(name, value, {}, budget) : Value(Value::kList, {});
  if (name == "dictsort" && arguments.positional.empty() && arguments.keywords.empty())
    return {Value::kList,
            Sorted(CallMethod("items", value, {}, budget).items(), Value::Count(0), budget)};
  if (name == "sort" && !arguments(0, "reverse").IsTrue() &&
      !arguments(1, "case_sensitive").IsTrue())
    return {Value::kList, Sorted(value.Elements(), arguments(2, "attribute"), budget)};
  if (name == "reverse") return Slice(value, {}, {}, int64_t{-1});
  if (name != "join") return {};
  const Value attribute = arguments(1, "attribute");
  const Value parts =
      attribute.is_nothing()
          ? value
          : Value(Value::kList, Map(value, {{}, {{"attribute", attribute}}}, budget));
  return CallMethod(name, arguments(0, "d").Str(), {{parts}, {}}, budget);
}

}  // namespace

Value ApplyFilter(std::string_view name, const Value& value, const Arguments& arguments,
                  Budget& budget) {
  if (name == "default" || name == "d") {
    if (arguments(1, "boolean").IsTrue() ? value.IsTrue() : value.is_defined()) return value;
    return arguments(0, "default_value").is_defined() ? arguments(0, "default_value") : "";
  }
  if (name == "length" || name == "count") {
    return Value::Count(!value.is_defined()              ? 0
                        : value.kind() == Value::kString ? CharactersOf(value.text()).size()
                                                         : value.items().size());
  }
  if (name == "first" || name == "last") {
    const Value::List all = value.Elements();
    return all.empty() ? Value() : name == "first" ? all.front() : all.back();
  }
  if (name == "string" || name == "safe") return value.Str();
  if (name == "tojson") return ToJson(value, arguments, budget);
  if (name == "indent") return Indent(value.text(), arguments, budget);
  if (name == "int" || name == "float")
    return ToNumber(value, name == "int", arguments(0, "default"));
  if (name == "abs")
    return value.real() < 0 ? ApplyOperator("-", Value::Count(0), value, budget) : value;
  for (const std::string_view method :
       {"trim", "upper", "lower", "title", "capitalize", "replace"}) {
    if (name == method)
      return CallMethod(name == "trim" ? "strip" : name, value.Str(), arguments, budget);
  }
  Value result = FilterList(name, value, arguments, budget);
  if (!result.is_defined())
    Fail(Text("the filter '", name.substr(0, 40), "' is not supported in this form"));
  return result;
}

}  // namespace tallow::tasks::jinja
