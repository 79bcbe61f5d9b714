#pragma once

#include "compiler/frontends/frontend.h"

namespace tallow::compiler::pte {

const Frontend& TheFrontend();

// The operators that it reads, sorted.
std::vector<std::string> LoweredNames();

}  // namespace tallow::compiler::pte
