#pragma once

#include <vector>

#include "compiler/frontends/frontend.h"
#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/ir/graph.h"

namespace tallow::compiler {

// Adds a method to the module for each program. A weight that any of them writes to becomes state,
// which they share by name, or else an input. Throws a Refusal that lists all that cannot be
// compiled.
void ImportPrograms(const std::vector<ExportedProgram>& programs, const ImportOptions& options,
                    Module& module);

}  // namespace tallow::compiler
