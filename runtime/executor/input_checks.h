// Checks a caller's inputs against a method, and words the errors in the caller's terms.
#pragma once

#include "runtime/core/span.h"
#include "runtime/core/status.h"
#include "schema/program_generated.h"

namespace tallow {

inline bool Overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const uintptr_t distance = reinterpret_cast<uintptr_t>(b) - reinterpret_cast<uintptr_t>(a);
  return a_bytes > 0 && b_bytes > 0 && (distance < a_bytes || 0 - distance < b_bytes);
}

Status CheckInputCount(const schema::Method& method, size_t count, Diagnostic& diagnostic);

// The type, the rank, and the range of each size.
Status CheckInput(const schema::Method& method, uint32_t index, const Tensor& tensor,
                  Diagnostic& diagnostic);

// For an input that the method writes to. The other may be itself.
Status RefuseSharedMemory(const schema::Method& method, uint32_t written, uint32_t other,
                          Diagnostic& diagnostic);

// That sizes which are tied to each other agree, given the method's evaluated sizes.
Status CheckTiedSizes(const schema::Method& method, Span<const Tensor> inputs, const int64_t* sizes,
                      Diagnostic& diagnostic);

}  // namespace tallow
