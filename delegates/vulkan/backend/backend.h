#pragma once

#include "runtime/executor/gpu.h"

namespace tallow::vulkan {

extern const Backend kBackend;

// A GpuEntry.
const Backend* Entry(int64_t interface_sources);

}  // namespace tallow::vulkan
