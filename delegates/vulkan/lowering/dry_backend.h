// A backend that verifies blobs and opens no GPU, for the compiler and the fuzzer.
#pragma once

#include "delegates/vulkan/lowering/operators.h"
#include "runtime/executor/gpu.h"

namespace tallow::vulkan {

// A Call is made as a BlobPartition is.
template <typename Call>
class DrySession final : public BackendSession {
 public:
  DrySession(const Weights& weights, Allocator& allocator)
      : weights_(weights), allocator_(allocator) {}

  Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) override {
    return New<Call>(allocator_, diagnostic, call, blob, weights_, allocator_);
  }

 private:
  const Weights& weights_;
  Allocator& allocator_;
};

template <typename Call>
class DryStore final : public BackendStore {
 public:
  DryStore(const Weights& weights, Allocator& allocator)
      : weights_(weights), allocator_(allocator) {}

  Status Verify(Bytes blob, Diagnostic& diagnostic) override {
    return VerifyBlob(blob, weights_, allocator_, diagnostic);
  }
  Status OpenSession(Allocator& allocator, ThreadPool* /*threads*/, Diagnostic& diagnostic,
                     Owned<BackendSession>* session) override {
    return New<DrySession<Call>>(allocator, diagnostic, session, weights_, allocator);
  }

 private:
  const Weights& weights_;
  Allocator& allocator_;
};

template <typename Call>
inline constexpr Backend kDryBackend = {
    kGpuName, [](const Backend& /*self*/, const Weights& weights, Allocator& allocator,
                 Diagnostic& diagnostic, Owned<BackendStore>* store) {
      return New<DryStore<Call>>(allocator, diagnostic, store, weights, allocator);
    }};

}  // namespace tallow::vulkan
