#pragma once

#include "delegates/blob/format.h"
#include "runtime/executor/backend.h"

namespace tallow::blob {

// What one delegate's blobs may hold.
struct Dialect {
  const char* identifier;
  uint32_t most_rank;
  int most_element_bytes;
  Status (*check_operator)(format::Op op, Diagnostic& diagnostic);
};

// Checks all that does not depend on shapes. The operators' shape functions check the rest.
Status Verify(Bytes blob, const Dialect& dialect, const Weights& weights, Allocator& allocator,
              Diagnostic& diagnostic);

}  // namespace tallow::blob
