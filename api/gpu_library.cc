#include "api/gpu_library.h"

#include "runtime/executor/interface_sources.h"
#include "runtime/platform/system.h"

namespace tallow {
namespace {

class MissingStore final : public BackendStore {
 public:
  explicit MissingStore(const Diagnostic& why) : why_(why) {}

  Status Verify(Bytes /*blob*/, Diagnostic& /*diagnostic*/) override { return {}; }
  Status OpenSession(Allocator& /*allocator*/, ThreadPool* /*threads*/, Diagnostic& diagnostic,
                     Owned<BackendSession>* /*session*/) override {
    diagnostic = why_;
    return Status(Error::kDelegateFailed);
  }

 private:
  Diagnostic why_;
};

Status Open(const Backend& /*self*/, const Weights& weights, Allocator& allocator,
            Diagnostic& diagnostic, Owned<BackendStore>* store) {
  char reason[512] = "it is from another build of Tallow";
  const GpuEntry entry = find_gpu_entry({reason, sizeof(reason)});
  if (const Backend* backend = entry != nullptr ? entry(kInterfaceSources) : nullptr)
    return backend->open(*backend, weights, allocator, diagnostic, store);
  Diagnostic why;
  static_cast<void>(
      TALLOW_FAIL(why, kDelegateFailed,
                  "the library tallow_vulkan cannot be loaded" TALLOW_CAUSE("{}")
                      TALLOW_FIX("put it beside Tallow's own library, or run on the CPU"),
                  &reason[0]));
  return New<MissingStore>(allocator, diagnostic, store, why);
}

GpuEntry FindInLibrary(Span<char> reason) {
  return reinterpret_cast<GpuEntry>(os::FindInOwnLibrary("tallow_vulkan", kGpuEntryName, reason));
}

}  // namespace

const Backend kGpuInLibrary = {kGpuName, Open, true};
GpuEntry (*find_gpu_entry)(Span<char> reason) = FindInLibrary;

}  // namespace tallow
