#include "delegates/vulkan/backend/backend.h"

#include "delegates/vulkan/backend/session.h"
#include "delegates/vulkan/lowering/operators.h"
#include "runtime/executor/interface_sources.h"

namespace tallow::vulkan {
namespace {

// It starts Vulkan only for a session, and holds the weights on the device only while there is one.
class Store final : public BackendStore {
 public:
  Store(const Weights& weights, Allocator& allocator) : weights_(weights), allocator_(allocator) {}

  Status Verify(Bytes blob, Diagnostic& diagnostic) override {
    return VerifyBlob(blob, weights_, allocator_, diagnostic);
  }

  Status OpenSession(Allocator& allocator, ThreadPool* /*threads*/, Diagnostic& diagnostic,
                     Owned<BackendSession>* session) override {
    return Attempt(diagnostic, nullptr, [&] {
      *session = MakeOwned<Session>(allocator, weights_, allocator, ConstantsOn(Gpu::Open()));
    });
  }

 private:
  std::shared_ptr<Constants> ConstantsOn(const std::shared_ptr<Gpu>& gpu) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Constants> constants = constants_.lock();
    if (constants == nullptr || constants->gpu() != gpu)
      constants_ = constants = std::make_shared<Constants>(gpu, weights_.packed_store());
    return constants;
  }

  const Weights& weights_;
  Allocator& allocator_;
  std::mutex mutex_;
  std::weak_ptr<Constants> constants_;
};

Status Open(const Backend& /*self*/, const Weights& weights, Allocator& allocator,
            Diagnostic& diagnostic, Owned<BackendStore>* store) {
  return New<Store>(allocator, diagnostic, store, weights, allocator);
}

}  // namespace

const Backend kBackend = {kGpuName, Open, true};

const Backend* Entry(int64_t interface_sources) {
  return interface_sources == kInterfaceSources ? &kBackend : nullptr;
}

}  // namespace tallow::vulkan
