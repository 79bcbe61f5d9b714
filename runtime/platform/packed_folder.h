// The folder of cache files.
#pragma once

#include <cstdint>

#include "runtime/platform/system.h"

namespace tallow {

// Makes the folder and its parents, for their owner alone. Gives the path of a model's file in it,
// which is a full one, as the process may change its own folder. Sets errno if it cannot.
bool FindPackedFile(const char* folder, uint64_t model, os::Path& path);

// Removes other cache files from beside this one, those used longest ago first: all but one of the
// earlier versions of its model, and as many as keep the folder within the limit.
void TrimPackedFolder(const char* path, uint64_t origin, uint64_t most_bytes);

}  // namespace tallow
