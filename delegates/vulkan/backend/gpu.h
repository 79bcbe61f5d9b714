// A device with its pipelines, and what is known of them. All models in a process share one.
#pragma once

#include <map>
#include <optional>

#include "delegates/vulkan/backend/device.h"

namespace tallow::vulkan {

// Any number of threads may share one.
class Gpu {
 public:
  // Throws if there is none. One that was lost is opened anew.
  static std::shared_ptr<Gpu> Open();
  explicit Gpu(const Adapter& adapter);

  VkPipeline PipelineOf(const Pipeline& pipeline);
  VkDescriptorSetLayout set_layout() const { return set_layout_; }
  VkPipelineLayout layout() const { return layout_; }

  std::optional<bool> Recall(uint64_t question);
  void Remember(uint64_t question, bool verdict);

  // Both do nothing for a null folder. A failure only costs the next start some time.
  void LoadCache(const char* folder);
  void SaveCache(const char* folder);

  Device device;

 private:
  Handle<VkPipelineCache> NewCache(Bytes contents);
  std::string PathIn(const char* folder) const;

  uint64_t identity_;
  Handle<VkDescriptorSetLayout> set_layout_;
  Handle<VkPipelineLayout> layout_;
  std::mutex mutex_;
  Handle<VkPipelineCache> cache_;
  std::map<Pipeline, Handle<VkPipeline>> pipelines_;
  std::map<uint64_t, bool> verdicts_;
  // For each folder that has been loaded, whether it lacks something that is known here.
  std::map<std::string, bool> is_unsaved_;
};

}  // namespace tallow::vulkan
