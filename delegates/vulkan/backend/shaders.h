// The shaders, which the build compiles. No model brings any.
#pragma once

#include "delegates/vulkan/backend/adapter.h"

namespace tallow::vulkan {

// The SPIR-V of one variant, which asks for the floating-point modes that the device has.
std::vector<uint32_t> CodeOf(const std::string& shader, const Adapter& adapter);
bool NeedsFullSubgroups(const std::string& shader);
// Changes with any shader.
uint64_t ChecksumOfShaders();

}  // namespace tallow::vulkan
