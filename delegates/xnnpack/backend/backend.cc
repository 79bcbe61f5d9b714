#include "delegates/xnnpack/backend/backend.h"

#include "delegates/xnnpack/backend/allocation.h"
#include "delegates/xnnpack/backend/graph_call.h"
#include "delegates/xnnpack/backend/verify_blob.h"

namespace tallow::xnnpack {
namespace {

class Session final : public BackendSession {
 public:
  explicit Session(const Environment& environment) : environment_(environment) {}

  Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) override {
    return New<GraphCall>(environment_.allocator, diagnostic, call, environment_,
                          *schema::xnnpack::GetGraph(blob.data()));
  }

 private:
  Environment environment_;
};

class Store final : public BackendStore {
 public:
  Store(const Weights& weights, Allocator& allocator) : weights_(weights), allocator_(allocator) {}

  Status Verify(Bytes blob, Diagnostic& diagnostic) override {
    return VerifyBlob(blob, weights_, allocator_, diagnostic);
  }

  Status OpenSession(Allocator& allocator, ThreadPool* /*threads*/, Diagnostic& diagnostic,
                     Owned<BackendSession>* session) override {
    return New<Session>(allocator, diagnostic, session, Environment{weights_, allocator});
  }

 private:
  const Weights& weights_;
  Allocator& allocator_;
};

Status Open(const Backend& /*self*/, const Weights& weights, Allocator& allocator,
            Diagnostic& diagnostic, Owned<BackendStore>* store) {
  TALLOW_TRY(Translate(xnn_initialize(&kAllocator), "start on this CPU", diagnostic));
  return New<Store>(allocator, diagnostic, store, weights, allocator);
}

}  // namespace

const Backend kBackend = {"xnnpack", Open};

}  // namespace tallow::xnnpack
