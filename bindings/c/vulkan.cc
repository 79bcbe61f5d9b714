// All that the library tallow_vulkan exports. The runtime finds it by name, and it is in no header.
#include "delegates/vulkan/backend/backend.h"
#include "tallow/tallow.h"

extern "C" TALLOW_API const tallow::Backend* tallow_private_vulkan(int64_t interface_sources) {
  return tallow::vulkan::Entry(interface_sources);
}
