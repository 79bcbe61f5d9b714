#include "runtime/platform/glob.h"

namespace tallow {
namespace {

// Takes one character of UTF-8 off. Characters compare as their bytes do.
std::string_view Take(std::string_view& text) {
  size_t bytes = 1;
  while (bytes < text.size() && (text[bytes] & 0xc0) == 0x80) ++bytes;
  const std::string_view character = text.substr(0, bytes);
  text.remove_prefix(bytes);
  return character;
}

// Takes what stands for one character off the pattern.
bool TakeMatch(std::string_view& pattern, std::string_view character) {
  const bool negates = pattern.size() > 1 && (pattern[1] == '!' || pattern[1] == '^');
  const size_t start = negates ? 2 : 1;
  const size_t end = pattern[0] == '[' ? pattern.find(']', start + 1) : std::string_view::npos;
  if (end == std::string_view::npos) {
    const std::string_view own = Take(pattern);
    return own == "?" || own == character;
  }
  std::string_view set(pattern.data() + start, end - start);
  pattern.remove_prefix(end + 1);
  while (!set.empty()) {
    const std::string_view first = Take(set);
    const bool is_range = set.size() > 1 && set[0] == '-';
    if (is_range) set.remove_prefix(1);
    const std::string_view last = is_range ? Take(set) : first;
    if (first <= character && character <= last) return !negates;
  }
  return negates;
}

}  // namespace

bool MatchesGlob(std::string_view pattern, std::string_view name) {
  // Only the latest star ever needs to take more.
  std::string_view after_star;
  std::string_view untaken;
  while (!name.empty() || !pattern.empty()) {
    if (!pattern.empty() && pattern[0] == '*') {
      pattern.remove_prefix(1);
      after_star = pattern;
      untaken = name;
    } else if (pattern.empty() || name.empty() || !TakeMatch(pattern, Take(name))) {
      if (untaken.empty()) return false;
      Take(untaken);
      pattern = after_star;
      name = untaken;
    }
  }
  return true;
}

}  // namespace tallow
