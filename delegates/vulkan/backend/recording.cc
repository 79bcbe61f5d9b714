#include "delegates/vulkan/backend/recording.h"

#include <cstring>

namespace tallow::vulkan {
namespace {

// What a dispatch costs, however small it is: about 10 microseconds of a phone.
constexpr double kWorkPerDispatch = 2e6;

VkDeviceSize Unsigned(int64_t number) { return static_cast<VkDeviceSize>(number); }

}  // namespace

Recording::Recording(const Plan& plan, Constants& constants, const Workspace& workspace,
                     Stream& stream, FunctionRef<VkBuffer(int state)> state_of, bool is_timed)
    : plan_(plan),
      gpu_(*constants.gpu()),
      device_(gpu_.device),
      workspace_(workspace),
      stream_(stream),
      generation_(workspace.generation),
      is_timed_(is_timed),
      buffers_(plan.blocks.size()),
      tables_(device_.Allocate(static_cast<int64_t>(plan.tables.size()), Buffer::kForUpload)) {
  std::copy(plan.tables.begin(), plan.tables.end(), tables_.mapped);
  device_.Flush(tables_);
  ForEachRange(plan, [&](const Range& range) {
    const Block& block = plan.blocks[range.block];
    if (buffers_[range.block] != VK_NULL_HANDLE) return;
    buffers_[range.block] = block.kind == Block::kArena      ? workspace.arena[block.buffer].handle
                            : block.kind == Block::kConstant ? constants.Find(block)
                            : block.kind == Block::kState    ? state_of(block.buffer)
                                                             : tables_.handle;
  });
  if (is_timed && device_.adapter.timestamp_bits > 0) {
    auto info = Blank<VkQueryPoolCreateInfo>(VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO);
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = static_cast<uint32_t>(2 * plan.dispatches.size() + 1);
    timestamps_ = device_.Create(device_.vk.vkCreateQueryPool, device_.vk.vkDestroyQueryPool, info);
  }
  Record(Bind());
}

VkDescriptorBufferInfo Recording::Find(const Range& range) const {
  return {buffers_[range.block], Unsigned(plan_.blocks[range.block].offset + range.offset),
          Unsigned(range.bytes)};
}

std::vector<VkDescriptorSet> Recording::Bind() {
  const auto count = static_cast<uint32_t>(plan_.dispatches.size());
  std::vector<VkDescriptorSet> sets(count);
  if (count == 0) return sets;
  const VkDescriptorPoolSize sizes[] = {{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * kParamsSlot},
                                        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count}};
  const VkDescriptorPoolCreateInfo pool = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, count, 2, sizes};
  descriptors_ =
      device_.Create(device_.vk.vkCreateDescriptorPool, device_.vk.vkDestroyDescriptorPool, pool);
  const std::vector<VkDescriptorSetLayout> layouts(count, gpu_.set_layout());
  const VkDescriptorSetAllocateInfo info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                            descriptors_, count, layouts.data()};
  device_.Check(device_.vk.vkAllocateDescriptorSets(device_.handle(), &info, sets.data()),
                "bind its buffers");

  for (uint32_t i = 0; i < count; ++i) {
    const Dispatch& dispatch = plan_.dispatches[i];
    VkDescriptorBufferInfo buffers[kParamsSlot + 1];
    // A slot that is never read must still have a buffer.
    std::fill_n(buffers, kParamsSlot,
                VkDescriptorBufferInfo{workspace_.report.handle, 0, VK_WHOLE_SIZE});
    for (int slot = 0; slot < kSlotCount; ++slot) {
      if (dispatch.bindings[slot].bytes > 0) buffers[slot] = Find(dispatch.bindings[slot]);
    }
    buffers[kParamsSlot] = {tables_.handle, Unsigned(dispatch.params_offset),
                            Unsigned(dispatch.params_bytes)};
    const auto write = [&](uint32_t first, uint32_t slots, VkDescriptorType type) {
      return VkWriteDescriptorSet{VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  nullptr,
                                  sets[i],
                                  first,
                                  0,
                                  slots,
                                  type,
                                  nullptr,
                                  buffers + first,
                                  nullptr};
    };
    const VkWriteDescriptorSet writes[] = {
        write(0, kParamsSlot, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER),
        write(kParamsSlot, 1, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER)};
    device_.vk.vkUpdateDescriptorSets(device_.handle(), 2, writes, 0, nullptr);
  }
  return sets;
}

