#pragma once

#include "compiler/frontends/frontend.h"

namespace tallow::compiler {

// Gives the files to the front end that recognizes their bytes.
void Import(const std::vector<Source>& sources, const ImportOptions& options, Module& module);

}  // namespace tallow::compiler
