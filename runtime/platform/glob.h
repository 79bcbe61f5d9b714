#pragma once

#include <string_view>

namespace tallow {

// As fnmatch, which Windows lacks: * is any text, ? any character, and [a-c] or [!a-c] one of some.
bool MatchesGlob(std::string_view pattern, std::string_view name);

}  // namespace tallow
