// A logical device, and the objects that it owns.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "delegates/vulkan/backend/adapter.h"

namespace tallow::vulkan {

// Owns one of Vulkan's objects. In the child of a fork, it only lets go.
template <typename T>
class Handle {
 public:
  Handle() = default;
  Handle(T object, std::function<void(T)> destroy)
      : object_(object), destroy_(std::move(destroy)) {}
  Handle(Handle&& other) noexcept { *this = std::move(other); }
  Handle& operator=(Handle&& other) noexcept {
    std::swap(object_, other.object_);
    destroy_.swap(other.destroy_);
    return *this;
  }
  ~Handle() {
    if (object_ != T() && !Adapter::IsInherited()) destroy_(object_);
  }

  operator T() const { return object_; }
  const T* address() const { return &object_; }

 private:
  T object_ = T();
  std::function<void(T)> destroy_;
};

struct Buffer {
  enum Use : uint8_t { kOnDevice, kForUpload, kForDownload };

  Handle<VkBuffer> handle;
  VmaAllocation allocation = nullptr;
  int64_t bytes = 0;
  uint8_t* mapped = nullptr;  // unless it is on the device
};

// Any number of threads may share one.
class Device {
 public:
  explicit Device(Adapter found);

  // Throws unless the result is a success. `what` follows "cannot".
  void Check(VkResult result, const char* what);
  void CheckNotLost() { Check(is_lost_ ? VK_ERROR_DEVICE_LOST : VK_SUCCESS, "go on"); }
  bool is_lost() const { return is_lost_; }

  template <typename T, typename Info>
  Handle<T> Create(VkResult(VKAPI_PTR* create)(VkDevice, const Info*, const VkAllocationCallbacks*,
                                               T*),
                   void(VKAPI_PTR* destroy)(VkDevice, T, const VkAllocationCallbacks*),
                   const Info& info) {
    T object = T();
    Check(create(handle_, &info, nullptr, &object), "make an object");
    return Own(object, destroy);
  }
  template <typename T>
  Handle<T> Own(T object, void(VKAPI_PTR* destroy)(VkDevice, T, const VkAllocationCallbacks*)) {
    return {object, [this, destroy](T own) { destroy(handle_, own, nullptr); }};
  }

  Buffer Allocate(int64_t bytes, Buffer::Use use);
  // These come after the host has written to a buffer, and before it reads one.
  void Flush(const Buffer& buffer);
  void Invalidate(const Buffer& buffer);

  void Submit(VkCommandBuffer commands, VkFence fence);
  // Once it returns or throws, the device has finished with that submission.
  void Wait(VkFence fence);

  VkDevice handle() const { return handle_; }

  const Adapter adapter;
  VolkDeviceTable vk = {};

 private:
  Handle<VkDevice> handle_;
  Handle<VmaAllocator> allocator_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  std::atomic<bool> is_lost_{false};
};

}  // namespace tallow::vulkan
