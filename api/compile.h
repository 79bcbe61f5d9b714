#pragma once

#include "compiler/ir/graph.h"
#include "tallow/compiler.h"

namespace tallow {

// These take and give what tallow/compiler.h describes. The caller frees the reply with std::free.
int32_t Inspect(Bytes model, bool checks_weights, char** reply);
int32_t CompileWithProgress(const char* request, Span<const tallow_plugin* const> plugins,
                            const compiler::Progress& progress, char** reply);

}  // namespace tallow
