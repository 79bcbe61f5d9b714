#pragma once

#include <string>

#include "runtime/executor/program_file.h"

namespace tallow::compiler {

// What a program takes, gives and runs, as JSON. docs/cli.md describes the form.
std::string Report(const ProgramFile& program, uint64_t file_bytes);

}  // namespace tallow::compiler
