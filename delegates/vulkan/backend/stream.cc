#include "delegates/vulkan/backend/stream.h"

#include <cstring>

namespace tallow::vulkan {
namespace {

constexpr int64_t kStagingBytes = 4 << 20;
constexpr VkPipelineStageFlags kStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;

VkMemoryBarrier AfterWrites(VkAccessFlags next) {
  return {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
          VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, next};
}

}  // namespace

Stream::Stream(Device& device) : device_(device) {
  auto pool = Blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  pool.queueFamilyIndex = device.adapter.queue_family;
  pool_ = device.Create(device.vk.vkCreateCommandPool, device.vk.vkDestroyCommandPool, pool);
  for (Handle<VkFence>& fence : fences_) {
    fence = device.Create(device.vk.vkCreateFence, device.vk.vkDestroyFence,
                          Blank<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO));
  }
}

Handle<VkCommandBuffer> Stream::Begin() {
  const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                            pool_, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBuffer made = VK_NULL_HANDLE;
  device_.Check(device_.vk.vkAllocateCommandBuffers(device_.handle(), &info, &made),
                "record commands");
  Handle<VkCommandBuffer> commands(made, [this](VkCommandBuffer own) {
    device_.vk.vkFreeCommandBuffers(device_.handle(), pool_, 1, &own);
  });
  const auto begin = Blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  device_.Check(device_.vk.vkBeginCommandBuffer(commands, &begin), "record commands");
  Barrier(commands);
  return commands;
}

void Stream::Barrier(VkCommandBuffer commands) const {
  const VkMemoryBarrier barrier =
      AfterWrites(VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT |
                  VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
  device_.vk.vkCmdPipelineBarrier(commands, kStages, kStages, 0, 1, &barrier, 0, nullptr, 0,
                                  nullptr);
}

void Stream::End(VkCommandBuffer commands) {
  const VkMemoryBarrier barrier = AfterWrites(VK_ACCESS_HOST_READ_BIT);
  device_.vk.vkCmdPipelineBarrier(commands, kStages, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                                  nullptr, 0, nullptr);
  device_.Check(device_.vk.vkEndCommandBuffer(commands), "record commands");
}

// Two are in flight, so that the device is never idle, and a cancel waits for no more.
void Stream::Run(Span<const Handle<VkCommandBuffer>> submissions,
                 const std::atomic<bool>* cancelled) {
  size_t submitted = 0;
  size_t finished = 0;
  const auto wait_for = [&](size_t count) {
    while (finished < count) device_.Wait(fences_[finished++ % 2]);
  };
  for (; submitted < submissions.size(); ++submitted) {
    if (submitted >= 2) wait_for(submitted - 1);
    if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) break;
    try {
      device_.Submit(submissions[submitted], fences_[submitted % 2]);
    } catch (...) {
      wait_for(submitted);
      throw;
    }
  }
  wait_for(submitted);
}

VkCommandBuffer Stream::Pending() {
  if (pending_ == VK_NULL_HANDLE) pending_ = Begin();
  return pending_;
}

void Stream::Upload(const Buffer& to, Bytes bytes) {
  for (size_t at = 0; at < bytes.size();) {
    if (staged_bytes_ == kStagingBytes) Flush();
    if (staging_.bytes == 0) staging_ = device_.Allocate(kStagingBytes, Buffer::kForUpload);
    const size_t count =
        std::min(bytes.size() - at, static_cast<size_t>(kStagingBytes - staged_bytes_));
    std::memcpy(staging_.mapped + staged_bytes_, bytes.data() + at, count);
    const VkBufferCopy copy = {static_cast<VkDeviceSize>(staged_bytes_), at, count};
    device_.vk.vkCmdCopyBuffer(Pending(), staging_.handle, to.handle, 1, &copy);
    staged_bytes_ += static_cast<int64_t>(count);
    at += count;
  }
}

void Stream::Zero(const Buffer& buffer) {
  device_.vk.vkCmdFillBuffer(Pending(), buffer.handle, 0, VK_WHOLE_SIZE, 0);
}

void Stream::Flush() {
  if (pending_ == VK_NULL_HANDLE) return;
  const Handle<VkCommandBuffer> commands = std::exchange(pending_, {});
  if (std::exchange(staged_bytes_, 0) > 0) device_.Flush(staging_);
  End(commands);
  Run({&commands, 1});
}

void Stream::Discard() {
  pending_ = {};
  staging_ = {};
  staged_bytes_ = 0;
}

void Stream::Download(const Buffer& from, Span<uint8_t> bytes) {
  constexpr size_t kPage = 4096;
  const Buffer staging =
      device_.Allocate(std::min(from.bytes, kStagingBytes), Buffer::kForDownload);
  for (size_t at = 0; at < bytes.size(); at += kStagingBytes) {
    const VkBufferCopy copy = {at, 0, std::min<size_t>(bytes.size() - at, kStagingBytes)};
    device_.vk.vkCmdCopyBuffer(Pending(), from.handle, staging.handle, 1, &copy);
    Flush();
    device_.Invalidate(staging);
    // Most of a KV cache is zeros, whose pages take no memory until they are written.
    for (size_t page = 0; page < copy.size; page += kPage) {
      const auto count = static_cast<size_t>(std::min<VkDeviceSize>(copy.size - page, kPage));
      if (std::memcmp(&bytes[at + page], staging.mapped + page, count) != 0)
        std::memcpy(&bytes[at + page], staging.mapped + page, count);
    }
  }
}

}  // namespace tallow::vulkan
