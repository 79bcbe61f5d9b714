#include "delegates/vulkan/backend/gpu.h"

#include <cstdio>

#include "delegates/vulkan/backend/cache_file.h"
#include "delegates/vulkan/backend/shaders.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/mapped_file.h"

namespace tallow::vulkan {

std::shared_ptr<Gpu> Gpu::Open() {
  static std::mutex mutex;
  // It is never destroyed, as an executor may outlive static objects.
  static auto& open = *new std::map<std::pair<VkPhysicalDevice, uint64_t>, std::weak_ptr<Gpu>>;
  const Adapter adapter = Adapter::Find();
  const std::scoped_lock lock(mutex);
  std::weak_ptr<Gpu>& known = open[{adapter.physical, adapter.Identity()}];
  std::shared_ptr<Gpu> gpu = known.lock();
  if (gpu == nullptr || gpu->device.is_lost()) known = gpu = std::make_shared<Gpu>(adapter);
  return gpu;
}

Gpu::Gpu(const Adapter& adapter)
    : device(adapter), identity_(adapter.Identity() ^ ChecksumOfShaders()) {
  VkDescriptorSetLayoutBinding bindings[kParamsSlot + 1] = {};
  for (uint32_t i = 0; i <= kParamsSlot; ++i) {
    bindings[i] = {
        i, i == kParamsSlot ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        1, VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  }
  auto set =
      Blank<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
  set.bindingCount = std::size(bindings);
  set.pBindings = bindings;
  set_layout_ = device.Create(device.vk.vkCreateDescriptorSetLayout,
                              device.vk.vkDestroyDescriptorSetLayout, set);
  auto layout = Blank<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  layout.setLayoutCount = 1;
  layout.pSetLayouts = set_layout_.address();
  layout_ =
      device.Create(device.vk.vkCreatePipelineLayout, device.vk.vkDestroyPipelineLayout, layout);
  cache_ = NewCache({});
}

Handle<VkPipelineCache> Gpu::NewCache(Bytes contents) {
  auto info = Blank<VkPipelineCacheCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO);
  info.initialDataSize = contents.size();
  info.pInitialData = contents.data();
  return device.Create(device.vk.vkCreatePipelineCache, device.vk.vkDestroyPipelineCache, info);
}

VkPipeline Gpu::PipelineOf(const Pipeline& pipeline) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = pipelines_.find(pipeline); found != pipelines_.end()) return found->second;
  const std::vector<uint32_t> code = CodeOf(pipeline.shader, device.adapter);
  auto source = Blank<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
  source.codeSize = code.size() * sizeof(uint32_t);
  source.pCode = code.data();
  const auto shader =
      device.Create(device.vk.vkCreateShaderModule, device.vk.vkDestroyShaderModule, source);

  const auto count = static_cast<uint32_t>(pipeline.constants.size());
  std::vector<VkSpecializationMapEntry> entries(count);
  for (uint32_t i = 0; i < count; ++i) entries[i] = {i, i * 4, 4};
  const VkSpecializationInfo constants = {count, entries.data(), count * sizeof(uint32_t),
                                          pipeline.constants.data()};
  auto info = Blank<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                nullptr,
                0,
                VK_SHADER_STAGE_COMPUTE_BIT,
                shader,
                "main",
                &constants};
  if (NeedsFullSubgroups(pipeline.shader))
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  info.layout = layout_;
  VkPipeline made = VK_NULL_HANDLE;
  device.Check(
      device.vk.vkCreateComputePipelines(device.handle(), cache_, 1, &info, nullptr, &made),
      ("compile the shader " + pipeline.shader).c_str());
  return pipelines_[pipeline] = device.Own(made, device.vk.vkDestroyPipeline);
}

std::optional<bool> Gpu::Recall(uint64_t question) {
  const std::scoped_lock lock(mutex_);
  const auto found = verdicts_.find(question);
  return found != verdicts_.end() ? std::optional(found->second) : std::nullopt;
}

// Each new pipeline gets a verdict, so this also tells when the driver's cache has grown.
void Gpu::Remember(uint64_t question, bool verdict) {
  const std::scoped_lock lock(mutex_);
  verdicts_[question] = verdict;
  for (auto& [folder, is_unsaved] : is_unsaved_) is_unsaved = true;
}

// A new driver replaces the file of the old one.
std::string Gpu::PathIn(const char* folder) const {
  char name[32];
  std::snprintf(name, sizeof(name), "/%08x%08x.vulkan", device.adapter.properties.vendorID,
                device.adapter.properties.deviceID);
  return folder + std::string(name);
}

void Gpu::LoadCache(const char* folder) {
  const std::scoped_lock lock(mutex_);
  if (folder == nullptr || !is_unsaved_.emplace(folder, !verdicts_.empty()).second) return;
  MappedFile file;
  if (Diagnostic ignored; !file.Open(PathIn(folder).c_str(), ignored).ok()) return;
  const std::optional<CacheContents> contents = CacheContents::Read(file.bytes(), identity_);
  if (!contents) return;
  verdicts_.insert(contents->verdicts.begin(), contents->verdicts.end());
  if (!contents->pipelines.empty())
    device.vk.vkMergePipelineCaches(device.handle(), cache_, 1,
                                    NewCache(contents->pipelines).address());
}

void Gpu::SaveCache(const char* folder) {
  const std::scoped_lock lock(mutex_);
  if (folder == nullptr || !std::exchange(is_unsaved_[folder], false)) return;
  size_t size = 0;
  device.vk.vkGetPipelineCacheData(device.handle(), cache_, &size, nullptr);
  std::vector<uint8_t> pipelines(std::min(size, CacheContents::kMostPipelineBytes));
  size = pipelines.size();
  if (device.vk.vkGetPipelineCacheData(device.handle(), cache_, &size, pipelines.data()) <
      VK_SUCCESS)
    size = 0;
  const std::string path = PathIn(folder);
  Diagnostic ignored;
  AtomicFile file;
  static_cast<void>(
      file.Open(path.c_str(), ignored).ok() &&
      file.Write(CacheContents{verdicts_, {pipelines.data(), size}}.Write(identity_), ignored)
          .ok() &&
      file.Commit(ignored).ok());
}

}  // namespace tallow::vulkan
