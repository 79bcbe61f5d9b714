// What the runtime asks of the backend for GPUs, beyond what it asks of any backend.
#pragma once

#include <optional>

#include "runtime/executor/backend.h"

namespace tallow {

// The name of that backend, and of the body that calls it. Stored in files.
inline constexpr const char* kGpuName = "vulkan";
// The environment variable that insists on a device.
inline constexpr const char* kGpuVariable = "TALLOW_VULKAN_DEVICE";

class GpuSession : public BackendSession {
 public:
  enum class Health : uint8_t {
    kSound,
    kUnfit,  // for this model or these shapes, as the latest failure says
    kLost,   // and with it the state that it kept
  };

  GpuSession* gpu() final { return this; }
  virtual const char* device_name() const = 0;
  virtual Health health() const = 0;

  // Before the first run, for a state that only this session's calls use. From then on, the memory
  // holds its contents only after FetchState.
  virtual Status KeepState(const char* name, Span<uint8_t> memory, Diagnostic& diagnostic) = 0;
  // These two do nothing for a state that it does not keep.
  virtual Status FetchState(Span<uint8_t> memory, Diagnostic& diagnostic) = 0;
  virtual void NoteStateSet(Span<uint8_t> memory, bool is_zeros) = 0;

  // Verdicts on this device and driver, which the cache keeps from one start to the next.
  virtual std::optional<bool> Recall(uint64_t question) = 0;
  virtual void Remember(uint64_t question, bool verdict) = 0;
};

// What the backend's library exports. It gives null unless it was built with these interfaces.
using GpuEntry = const Backend* (*)(int64_t interface_sources);
inline constexpr const char* kGpuEntryName = "tallow_private_vulkan";

}  // namespace tallow
