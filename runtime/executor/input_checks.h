// Checks a caller's inputs against a method, and words the errors in the caller's terms.
#pragma once

#include "runtime/core/span.h"
#include "runtime/core/status.h"
#include "schema/program_generated.h"

namespace tallow {

Status CheckInputCount(const schema::Method& method, size_t count, Diagnostic& diagnostic);

// The type, the rank, and the range of each size.
Status CheckInput(const schema::Method& method, uint32_t index, const Tensor& tensor,
                  Diagnostic& diagnostic);

// That sizes which are tied to each other agree, given the method's evaluated sizes.
Status CheckTiedSizes(const schema::Method& method, Span<const Tensor> inputs, const int64_t* sizes,
                      Diagnostic& diagnostic);

}  // namespace tallow
