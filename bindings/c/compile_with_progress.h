#pragma once

#include "compiler/ir/graph.h"
#include "tallow/compiler.h"

namespace tallow {

// tallow_compile, for the command line, which links it in.
int32_t CompileWithProgress(const char* request, Span<const tallow_plugin* const> plugins,
                            const compiler::Progress& progress, char** reply);

}  // namespace tallow
