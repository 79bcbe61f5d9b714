#include "delegates/vulkan/backend/shaders.h"

#include <cstring>

#include "runtime/executor/container.h"

namespace tallow::vulkan {
namespace {

#define TALLOW_SHADER(name, ...) constexpr uint32_t name##_code[] = {__VA_ARGS__};
#include "delegates/vulkan/shaders/spirv.inc"
#undef TALLOW_SHADER

constexpr std::pair<const char*, Span<const uint32_t>> kShaders[] = {
#define TALLOW_SHADER(name, ...) {#name, name##_code},
#include "delegates/vulkan/shaders/spirv.inc"  // NOLINT(readability-duplicate-include)
#undef TALLOW_SHADER
};

// The numbers of the SPIR-V specification.
enum Opcode : uint8_t { kExtension = 10, kEntryPoint = 15, kExecutionMode = 16, kCapability = 17 };
constexpr size_t kHeaderWords = 5;
struct FloatMode {
  uint32_t capability;
  uint32_t mode;
  uint32_t bits;
};
constexpr FloatMode kKeepNan = {4466, 4461, 32};
constexpr FloatMode kKeepHalfNan = {4466, 4461, 16};
constexpr FloatMode kKeepHalfDenormals = {4464, 4459, 16};
constexpr FloatMode kRoundHalvesToEven = {4467, 4462, 16};

constexpr uint32_t FirstWord(Opcode opcode, uint32_t words) { return words << 16 | opcode; }

bool Has(const std::string& shader, const char* option) {
  return shader.find(option) != std::string::npos;
}

// A shader that names a mode runs only where the device has it, so the modes are added here.
std::vector<uint32_t> WithModes(Span<const uint32_t> code, const std::vector<FloatMode>& modes) {
  std::vector<uint32_t> result(code.begin(), code.begin() + kHeaderWords);
  bool has_extension = modes.empty();
  for (const FloatMode& mode : modes)
    result.insert(result.end(), {FirstWord(kCapability, 2), mode.capability});
  for (const uint32_t* at = code.begin() + kHeaderWords; at < code.end(); at += *at >> 16) {
    const uint32_t opcode = *at & 0xffff;
    if (opcode != kCapability && !std::exchange(has_extension, true)) {
      uint32_t extension[7] = {FirstWord(kExtension, 7)};
      std::strcpy(reinterpret_cast<char*>(extension + 1), "SPV_KHR_float_controls");
      result.insert(result.end(), std::begin(extension), std::end(extension));
    }
    result.insert(result.end(), at, at + (*at >> 16));
    if (opcode != kEntryPoint) continue;
    for (const FloatMode& mode : modes)
      result.insert(result.end(), {FirstWord(kExecutionMode, 4), at[2], mode.mode, mode.bits});
  }
  return result;
}

}  // namespace

std::vector<uint32_t> CodeOf(const std::string& shader, const Adapter& adapter) {
  std::vector<FloatMode> modes;
  if (adapter.keeps_nan) modes.push_back(kKeepNan);
  if (adapter.capabilities.computes_halves && (Has(shader, "_halves") || Has(shader, "_matrices")))
    modes.insert(modes.end(), {kKeepHalfNan, kKeepHalfDenormals, kRoundHalvesToEven});
  for (const auto& [name, code] : kShaders) {
    if (shader == name) return WithModes(code, modes);
  }
  Throw(Error::kInternal, Health::kUnfit, "there is no shader {}", shader.c_str());
}

bool NeedsFullSubgroups(const std::string& shader) {
  return Has(shader, "_subgroups") || Has(shader, "_matrices");
}

uint64_t ChecksumOfShaders() {
  uint64_t sums[2] = {};
  for (const auto& [name, code] : kShaders) {
    sums[1] = Checksum(BytesOf(code.data(), code.size()));
    sums[0] = Checksum(BytesOf(&sums));
  }
  return sums[0];
}

}  // namespace tallow::vulkan
