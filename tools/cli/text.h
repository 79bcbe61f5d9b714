// How the commands word what they print.
#pragma once

#include <string>

#include "api/report/report.h"

namespace tallow::cli {

using report::Json;

std::string Readable(uint64_t bytes);
std::string Counted(size_t count, const char* noun);

// Names come from the file, and must not steer the terminal.
std::string Plain(const Json& value);

// The source line and the module of a report's instruction or node.
std::string PlaceOf(const Json& entry);

}  // namespace tallow::cli
