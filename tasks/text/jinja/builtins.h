// The operators, filters, tests, methods and functions that chat templates use.
#pragma once

#include "tasks/text/jinja/value.h"

namespace tallow::tasks::jinja {

struct Arguments {
  // By its position or its name. Undefined if it was not given.
  Value operator()(size_t position, std::string_view name = {}) const;

  Value::List positional;
  std::vector<std::pair<std::string, Value>> keywords;
};

// The caller has paid for going through the operands once.
Value ApplyOperator(std::string_view name, const Value& left, const Value& right, Budget& budget);
Value Slice(const Value& value, const Value& start, const Value& stop, const Value& step);
Value ApplyFilter(std::string_view name, const Value& value, const Arguments& arguments,
                  Budget& budget);
bool ApplyTest(std::string_view name, const Value& value, const Value& argument, Budget& budget);
Value CallMethod(std::string_view name, const Value& value, const Arguments& arguments,
                 Budget& budget);
Value CallFunction(std::string_view name, const Arguments& arguments);

}  // namespace tallow::tasks::jinja
