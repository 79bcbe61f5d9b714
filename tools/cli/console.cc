#include "tools/cli/console.h"

#include <iostream>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>

#include "CLI/CLI.hpp"
#include "runtime/platform/windows_support.h"
#else
#include <sys/ioctl.h>
#include <unistd.h>
#endif

namespace tallow::cli {

#ifdef _WIN32

namespace {

// The console outlives the program, so it gets these back.
UINT code_page = 0;
DWORD modes[3] = {};

}  // namespace

Console::Console() {
  code_page = GetConsoleOutputCP();
  SetConsoleOutputCP(CP_UTF8);
  for (const Descriptor stream : {kInput, kOutput, kErrors}) {
    if (GetConsoleMode(os::HandleOf(stream), &modes[stream]) == 0) _setmode(stream, _O_BINARY);
  }
  for (const Descriptor stream : {kOutput, kErrors})
    SetConsoleMode(os::HandleOf(stream), modes[stream] | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

Console::~Console() {
  std::cout.flush();
  for (const Descriptor stream : {kOutput, kErrors})
    SetConsoleMode(os::HandleOf(stream), modes[stream]);
  SetConsoleOutputCP(code_page);
}

// _isatty is true for NUL too.
bool IsTerminal(Descriptor descriptor) {
  DWORD mode = 0;
  return GetConsoleMode(os::HandleOf(descriptor), &mode) != 0;
}

size_t TerminalColumns() {
  CONSOLE_SCREEN_BUFFER_INFO screen;
  if (GetConsoleScreenBufferInfo(os::HandleOf(kErrors), &screen) == 0) return 0;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

// A console gives what is typed only as UTF-16.
bool ReadLine(std::string& line) {
  if (!IsTerminal(kInput)) return static_cast<bool>(std::getline(std::cin, line));
  constexpr wchar_t kControlZ = 26;
  std::wstring typed;
  DWORD count = 0;
  for (wchar_t unit = 0; unit != L'\n'; typed += unit) {
    if (ReadConsoleW(os::HandleOf(kInput), &unit, 1, &count, nullptr) == 0 || count == 0)
      return false;
  }
  typed.pop_back();
  line = CLI::narrow(typed);
  return typed[0] != kControlZ;
}

#else

Console::Console() = default;
Console::~Console() = default;

bool IsTerminal(Descriptor descriptor) { return isatty(descriptor) != 0; }

size_t TerminalColumns() {
  winsize size = {};
  return ioctl(kErrors, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool ReadLine(std::string& line) { return static_cast<bool>(std::getline(std::cin, line)); }

#endif

}  // namespace tallow::cli
