// Within the delegate, errors are exceptions, as its containers would otherwise abort when memory
// runs out. None leaves the backend's interface.
#pragma once

#include "runtime/executor/gpu.h"

namespace tallow::vulkan {

using Health = GpuSession::Health;

struct Failure {
  Status status;
  Health health;  // of the session, from then on
  Diagnostic message;
};

template <typename... Arguments>
[[noreturn]] void Throw(Error error, Health health, const char* format,
                        const Arguments&... arguments) {
  Diagnostic message;
  const Status status = message.Fail(error, format, arguments...);
  throw Failure{status, health, message};
}

// For what the CPU can run, and this device cannot.
[[noreturn]] inline void RefuseAsUnfit(const char* why) {
  Throw(Error::kDelegateFailed, Health::kUnfit,
        "the GPU cannot run the model on these shapes" TALLOW_CAUSE("{}")
            TALLOW_FIX("use smaller inputs, or run on the CPU"),
        why);
}

inline void ThrowIfFails(Status status, const Diagnostic& message) {
  if (!status.ok()) throw Failure{status, Health::kSound, message};
}

// As New, for a constructor that may throw.
template <typename T, typename... Arguments>
Owned<T> MakeOwned(Allocator& allocator, Arguments&&... arguments) {
  const auto free = [&](void* memory) { allocator.Free(memory); };
  std::unique_ptr<void, decltype(free)> memory(allocator.Allocate(sizeof(T)), free);
  if (memory == nullptr) throw std::bad_alloc();
  Owned<T> made(new (memory.get()) T(std::forward<Arguments>(arguments)...), {&allocator});
  static_cast<void>(memory.release());
  return made;
}

// Turns what the function throws into a status. The health changes only for the worse.
template <typename Function>
Status Attempt(Diagnostic& diagnostic, Health* health, const Function& function) {
  try {
    function();
    return {};
  } catch (const Failure& failure) {
    if (health != nullptr) *health = std::max(*health, failure.health);
    diagnostic = failure.message;
    return failure.status;
  } catch (const std::exception&) {
    return TALLOW_FAIL(diagnostic, kOutOfMemory, "the GPU's delegate ran out of memory");
  }
}

}  // namespace tallow::vulkan
