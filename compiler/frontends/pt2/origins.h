// Where in the user's model one of PyTorch's nodes came from.
#pragma once

#include "compiler/frontends/pt2/exported_program.h"
#include "compiler/frontends/refusals.h"

namespace tallow::compiler {

Origin OriginOf(const ExportedNode& node);
Culprit CulpritOf(const ExportedNode& node);

}  // namespace tallow::compiler
