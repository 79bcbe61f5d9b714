#include "delegates/vulkan/backend/memory.h"

#include <cstring>

namespace tallow::vulkan {
namespace {

std::vector<uint8_t> Transposed(const Block& block) {
  std::vector<uint8_t> result(block.bytes);
  const int64_t width = block.element_bytes;
  const int64_t columns = block.bytes / width / block.rows;
  for (int64_t i = 0; i < block.rows * columns; ++i) {
    std::memcpy(&result[(i % columns * block.rows + i / columns) * width],
                static_cast<const uint8_t*>(block.data) + i * width, width);
  }
  return result;
}

}  // namespace

void Constants::Provide(const Plan& plan, Stream& stream) {
  const std::scoped_lock lock(mutex_);
  std::vector<bool> is_used(plan.blocks.size());
  ForEachRange(plan, [&](const Range& range) { is_used[range.block] = true; });
  // They count only once they have arrived.
  std::map<Key, Buffer> added;
  try {
    for (size_t i = 0; i < plan.blocks.size(); ++i) {
      const Block& block = plan.blocks[i];
      if (block.kind != Block::kConstant || !is_used[i] ||
          buffers_.count(KeyOf(block)) + added.count(KeyOf(block)) != 0)
        continue;
      const Buffer& buffer = added[KeyOf(block)] =
          gpu_->device.Allocate(block.bytes, Buffer::kOnDevice);
      const Bytes bytes = {static_cast<const uint8_t*>(block.data),
                           static_cast<size_t>(block.bytes)};
      stream.Upload(buffer, block.rows > 0 ? Bytes(Transposed(block)) : bytes);
      if (store_ != nullptr) store_->Release(bytes);
    }
    stream.Flush();
  } catch (...) {
    stream.Discard();
    throw;
  }
  stream.Discard();
  buffers_.merge(added);
}

VkBuffer Constants::Find(const Block& block) {
  const std::scoped_lock lock(mutex_);
  return buffers_.at(KeyOf(block)).handle;
}

int64_t Workspace::BytesFor(const Plan& plan) const {
  int64_t bytes =
      std::max(uploads.bytes, plan.upload_bytes) + std::max(downloads.bytes, plan.download_bytes);
  for (size_t i = 0; i < std::max(arena.size(), plan.arena_bytes.size()); ++i)
    bytes += std::max(i < arena.size() ? arena[i].bytes : 0,
                      i < plan.arena_bytes.size() ? plan.arena_bytes[i] : 0);
  return bytes;
}

void Workspace::Reserve(Device& device, const Plan& plan) {
  const auto reserve = [&](Buffer& buffer, int64_t bytes, Buffer::Use use) {
    if (buffer.bytes >= bytes) return;
    ++generation;
    buffer = {};  // first, so that the two are never held at once
    buffer = device.Allocate(bytes, use);
  };
  arena.resize(std::max(arena.size(), plan.arena_bytes.size()));
  for (size_t i = 0; i < plan.arena_bytes.size(); ++i)
    reserve(arena[i], plan.arena_bytes[i], Buffer::kOnDevice);
  reserve(uploads, plan.upload_bytes, Buffer::kForUpload);
  reserve(downloads, plan.download_bytes, Buffer::kForDownload);
  reserve(report, sizeof(ErrorReport), Buffer::kOnDevice);
}

void Workspace::Clear() { *this = {{}, {}, {}, {}, generation + 1}; }

}  // namespace tallow::vulkan
