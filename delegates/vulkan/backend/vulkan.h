// Vulkan through volk, which loads it at run time, and its memory through VMA.
#pragma once

#include <vector>

// volk comes first, as it leaves out Vulkan's prototypes.
#include "volk.h"

#define VMA_VULKAN_VERSION 1001000
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 1
#define VMA_STATS_STRING_ENABLED 0
#define VMA_ASSERT(condition) static_cast<void>(0)
#include "delegates/vulkan/lowering/failure.h"
#include "vk_mem_alloc.h"

namespace tallow::vulkan {

// A struct with its type, and zeros for the rest.
template <typename T>
T Blank(VkStructureType type) {
  T blank = {};  // NOLINT(bugprone-invalid-enum-default-initialization): the caller sets those
  blank.sType = type;
  return blank;
}

// Puts a struct at the front of another's list of extensions.
template <typename Head, typename T>
void Extend(Head& head, T& extension) {
  extension.pNext = const_cast<void*>(head.pNext);
  head.pNext = &extension;
}

// What one of Vulkan's functions lists, given a pointer to a count and one to the items.
template <typename T, typename Function>
std::vector<T> Enumerate(const Function& list, const T& blank = {}) {
  uint32_t count = 0;
  list(&count, nullptr);
  std::vector<T> items(count, blank);
  if (count > 0) list(&count, items.data());
  items.resize(std::min<size_t>(count, items.size()));
  return items;
}

}  // namespace tallow::vulkan
