// The standard streams, where systems differ. Descriptors are 0, 1 and 2.
#pragma once

#include <cstddef>
#include <string>

namespace tallow::cli {

enum Descriptor : int { kInput, kOutput, kErrors };

// While one exists, the streams carry UTF-8 unchanged, and a terminal obeys escape sequences.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();  // NOLINT(performance-trivially-destructible): on Windows it is not
};

bool IsTerminal(Descriptor descriptor);
// Of the terminal that shows errors, or 0.
size_t TerminalColumns();
// From the standard input, without its end. False when there is no more.
bool ReadLine(std::string& line);

}  // namespace tallow::cli
