// The boundaries of an ExecuTorch program's methods.
#pragma once

#include "compiler/frontends/pte/storage.h"

namespace tallow::compiler::pte {

// The .ptd files among them serve all the programs.
void ImportPrograms(const std::vector<SourceFile>& files, ModelBuilder& model);

}  // namespace tallow::compiler::pte
