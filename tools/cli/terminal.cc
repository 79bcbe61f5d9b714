#include "tools/cli/terminal.h"

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string_view>

#include "tools/cli/console.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

constexpr const char* kBold = "1";
constexpr const char* kBoldRed = "1;31";
constexpr const char* kWipeLine = "\r\033[K";

std::string_view Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool TakesEscapes(Descriptor descriptor) {
  return IsTerminal(descriptor) && Environment("TERM") != "dumb";
}

std::string Styled(Descriptor descriptor, const char* style, const std::string& text) {
  if (!TakesEscapes(descriptor) || !Environment("NO_COLOR").empty()) return text;
  return std::string("\033[") + style + "m" + text + "\033[0m";
}

size_t Columns() { return TerminalColumns() > 0 ? TerminalColumns() : 80; }

}  // namespace

std::string Heading(const std::string& text) { return Styled(kOutput, kBold, text); }

std::string Printable(std::string text) {
  if (!IsTerminal(kOutput)) return text;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte == 0xc2 && (text[i + 1] & 0xe0) == 0x80) text.replace(i, 2, "??");
    if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) text[i] = '?';
  }
  return text;
}

void PrintError(const std::string& message) {
  std::cerr << Styled(kErrors, kBoldRed, "error:") << ' ';
  std::istringstream lines(message);
  for (std::string line; std::getline(lines, line);) std::cerr << Plain(line) << '\n';
}

ProgressLine::ProgressLine(std::string step) : step_(std::move(step)) {
  try {
    if (TakesEscapes(kErrors)) thread_ = std::thread([this] { Draw(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the work matters more
  }
}

ProgressLine::~ProgressLine() {
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
  }
  ended_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void ProgressLine::Show(const std::string& step) {
  const std::lock_guard lock(mutex_);
  step_ = step;
}

void ProgressLine::Draw() {
  using std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kPause(400);
  const steady_clock::time_point start = steady_clock::now();
  bool is_drawn = false;
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, kPause, [&] { return has_ended_; })) {
    const auto seconds = (steady_clock::now() - start) / std::chrono::seconds(1);
    const std::string line = std::to_string(seconds) + " s: " + Plain(step_);
    // A line that wraps could not be wiped.
    std::cerr << kWipeLine + line.substr(0, Columns() - 1);
    is_drawn = true;
  }
  if (is_drawn) std::cerr << kWipeLine;
}

}  // namespace tallow::cli
