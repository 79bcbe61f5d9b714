#pragma once

#include <string>

#include "runtime/executor/program_file.h"

namespace tallow::compiler {

// What a program takes, gives and runs, as JSON. docs/cli.md describes the form.
std::string Report(Bytes model, bool checks_weights);

// Throws unless the model is sound.
void OpenModel(Bytes model, bool checks_weights, ProgramFile& file);

}  // namespace tallow::compiler
