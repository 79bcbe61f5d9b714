#include <algorithm>
#include <cmath>
#include <ctime>

#include "runtime/platform/streams.h"
#include "tasks/text/jinja/builtins.h"
#include "tasks/text/unicode.h"

namespace tallow::tasks::jinja {
namespace {

Value Arithmetic(std::string_view name, const Value& left, const Value& right) {
  const double a = left.real();
  const double b = right.real();
  if (b == 0 && (name[0] == '/' || name == "%")) Fail("it divides by zero");
  const double result = name == "+"    ? a + b
                        : name == "-"  ? a - b
                        : name == "*"  ? a * b
                        : name == "/"  ? a / b
                        : name == "//" ? std::floor(a / b)
                                       : a - std::floor(a / b) * b;
  if (!(std::max({std::fabs(a), std::fabs(b), std::fabs(result)}) < 0x1p53))
    Fail("a number is too large");
  return left.is_whole() && right.is_whole() && name != "/" ? Value(static_cast<int64_t>(result))
                                                            : Value(result);
}

Value Range(const Arguments& arguments) {
  const bool has_start = arguments.positional.size() > 1;
  const double stop = arguments(has_start ? 1 : 0).real();
  const double step = arguments(2).is_defined() ? arguments(2).real() : 1;
  Value::List numbers;
  for (Value at = has_start ? arguments(0) : Value::Count(0); (stop - at.real()) * step > 0;
       at = Arithmetic("+", at, arguments(2).is_defined() ? arguments(2) : Value::Count(1))) {
    // As in Jinja's sandbox.
    if (numbers.size() == 100'000) Fail("a range has over 100,000 numbers");
    numbers.push_back(at);
  }
  return {Value::kList, std::move(numbers)};
}

std::string FormatNow(const std::string& format) {
  const std::tm local = os::LocalTime(std::time(nullptr));
  char text[256];
  return ReplaceInvalid({text, os::FormatTime(text, format.c_str(), local)});
}

}  // namespace

Value Arguments::operator()(size_t position, std::string_view name) const {
  for (const auto& [key, value] : keywords) {
    if (key == name) return value;
  }
  return position < positional.size() ? positional[position] : Value();
}

Value ApplyOperator(std::string_view name, const Value& left, const Value& right, Budget& budget) {
  if (name == "==" || name == "!=") return (left == right) == (name == "==");
  if (name == "<" || name == ">=") return (left < right) == (name == "<");
  if (name == ">" || name == "<=") return (right < left) == (name == ">");
  if (name == "in") return right.Contains(left);
  if (name == "~") return left.Str() + right.Str();
  if (name == "+" && left.kind() == Value::kString) return left.text() + right.text();
  if (name == "+" && left.is_list() && right.is_list()) {
    Value::List both = left.items();
    both.insert(both.end(), right.items().begin(), right.items().end());
    return {left.kind(), std::move(both)};
  }
  if (name != "*" || left.kind() != Value::kString) return Arithmetic(name, left, right);
  std::string repeated;
  for (int64_t i = 0; i < right.integer(); ++i) {
    budget.Spend(left.Weight());
    repeated += left.text();
  }
  return repeated;
}

Value Slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (!value.is_defined()) Fail("it slices an undefined value");
  const Value::List all = value.Elements();
  const auto size = static_cast<int64_t>(all.size());
  const int64_t stride = step.is_nothing() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) Fail("a slice has a step of 0");
  const int64_t least = stride < 0 ? -1 : 0;
  const auto place = [&](const Value& given, bool is_low) {
    if (given.is_nothing()) return is_low ? least : size + least;
    return std::clamp(given.integer() + (given.integer() < 0 ? size : 0), least, size + least);
  };
  Value::List taken;
  for (int64_t at = place(start, stride > 0); (place(stop, stride < 0) - at) * stride > 0;
       at += stride)
    taken.push_back(all[at]);
  if (value.kind() != Value::kString)
    return {value.is_list() ? value.kind() : Value::kList, std::move(taken)};
  std::string text;
  for (const Value& character : taken) text += character.text();
  return text;
}

bool ApplyTest(std::string_view name, const Value& value, const Value& argument, Budget& budget) {
  const Value::Kind kind = value.kind();
  const bool is_iterable = !value.is_defined() || (kind >= Value::kString && kind <= Value::kDict);
  const std::pair<std::string_view, bool> kinds[] = {
      {"defined", value.is_defined()},
      {"undefined", !value.is_defined()},
      {"none", kind == Value::kNone},
      {"boolean", kind == Value::kBool},
      {"true", kind == Value::kBool && value.IsTrue()},
      {"false", kind == Value::kBool && !value.IsTrue()},
      {"integer", kind == Value::kInt},
      {"float", kind == Value::kFloat},
      {"number", value.is_number()},
      {"string", kind == Value::kString},
      {"mapping", kind == Value::kDict},
      {"iterable", is_iterable},
      {"sequence", is_iterable},
      {"callable", kind == Value::kMacro}};
  for (const auto& [known, holds] : kinds) {
    if (name == known) return holds;
  }
  if (name == "odd" || name == "even") return (value.integer() % 2 != 0) == (name == "odd");
  if (name == "divisibleby") return !Arithmetic("%", value, argument).IsTrue();
  if (name == "sameas") return kind == argument.kind() && value == argument;
  static constexpr std::string_view kComparisons[][2] = {
      {"eq", "=="}, {"equalto", "=="}, {"ne", "!="}, {"lt", "<"},
      {"le", "<="}, {"gt", ">"},       {"ge", ">="}, {"in", "in"}};
  for (const auto& [word, mark] : kComparisons) {
    if (name != word && name != mark) continue;
    budget.Spend(value.Weight() + argument.Weight());
    return ApplyOperator(mark, value, argument, budget).IsTrue();
  }
  Fail(Text("the test '", name.substr(0, 40), "' is not supported"));
}

Value CallFunction(std::string_view name, const Arguments& arguments) {
  if (name == "range") return Range(arguments);
  if (name == "strftime_now") return FormatNow(arguments(0).text());
  if (name == "raise_exception") {
    throw Failure(Error::kBadCall,
                  "the model's chat template refuses the conversation: " +
                      ReplaceInvalid(arguments(0).Str().substr(0, 400)),
                  "some models take no system message, for example", "change what it names");
  }
  if (name != "namespace" && name != "dict")
    Fail(Text("the function '", name.substr(0, 40), "' is not supported"));
  Value::List keys = arguments(0).is_defined() ? arguments(0).keys() : Value::List();
  Value::List items = arguments(0).is_defined() ? arguments(0).items() : Value::List();
  for (const auto& [key, value] : arguments.keywords) {
    keys.emplace_back(key);
    items.push_back(value);
  }
  return {name == "dict" ? Value::kDict : Value::kNamespace, std::move(items), std::move(keys)};
}

}  // namespace tallow::tasks::jinja
