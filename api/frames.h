// From a camera's frame to a model's input.
#pragma once

#include "runtime/core/memory.h"
#include "tallow/tallow.h"

namespace tallow {

inline constexpr int64_t kMostFrameSide = 1 << 14;

// As tallow_frame_write.
Status WriteFrame(const tallow_frame& frame, const tallow_frame_options& options,
                  const tallow_tensor& target, Allocator& allocator, Diagnostic& diagnostic);

}  // namespace tallow
