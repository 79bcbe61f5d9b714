#pragma once

#include <vector>

#include "runtime/executor/program_file.h"

namespace tallow::bundle {

// The file without its other bodies and all that only they use, and without debug information.
std::vector<uint8_t> KeepBaseBody(const ProgramFile& file);

}  // namespace tallow::bundle
