// One executor's way to give commands to the device, and to copy to and from it.
#pragma once

#include "delegates/vulkan/backend/device.h"

namespace tallow::vulkan {

class Stream {
 public:
  explicit Stream(Device& device);

  // It is ready to record, and its commands come after all that was submitted before.
  Handle<VkCommandBuffer> Begin();
  // What has been recorded so far ends before the rest begins.
  void Barrier(VkCommandBuffer commands) const;
  void End(VkCommandBuffer commands);
  // Submits one after the other, unless it is cancelled. Whatever happens, it waits for them.
  void Run(Span<const Handle<VkCommandBuffer>> submissions,
           const std::atomic<bool>* cancelled = nullptr);

  // These two take effect by the next Flush. The bytes are copied at once.
  void Upload(const Buffer& to, Bytes bytes);
  void Zero(const Buffer& buffer);
  void Flush();
  // Drops what has not been flushed, and the memory for copies.
  void Discard();
  void Download(const Buffer& from, Span<uint8_t> bytes);

 private:
  VkCommandBuffer Pending();

  Device& device_;
  Handle<VkCommandPool> pool_;
  Handle<VkFence> fences_[2];
  Buffer staging_;
  int64_t staged_bytes_ = 0;
  Handle<VkCommandBuffer> pending_;
};

}  // namespace tallow::vulkan
