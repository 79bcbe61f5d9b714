#include "delegates/vulkan/backend/adapter.h"

#include <atomic>
#include <cctype>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>

#include "runtime/executor/container.h"
#include "runtime/platform/system.h"

namespace tallow::vulkan {
namespace {

std::atomic<int> starting_process{0};

[[noreturn]] void RefuseAsMissing(const std::string& cause) {
  Throw(Error::kDelegateFailed, Health::kSound,
        "there is no GPU to run on" TALLOW_CAUSE("{}") TALLOW_FIX(
            "install a driver with Vulkan 1.1, check {} if it is set, or run on the CPU"),
        cause.c_str(), kGpuVariable);
}

bool Has(const std::vector<VkExtensionProperties>& extensions, const char* name) {
  return std::any_of(extensions.begin(), extensions.end(),
                     [&](const auto& own) { return std::strcmp(own.extensionName, name) == 0; });
}

// One for the process, and for good: volk's functions for it are global, and drivers are slow to
// load again.
VkInstance TheInstance() {
  static std::mutex mutex;
  static VkInstance instance = VK_NULL_HANDLE;
  if (Adapter::IsInherited())
    RefuseAsMissing("this process was forked from one that had started Vulkan");
  starting_process = os::ProcessId();
  const std::scoped_lock lock(mutex);
  if (instance != VK_NULL_HANDLE) return instance;
  if (volkInitialize() != VK_SUCCESS) RefuseAsMissing("Vulkan's loader is not installed");
  if (volkGetInstanceVersion() < VK_API_VERSION_1_1)
    RefuseAsMissing("Vulkan's loader is older than 1.1");
  auto application = Blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Tallow";
  application.apiVersion = VK_API_VERSION_1_1;
  auto info = Blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  // MoltenVK is listed only on request.
  const char* portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (Has(Enumerate<VkExtensionProperties>([](uint32_t* count, VkExtensionProperties* items) {
            vkEnumerateInstanceExtensionProperties(nullptr, count, items);
          }),
          portability)) {
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &portability;
  }
  VkInstance created = VK_NULL_HANDLE;
  if (vkCreateInstance(&info, nullptr, &created) != VK_SUCCESS)
    RefuseAsMissing("Vulkan finds no driver that starts");
  volkLoadInstanceOnly(created);
  return instance = created;
}

std::string VariableOf(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool Mentions(const std::string& text, const std::string& part) {
  return std::search(text.begin(), text.end(), part.begin(), part.end(),
                     [](unsigned char a, unsigned char b) {
                       return std::tolower(a) == std::tolower(b);
                     }) != text.end();
}

struct Features {
  explicit Features(const std::vector<const char*>& extensions) {
    const auto add = [&](const char* extension, auto& own) {
      const auto is_it = [&](const char* name) { return std::strcmp(name, extension) == 0; };
      if (std::any_of(extensions.begin(), extensions.end(), is_it)) Extend(all, own);
    };
    add(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, halves);
    add(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot_products);
    add(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, subgroups);
    add(VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, memory_model);
    add(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, matrices);
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

#define TALLOW_FEATURES(name, type, tag) \
  VkPhysicalDevice##type name =          \
      Blank<VkPhysicalDevice##type>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##tag)
  TALLOW_FEATURES(all, Features2, FEATURES_2);
  TALLOW_FEATURES(halves, ShaderFloat16Int8Features, SHADER_FLOAT16_INT8_FEATURES);
  TALLOW_FEATURES(dot_products, ShaderIntegerDotProductFeatures,
                  SHADER_INTEGER_DOT_PRODUCT_FEATURES);
  TALLOW_FEATURES(subgroups, SubgroupSizeControlFeatures, SUBGROUP_SIZE_CONTROL_FEATURES);
  TALLOW_FEATURES(memory_model, VulkanMemoryModelFeatures, VULKAN_MEMORY_MODEL_FEATURES);
  TALLOW_FEATURES(matrices, CooperativeMatrixFeaturesKHR, COOPERATIVE_MATRIX_FEATURES_KHR);
#undef TALLOW_FEATURES
};

// The optional features that TALLOW_VULKAN_DISABLE turns off.
std::set<std::string> DisabledFeatures() {
  const std::set<std::string> known = {"dot_products", "float16", "matrices", "subgroups"};
  const std::string list = VariableOf("TALLOW_VULKAN_DISABLE");
  std::set<std::string> names;
  for (size_t at = 0; (at = list.find_first_not_of(", ", at)) != std::string::npos;) {
    const std::string name = list.substr(at, list.find_first_of(", ", at) - at);
    if (known.count(name) == 0) {
      Throw(
          Error::kBadCall, Health::kSound,
          "TALLOW_VULKAN_DISABLE has the unknown feature '{}'" TALLOW_CAUSE("the name is misspelt")
              TALLOW_FIX("choose from: dot_products, float16, matrices, subgroups"),
          name.c_str());
    }
    names.insert(name);
    at += name.size();
  }
  return names;
}

// Takes the largest matrices that share out the tile of shaders/gemm_matrices.comp.
void FindMatrixSizes(VkPhysicalDevice physical, Capabilities& own) {
  const auto all = Enumerate(
      [&](uint32_t* count, VkCooperativeMatrixPropertiesKHR* items) {
        vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(physical, count, items);
      },
      Blank<VkCooperativeMatrixPropertiesKHR>(VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR));
  for (const VkCooperativeMatrixPropertiesKHR& kind : all) {
    const int sizes[] = {static_cast<int>(kind.MSize), static_cast<int>(kind.NSize),
                         static_cast<int>(kind.KSize)};
    const auto& [m, n, k] = sizes;
    const bool has_types =
        kind.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && kind.BType == kind.AType &&
        kind.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && kind.ResultType == kind.CType;
    if (has_types && kind.scope == VK_SCOPE_SUBGROUP_KHR && std::min({m, n, k}) >= 4 &&
        64 % m == 0 && 64 % n == 0 && 32 % k == 0 &&
        64 / m * (64 / n) >= kThreads / own.subgroup_size &&
        m * n * k > own.matrix_sizes[0] * own.matrix_sizes[1] * own.matrix_sizes[2])
      std::copy_n(sizes, 3, own.matrix_sizes);
  }
}

void FindCapabilities(Adapter& adapter) {
  constexpr uint32_t kSharedBytesForMatrices = 28 << 10;
  const std::set<std::string> disabled = DisabledFeatures();
  const auto offered =
      Enumerate<VkExtensionProperties>([&](uint32_t* count, VkExtensionProperties* items) {
        vkEnumerateDeviceExtensionProperties(adapter.physical, nullptr, count, items);
      });
  const auto take = [&](const char* extension, const char* feature = "") {
    const bool takes = Has(offered, extension) && disabled.count(feature) == 0;
    if (takes) adapter.extensions.push_back(extension);
    return takes;
  };
  take("VK_KHR_portability_subset");
  take(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, "float16");
  take(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, "dot_products");
  take(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, "subgroups");
  if (take(VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME, "matrices"))
    take(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);

  auto all = Blank<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
  auto subgroups = Blank<VkPhysicalDeviceSubgroupProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  auto memory = Blank<VkPhysicalDeviceMaintenance3Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
  auto floats = Blank<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  Extend(all, subgroups);
  Extend(all, memory);
  if (take(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) Extend(all, floats);
  vkGetPhysicalDeviceProperties2(adapter.physical, &all);
  Features features(adapter.extensions);
  vkGetPhysicalDeviceFeatures2(adapter.physical, &features.all);

  const VkPhysicalDeviceLimits& limits = adapter.properties.limits;
  Capabilities& own = adapter.capabilities;
  // Shaders count bytes in 31 bits.
  own.buffer_bytes =
      static_cast<int64_t>(std::min<uint64_t>(memory.maxMemoryAllocationSize, 1U << 31)) - 4096;
  own.binding_bytes = std::min<int64_t>(limits.maxStorageBufferRange, own.buffer_bytes);
  own.alignment = static_cast<int64_t>(std::max<VkDeviceSize>(
      {limits.minStorageBufferOffsetAlignment, limits.minUniformBufferOffsetAlignment, 16}));
  if (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    own.work_per_submission *= 8;
  if (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) own.work_per_submission /= 8;
  if (features.subgroups.computeFullSubgroups != 0 && subgroups.subgroupSize <= kThreads &&
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0)
    own.subgroup_size = static_cast<int>(subgroups.subgroupSize);
  own.has_dot_products = features.dot_products.shaderIntegerDotProduct != 0;
  own.stores_halves = features.halves.shaderFloat16 != 0;
  adapter.keeps_nan = floats.shaderSignedZeroInfNanPreserveFloat32 != 0;
  // Sums in float16 must keep small terms, and show an overflow as infinity.
  own.computes_halves =
      own.stores_halves && adapter.keeps_nan && floats.shaderDenormPreserveFloat16 != 0 &&
      floats.shaderRoundingModeRTEFloat16 != 0 && floats.shaderSignedZeroInfNanPreserveFloat16 != 0;
  if (own.stores_halves && own.subgroup_size > 0 && features.matrices.cooperativeMatrix != 0 &&
      features.memory_model.vulkanMemoryModelDeviceScope != 0 &&
      limits.maxComputeSharedMemorySize >= kSharedBytesForMatrices)
    FindMatrixSizes(adapter.physical, own);
}

// Null if Tallow can run on it.
const char* WhyNotUsable(Adapter& adapter) {
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1) return " lacks Vulkan 1.1";
  if (adapter.properties.limits.maxPerStageDescriptorStorageBuffers < kParamsSlot)
    return " has too few bindings";
  const auto families =
      Enumerate<VkQueueFamilyProperties>([&](uint32_t* count, VkQueueFamilyProperties* items) {
        vkGetPhysicalDeviceQueueFamilyProperties(adapter.physical, count, items);
      });
  const auto family = std::find_if(families.begin(), families.end(), [](const auto& own) {
    return (own.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (family == families.end()) return " cannot compute";
  adapter.queue_family = static_cast<uint32_t>(family - families.begin());
  adapter.timestamp_bits = family->timestampValidBits;
  return nullptr;
}

// 0 for software.
int RankOf(VkPhysicalDeviceType type) {
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 3
         : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 2
         : type == VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU    ? 1
                                                          : 0;
}

}  // namespace

bool Adapter::IsInherited() { return starting_process != 0 && starting_process != os::ProcessId(); }

Adapter Adapter::Find() {
  VkInstance instance = TheInstance();
  const std::string named = VariableOf(kGpuVariable);
  Adapter best;
  std::string refusals;
  for (VkPhysicalDevice physical :
       Enumerate<VkPhysicalDevice>([&](uint32_t* count, VkPhysicalDevice* items) {
         vkEnumeratePhysicalDevices(instance, count, items);
       })) {
    Adapter own;
    own.instance = instance;
    own.physical = physical;
    vkGetPhysicalDeviceProperties(physical, &own.properties);
    const int rank = RankOf(own.properties.deviceType);
    std::string why = WhyNotUsable(own) != nullptr ? WhyNotUsable(own) : "";
    if (named.empty() && rank == 0) why = " is software";
    if (!named.empty() && !Mentions(own.properties.deviceName, named))
      why = " does not have '" + named + "' in its name";
    if (!why.empty()) {
      refusals.append(refusals.empty() ? "" : ", and ")
          .append(own.properties.deviceName)
          .append(why);
    } else if (best.physical == VK_NULL_HANDLE || rank > RankOf(best.properties.deviceType)) {
      best = own;
    }
  }
  if (best.physical == VK_NULL_HANDLE)
    RefuseAsMissing(refusals.empty() ? "Vulkan lists no device" : refusals);
  FindCapabilities(best);
  return best;
}

VkResult Adapter::CreateDevice(VkDevice* device) const {
  Features features(extensions);
  // A second fence, behind the checks of indices.
  features.all.features.robustBufferAccess = VK_TRUE;
  features.halves.shaderFloat16 = capabilities.stores_halves;
  features.dot_products.shaderIntegerDotProduct = capabilities.has_dot_products;
  features.subgroups.computeFullSubgroups = capabilities.subgroup_size > 0;
  features.matrices.cooperativeMatrix = features.memory_model.vulkanMemoryModel =
      features.memory_model.vulkanMemoryModelDeviceScope = capabilities.matrix_sizes[0] > 0;
  const float priority = 0.5;
  auto queue = Blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = queue_family;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto info = Blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.pNext = &features.all;
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  return vkCreateDevice(physical, &info, nullptr, device);
}

uint64_t Adapter::Identity() const {
  const Capabilities& own = capabilities;
  const uint64_t facts[] = {
      properties.vendorID,
      properties.deviceID,
      properties.driverVersion,
      Checksum(properties.pipelineCacheUUID),
      Checksum(BytesOf(&properties.deviceName[0], std::strlen(properties.deviceName))),
      Checksum(BytesOf(&own.matrix_sizes)),
      static_cast<uint64_t>(own.subgroup_size),
      own.stores_halves,
      own.computes_halves,
      own.has_dot_products};
  return Checksum(BytesOf(&facts));
}

}  // namespace tallow::vulkan
