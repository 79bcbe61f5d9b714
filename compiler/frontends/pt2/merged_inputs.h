#pragma once

#include "compiler/frontends/pt2/aten_call.h"

namespace tallow::compiler {

// If one tensor was the example for two inputs, torch.export reads the last of them for both. The
// graph is then right only while they are equal, which this makes each run check.
void GuardMergedInputs(const ExportedProgram& program, Scope& scope);

}  // namespace tallow::compiler
