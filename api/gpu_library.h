// The backend for GPUs is a library of its own, which loads with the first model that calls it.
#pragma once

#include "runtime/executor/gpu.h"

namespace tallow {

// Without the library, its blobs are never read and its sessions say what is missing.
extern const Backend kGpuInLibrary;

// Gives the library's entry, or null and why. A program that links the backend, or that cannot load
// libraries, replaces it before it loads a model.
extern GpuEntry (*find_gpu_entry)(Span<char> reason);

}  // namespace tallow
