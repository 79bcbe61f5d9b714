#pragma once

#include "runtime/executor/backend.h"

namespace tallow::xnnpack {

// Checks all that does not depend on shapes. GraphCall checks the rest, as XNNPACK does not.
Status VerifyBlob(Bytes blob, const Weights& weights, Allocator& allocator, Diagnostic& diagnostic);

}  // namespace tallow::xnnpack
