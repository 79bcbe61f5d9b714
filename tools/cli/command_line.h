// The part of the command line that `tallow` and `tallow-run` share.
#pragma once

#include "CLI/CLI.hpp"
#include "runtime/core/span.h"

namespace tallow::cli {

// Takes one value each time, so that it does not swallow the file names after it.
void AddList(CLI::App& command, const char* flag, std::vector<std::string>& values,
             const char* name, const char* help);

void AddDevice(CLI::App& command, int64_t& device);

// For the help. Each is what follows the program's name.
void SetExamples(CLI::App& command, std::initializer_list<const char*> examples);

// Runs `run`, `bench`, a task or one of the commands that are added, and gives the exit status.
// Plugins are shared libraries, which a static program cannot load.
int Main(int argc, char** argv, const char* name, const char* description, bool takes_plugins,
         FunctionRef<void(CLI::App&)> add_commands);

}  // namespace tallow::cli
