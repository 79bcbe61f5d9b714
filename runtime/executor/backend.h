// The device half of a delegate. Each object outlives those that it makes.
#pragma once

#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/operator.h"

namespace tallow {

// The weight section, which blobs refer to by offset.
class Weights {
 public:
  // Null if the range is not within the section. kTensorPadding more bytes can be read after it.
  virtual const void* Find(uint64_t offset, uint64_t bytes) const = 0;

 protected:
  ~Weights() = default;
};

// One delegate instruction in one executor.
class DelegateCall {
 public:
  virtual ~DelegateCall() = default;
  // Called whenever shapes may have changed. Must check that the call fits the blob.
  virtual Status Prepare(const Call& call) = 0;
  // Must not allocate. The tensors may have moved since Prepare.
  virtual Status Run(const Call& call) = 0;
};

// What a backend keeps for one executor, such as a workspace.
class BackendSession {
 public:
  virtual ~BackendSession() = default;
  virtual Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) = 0;
};

// What a backend keeps for one program, such as packed weights. Many threads use it at once.
class BackendStore {
 public:
  virtual ~BackendStore() = default;
  // Called for each blob when the program loads. A blob is untrusted until then.
  virtual Status Verify(Bytes blob, Diagnostic& diagnostic) = 0;
  virtual Status OpenSession(Allocator& allocator, ThreadPool* threads, Diagnostic& diagnostic,
                             Owned<BackendSession>* session) = 0;
};

struct Backend {
  const char* name;  // stored in files
  Status (*open)(const Backend& self, const Weights& weights, Allocator& allocator,
                 Diagnostic& diagnostic, Owned<BackendStore>* store);
};

}  // namespace tallow
