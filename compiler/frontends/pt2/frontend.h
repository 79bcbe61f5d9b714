#pragma once

#include "compiler/frontends/frontend.h"

namespace tallow::compiler {

// Reads what torch.export.save writes. Nothing is ever unpickled.
const Frontend& Pt2Frontend();

}  // namespace tallow::compiler
