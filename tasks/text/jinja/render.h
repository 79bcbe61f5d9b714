#pragma once

#include <map>

#include "tasks/text/jinja/parser.h"

namespace tallow::tasks::jinja {

using Variables = std::map<std::string, Value, std::less<>>;

std::string Render(const Node& block, Variables variables);

}  // namespace tallow::tasks::jinja
