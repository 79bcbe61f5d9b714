// A plan as commands, which each run submits again.
#pragma once

#include "delegates/vulkan/backend/memory.h"

namespace tallow::vulkan {

class Recording {
 public:
  // All but `state_of` must outlive it, and hold what the plan needs.
  Recording(const Plan& plan, Constants& constants, const Workspace& workspace, Stream& stream,
            FunctionRef<VkBuffer(int state)> state_of, bool is_timed);

  bool Serves(bool is_timed) const {
    return generation_ == workspace_.generation && is_timed == is_timed_;
  }

  // `operand` gives the host's memory for a transfer. The outputs are written only if there is no
  // error, and the run is not cancelled.
  ErrorReport Run(FunctionRef<void*(uint32_t operand)> operand, const std::atomic<bool>* cancelled);
  // Of each dispatch of the latest run, if it is timed. They are 0 on a device without a clock.
  std::vector<double> Microseconds() const;

 private:
  VkDescriptorBufferInfo Find(const Range& range) const;
  std::vector<VkDescriptorSet> Bind();
  void Record(const std::vector<VkDescriptorSet>& sets);

  const Plan& plan_;
  Gpu& gpu_;
  Device& device_;
  const Workspace& workspace_;
  Stream& stream_;
  uint64_t generation_;
  bool is_timed_;
  std::vector<VkBuffer> buffers_;  // of each block that is in use
  Buffer tables_;
  Handle<VkDescriptorPool> descriptors_;
  Handle<VkQueryPool> timestamps_;
  std::vector<Handle<VkCommandBuffer>> submissions_;
};

}  // namespace tallow::vulkan
