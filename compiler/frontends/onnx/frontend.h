#pragma once

#include "compiler/frontends/frontend.h"

namespace tallow::compiler::onnx {

const Frontend& TheFrontend();

// The operators that it reads, sorted.
std::vector<std::string> LoweredNames();

}  // namespace tallow::compiler::onnx
