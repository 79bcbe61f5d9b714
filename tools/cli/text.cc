#include "tools/cli/text.h"

#include <iomanip>

#include "compiler/ir/failure.h"

namespace tallow::cli {

using compiler::Text;

std::string Readable(uint64_t bytes) {
  if (bytes < 1000) return Text(bytes, " B");
  auto amount = static_cast<double>(bytes) / 1000;
  const char* unit = "kMGT";
  for (; amount >= 1000 && unit[1] != '\0'; ++unit) amount /= 1000;
  return Text(std::fixed, std::setprecision(1), amount, " ", *unit, "B");
}

std::string Counted(size_t count, const char* noun) {
  return Text(count, " ", noun, count == 1 ? "" : "s");
}

std::string Plain(const Json& value) {
  std::string text = value.is_string() ? value.get<std::string>() : report::Dump(value);
  // U+0080 to U+009F are controls too.
  for (size_t i = 1; i < text.size(); ++i) {
    if (text[i - 1] == '\xc2' && (text[i] & 0xe0) == 0x80) text.replace(i - 1, 2, "??");
  }
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string PlaceOf(const Json& entry) {
  const std::string module = Plain(entry.value("module", ""));
  return Plain(entry.value("source", "")) + (module.empty() ? "" : " in " + module);
}

}  // namespace tallow::cli
