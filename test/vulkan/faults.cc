// A Vulkan layer that makes lavapipe another device, or a faulty one, and counts what it is asked.
// The words in the environment variable FAULTS say how, and may change between any two calls.
// BINDING_BYTES sets that limit, and gives it the least that Vulkan allows of some others.
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#define VK_NO_PROTOTYPES
#include "vulkan/vk_layer.h"
#include "vulkan/vulkan_core.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))
#define NEXT(name) reinterpret_cast<PFN_vk##name>(Next("vk" #name))

namespace {

std::mutex mutex;
std::map<std::string, PFN_vkVoidFunction> next_functions;
std::map<std::string, uint64_t> counts;
std::set<size_t> shaders;

PFN_vkVoidFunction Next(const char* name) {
  const std::scoped_lock lock(mutex);
  return next_functions[name];
}

void Keep(const char* name, PFN_vkVoidFunction function) {
  const std::scoped_lock lock(mutex);
  if (function != nullptr) next_functions[name] = function;
}

void Count(const char* name, uint64_t amount = 1) {
  const std::scoped_lock lock(mutex);
  counts[name] += amount;
}

bool Has(const char* fault) {
  const char* faults = std::getenv("FAULTS");
  return faults != nullptr && std::strstr(faults, fault) != nullptr;
}

// The loader's part of a list of extensions, which leads to the next layer.
template <typename Info>
auto TakeLink(const void* list, VkStructureType type) {
  const auto at = [](const void* entry) { return static_cast<Info*>(const_cast<void*>(entry)); };
  Info* info = at(list);
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) info = at(info->pNext);
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

VkResult CreateInstance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                        VkInstance* instance) {
  const auto find = TakeLink<VkLayerInstanceCreateInfo>(
                        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
                        ->pfnNextGetInstanceProcAddr;
  const VkResult result = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(
      info, allocator, instance);
  Keep("vkGetInstanceProcAddr", reinterpret_cast<PFN_vkVoidFunction>(find));
  if (result != VK_SUCCESS) return result;
  for (const char* name :
       {"vkCreateDevice", "vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceProperties2"})
    Keep(name, find(*instance, name));
  return result;
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkDevice* device) {
  const auto* link =
      TakeLink<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  Keep("vkGetDeviceProcAddr", reinterpret_cast<PFN_vkVoidFunction>(link->pfnNextGetDeviceProcAddr));
  Count("devices");
  return Has("unplugged") ? VK_ERROR_INITIALIZATION_FAILED
                          : NEXT(CreateDevice)(physical, info, allocator, device);
}

void Disguise(VkPhysicalDeviceProperties* properties) {
  if (Has("phone")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (Has("ancient")) properties->apiVersion = VK_API_VERSION_1_0;
  if (Has("updated")) ++properties->driverVersion;
  const char* binding = std::getenv("BINDING_BYTES");
  if (binding == nullptr) return;
  properties->limits.maxStorageBufferRange = std::strtoul(binding, nullptr, 10);
  properties->limits.minStorageBufferOffsetAlignment = 256;
  properties->limits.maxComputeSharedMemorySize = 16 << 10;
  properties->limits.maxComputeWorkGroupInvocations = 128;
}

void GetPhysicalDeviceProperties(VkPhysicalDevice physical,
                                 VkPhysicalDeviceProperties* properties) {
  NEXT(GetPhysicalDeviceProperties)(physical, properties);
  Disguise(properties);
}

void GetPhysicalDeviceProperties2(VkPhysicalDevice physical, VkPhysicalDeviceProperties2* all) {
  NEXT(GetPhysicalDeviceProperties2)(physical, all);
  Disguise(&all->properties);
  for (auto* own = static_cast<VkBaseOutStructure*>(all->pNext); own != nullptr; own = own->pNext) {
    if (own->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES && Has("cramped"))
      reinterpret_cast<VkPhysicalDeviceMaintenance3Properties*>(own)->maxMemoryAllocationSize =
          8 << 20;
    // Lavapipe keeps them, and does not say so.
    if (own->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES &&
        Has("denormals"))
      reinterpret_cast<VkPhysicalDeviceFloatControlsProperties*>(own)->shaderDenormPreserveFloat16 =
          VK_TRUE;
    if (own->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES && Has("denormals"))
      reinterpret_cast<VkPhysicalDeviceVulkan12Properties*>(own)->shaderDenormPreserveFloat16 =
          VK_TRUE;
  }
}

VkResult CreateBuffer(VkDevice device, const VkBufferCreateInfo* info,
                      const VkAllocationCallbacks* allocator, VkBuffer* buffer) {
  if (Has("full") && info->size > 5 << 20) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  Count("buffer_bytes", info->size);
  return NEXT(CreateBuffer)(device, info, allocator, buffer);
}

VkResult CreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                            const VkAllocationCallbacks* allocator, VkShaderModule* shader) {
  const size_t hash =
      std::hash<std::string_view>()({reinterpret_cast<const char*>(info->pCode), info->codeSize});
  {
    const std::scoped_lock lock(mutex);
    shaders.insert(hash);
    counts["shaders"] = shaders.size();
  }
  return NEXT(CreateShaderModule)(device, info, allocator, shader);
}

VkResult CreatePipelineCache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                             const VkAllocationCallbacks* allocator, VkPipelineCache* cache) {
  Count("cached_bytes", info->initialDataSize);
  return NEXT(CreatePipelineCache)(device, info, allocator, cache);
}

void CmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  Count("recorded_dispatches");
  if (!Has("idle")) NEXT(CmdDispatch)(commands, Has("wrong") ? x - 1 : x, y, z);
}

void CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                   const VkBufferCopy* regions) {
  Count("recorded_copy_bytes", regions->size);
  NEXT(CmdCopyBuffer)(commands, from, to, count, regions);
}

VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions,
                     VkFence fence) {
  if (Has("lost")) return VK_ERROR_DEVICE_LOST;
  Count("submissions");
  return NEXT(QueueSubmit)(queue, count, submissions, fence);
}

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name);
PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char* name);

#define OWN(function) \
  if (std::strcmp(name, "vk" #function) == 0) return reinterpret_cast<PFN_vkVoidFunction>(function)

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char* name) {
  OWN(GetDeviceProcAddr);
  const PFN_vkVoidFunction next = NEXT(GetDeviceProcAddr)(device, name);
  Keep(name, next);
  OWN(CreateBuffer);
  OWN(CreateShaderModule);
  OWN(CreatePipelineCache);
  OWN(CmdDispatch);
  OWN(CmdCopyBuffer);
  OWN(QueueSubmit);
  return next;
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char* name) {
  OWN(GetInstanceProcAddr);
  OWN(CreateInstance);
  OWN(CreateDevice);
  OWN(GetPhysicalDeviceProperties);
  OWN(GetPhysicalDeviceProperties2);
  return instance != VK_NULL_HANDLE ? NEXT(GetInstanceProcAddr)(instance, name) : nullptr;
}

}  // namespace

EXPORTED VkResult Negotiate(VkNegotiateLayerInterface* interface) {
  interface->loaderLayerInterfaceVersion = 2;
  interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
  interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
  return VK_SUCCESS;
}

// Since the process began.
EXPORTED uint64_t CountOf(const char* name) {
  const std::scoped_lock lock(mutex);
  return counts[name];
}
