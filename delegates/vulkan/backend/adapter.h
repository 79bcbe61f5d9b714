// Finds the physical device, and what it can do.
#pragma once

#include "delegates/vulkan/backend/vulkan.h"
#include "delegates/vulkan/lowering/plan.h"

namespace tallow::vulkan {

struct Adapter {
  // The one that TALLOW_VULKAN_DEVICE names, or else the best GPU. Throws if there is none.
  static Adapter Find();
  // Whether this process is the child of one that had started Vulkan, which does not survive a
  // fork.
  static bool IsInherited();

  // With the features that the capabilities need.
  VkResult CreateDevice(VkDevice* device) const;
  // Changes with the device, its driver and the features in use.
  uint64_t Identity() const;

  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties = {};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  Capabilities capabilities;
  bool keeps_nan = false;  // in float32, if a shader asks for that
  std::vector<const char*> extensions;
};

}  // namespace tallow::vulkan
