// How the commands word what they print.
#pragma once

#include <string>

#include "tools/cli/report.h"

namespace tallow::cli {

std::string Readable(uint64_t bytes);

// Names come from the file, and must not steer the terminal.
std::string Plain(const Json& value);

// The source line and the module of a report's instruction or node.
std::string PlaceOf(const Json& entry);

}  // namespace tallow::cli
