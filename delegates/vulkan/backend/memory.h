// The buffers that plans run on.
#pragma once

#include <map>

#include "delegates/vulkan/backend/gpu.h"
#include "delegates/vulkan/backend/stream.h"
#include "runtime/executor/packed_store.h"

namespace tallow::vulkan {

// A program's weights on the device. Its executors share them, from any thread.
class Constants {
 public:
  using Key = std::tuple<const void*, int64_t, int64_t, int>;
  static Key KeyOf(const Block& block) {
    return {block.data, block.bytes, block.rows, block.element_bytes};
  }

  // The store may be null.
  Constants(std::shared_ptr<Gpu> gpu, PackedStore* store) : gpu_(std::move(gpu)), store_(store) {}

  // Uploads those of the plan that are new.
  void Provide(const Plan& plan, Stream& stream);
  VkBuffer Find(const Block& block);
  const std::shared_ptr<Gpu>& gpu() const { return gpu_; }

 private:
  std::shared_ptr<Gpu> gpu_;
  PackedStore* store_;
  std::mutex mutex_;
  std::map<Key, Buffer> buffers_;
};

// The arena and the buffers for inputs and outputs, which all calls of one executor share.
struct Workspace {
  // What it would hold, once it suits this plan too.
  int64_t BytesFor(const Plan& plan) const;
  void Reserve(Device& device, const Plan& plan);
  void Clear();

  std::vector<Buffer> arena;
  Buffer uploads;
  Buffer downloads;
  Buffer report;
  uint64_t generation = 0;  // changes with any buffer
};

}  // namespace tallow::vulkan
