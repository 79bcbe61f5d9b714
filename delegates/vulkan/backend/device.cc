#include "delegates/vulkan/backend/device.h"

#include "runtime/core/memory.h"

namespace tallow::vulkan {

Device::Device(Adapter found) : adapter(std::move(found)) {
  // VMA's own blocks have 256 MiB, which is much for a small model on a phone.
  constexpr VkDeviceSize kBlockBytes = 16 << 20;
  VkDevice device = VK_NULL_HANDLE;
  Check(adapter.CreateDevice(&device), "start");
  volkLoadDeviceTable(&vk, device);
  handle_ = {device, [this](VkDevice own) { vk.vkDestroyDevice(own, nullptr); }};
  vk.vkGetDeviceQueue(device, adapter.queue_family, 0, &queue_);

  VmaVulkanFunctions functions = {};
  functions.vkGetInstanceProcAddr = vkGetInstanceProcAddr;
  functions.vkGetDeviceProcAddr = vkGetDeviceProcAddr;
  VmaAllocatorCreateInfo info = {};
  info.instance = adapter.instance;
  info.physicalDevice = adapter.physical;
  info.device = device;
  info.vulkanApiVersion = VK_API_VERSION_1_1;
  info.preferredLargeHeapBlockSize =
      std::min<VkDeviceSize>(kBlockBytes, adapter.capabilities.buffer_bytes);
  info.pVulkanFunctions = &functions;
  VmaAllocator allocator = nullptr;
  Check(vmaCreateAllocator(&info, &allocator), "manage its memory");
  allocator_ = {allocator, vmaDestroyAllocator};
}

void Device::Check(VkResult result, const char* what) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) {
    is_lost_ = true;
    Throw(Error::kDelegateFailed, Health::kLost,
          "the GPU was lost, with the state that it held"  //
          TALLOW_CAUSE("the system has reset it, or its driver has failed")
              TALLOW_FIX("reset the executor, which opens the GPU again"));
  }
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY) {
    Throw(Error::kOutOfMemory, Health::kSound,
          "the GPU cannot {}" TALLOW_CAUSE("it is out of memory")
              TALLOW_FIX("use smaller inputs, close other models, or run on the CPU"),
          what);
  }
  Throw(Error::kDelegateFailed, Health::kUnfit,
        "the GPU cannot {}" TALLOW_CAUSE("its driver gives Vulkan's error {}")
            TALLOW_FIX("update the driver, or run on the CPU"),
        what, static_cast<int>(result));
}

Buffer Device::Allocate(int64_t bytes, Buffer::Use use) {
  auto info = Blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  // Shaders read up to 16 bytes at a time.
  info.size = RoundUp(std::max<int64_t>(bytes, 1), 16);
  info.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
               VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (use == Buffer::kForUpload) info.usage |= VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  VmaAllocationCreateInfo wish = {};
  wish.usage = VMA_MEMORY_USAGE_AUTO;
  if (use != Buffer::kOnDevice) {
    wish.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    wish.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT |
                 (use == Buffer::kForUpload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                            : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT);
  }
  VkBuffer buffer = VK_NULL_HANDLE;
  VmaAllocation allocation = nullptr;
  VmaAllocationInfo made = {};
  Check(vmaCreateBuffer(allocator_, &info, &wish, &buffer, &allocation, &made),
        ("allocate " + std::to_string(bytes) + " bytes").c_str());
  return {
      {buffer, [this, allocation](VkBuffer own) { vmaDestroyBuffer(allocator_, own, allocation); }},
      allocation,
      static_cast<int64_t>(info.size),
      static_cast<uint8_t*>(made.pMappedData)};
}

void Device::Flush(const Buffer& buffer) {
  Check(vmaFlushAllocation(allocator_, buffer.allocation, 0, VK_WHOLE_SIZE), "take its inputs");
}

void Device::Invalidate(const Buffer& buffer) {
  Check(vmaInvalidateAllocation(allocator_, buffer.allocation, 0, VK_WHOLE_SIZE),
        "give its results");
}

void Device::Submit(VkCommandBuffer commands, VkFence fence) {
  CheckNotLost();
  auto info = Blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
  info.commandBufferCount = 1;
  info.pCommandBuffers = &commands;
  Check(vk.vkResetFences(handle_, 1, &fence), "take commands");
  const std::scoped_lock lock(queue_mutex_);
  Check(vk.vkQueueSubmit(queue_, 1, &info, fence), "take commands");
}

void Device::Wait(VkFence fence) {
  if (vk.vkWaitForFences(handle_, 1, &fence, VK_TRUE, UINT64_MAX) == VK_SUCCESS) return;
  const std::scoped_lock lock(queue_mutex_);
  vk.vkQueueWaitIdle(queue_);
  Check(VK_ERROR_DEVICE_LOST, "finish");
}

}  // namespace tallow::vulkan
