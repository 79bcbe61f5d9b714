#pragma once

#include "runtime/executor/backend.h"

namespace tallow::xnnpack {

extern const Backend kBackend;

}  // namespace tallow::xnnpack