void Recording::Record(const std::vector<VkDescriptorSet>& sets) {
  const VolkDeviceTable& vk = device_.vk;
  std::vector<VkPipeline> pipelines;
  pipelines.reserve(plan_.pipelines.size());
  for (const Pipeline& pipeline : plan_.pipelines) pipelines.push_back(gpu_.PipelineOf(pipeline));
  VkCommandBuffer commands = submissions_.emplace_back(stream_.Begin());
  const auto copy = [&](VkBuffer from, VkDeviceSize from_offset, VkBuffer to,
                        VkDeviceSize to_offset, VkDeviceSize bytes) {
    const VkBufferCopy region = {from_offset, to_offset, bytes};
    vk.vkCmdCopyBuffer(commands, from, to, 1, &region);
  };
  const auto stamp = [&](size_t query) {
    if (timestamps_ != VK_NULL_HANDLE)
      vk.vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_,
                             static_cast<uint32_t>(query));
  };

  if (timestamps_ != VK_NULL_HANDLE)
    vk.vkCmdResetQueryPool(commands, timestamps_, 0, static_cast<uint32_t>(2 * sets.size() + 1));
  vk.vkCmdFillBuffer(commands, workspace_.report.handle, 0, VK_WHOLE_SIZE, 0);
  for (const Transfer& upload : plan_.uploads) {
    const VkDescriptorBufferInfo to = Find(upload.range);
    copy(workspace_.uploads.handle, Unsigned(upload.staging_offset), to.buffer, to.offset,
         to.range);
  }
  double work = 0;
  for (size_t i = 0; i < sets.size(); ++i) {
    const Dispatch& dispatch = plan_.dispatches[i];
    if (work > 0 && work + dispatch.work > device_.adapter.capabilities.work_per_submission) {
      stream_.End(commands);
      commands = submissions_.emplace_back(stream_.Begin());
      work = 0;
    } else {
      stream_.Barrier(commands);
    }
    work += dispatch.work + kWorkPerDispatch;
    stamp(2 * i);
    vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines[dispatch.pipeline]);
    vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, gpu_.layout(), 0, 1,
                               &sets[i], 0, nullptr);
    vk.vkCmdDispatch(commands, dispatch.groups, 1, 1);
    stamp(2 * i + 1);
  }
  stream_.Barrier(commands);
  copy(workspace_.report.handle, 0, workspace_.downloads.handle, 0, sizeof(ErrorReport));
  for (const Transfer& download : plan_.downloads) {
    const VkDescriptorBufferInfo from = Find(download.range);
    copy(from.buffer, from.offset, workspace_.downloads.handle, Unsigned(download.staging_offset),
         from.range);
  }
  stream_.End(commands);
}

ErrorReport Recording::Run(FunctionRef<void*(uint32_t operand)> operand,
                           const std::atomic<bool>* cancelled) {
  for (const Transfer& upload : plan_.uploads)
    std::memcpy(workspace_.uploads.mapped + upload.staging_offset, operand(upload.operand),
                upload.range.bytes);
  if (!plan_.uploads.empty()) device_.Flush(workspace_.uploads);
  stream_.Run(submissions_, cancelled);
  ErrorReport report = {};
  if (cancelled != nullptr && cancelled->load(std::memory_order_relaxed)) return report;
  device_.Invalidate(workspace_.downloads);
  std::memcpy(&report, workspace_.downloads.mapped, sizeof(report));
  if (report.error != ErrorReport::kNone) return report;
  for (const Transfer& download : plan_.downloads)
    std::memcpy(operand(download.operand), workspace_.downloads.mapped + download.staging_offset,
                download.range.bytes);
  return report;
}

std::vector<double> Recording::Microseconds() const {
  std::vector<double> times(plan_.dispatches.size());
  if (timestamps_ == VK_NULL_HANDLE || times.empty()) return times;
  std::vector<uint64_t> ticks(2 * times.size());
  device_.Check(device_.vk.vkGetQueryPoolResults(
                    device_.handle(), timestamps_, 0, static_cast<uint32_t>(ticks.size()),
                    ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                    VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                "read its clock");
  const uint64_t mask = UINT64_MAX >> (64 - device_.adapter.timestamp_bits);
  for (size_t i = 0; i < times.size(); ++i) {
    times[i] = static_cast<double>((ticks[2 * i + 1] - ticks[2 * i]) & mask) *
               device_.adapter.properties.limits.timestampPeriod / 1000;
  }
  return times;
}

}  // namespace tallow::vulkan
