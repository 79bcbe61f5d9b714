// The device half of a delegate. Each object outlives those that it makes.
#pragma once

#include <cstdint>

#include "runtime/core/memory.h"
#include "runtime/executor/fast_kernel.h"

namespace tallow {

// Such a failure, while loading or making an executor, moves on to the method's next body.
inline bool IsUnavailable(Status status) {
  return status.error() == Error::kMissingOperator || status.error() == Error::kNewerFile ||
         status.error() == Error::kDelegateFailed;
}

// The message for an update of a state at a bad index, given the state's name and shape.
#define TALLOW_FULL_STATE                                                             \
  "the state '{}' of shape {} has no room at the position given: an index is out of " \
  "range" TALLOW_CAUSE("if it is a cache, it is full")                                \
      TALLOW_FIX("start again from position 0, or export the model with a longer cache")

// The weight section, which blobs refer to by offset.
class Weights {
 public:
  // Null if the range is not within the section. kTensorPadding more bytes can be read after it.
  virtual const void* Find(uint64_t offset, uint64_t bytes) const = 0;
  // Where to keep packed weights, or null. It is known by the time that a session opens.
  virtual PackedStore* packed_store() const { return nullptr; }
  // For the nodes that a backend leaves to Tallow.
  virtual Span<const FastKernel* const> fast_kernels() const { return {}; }

 protected:
  ~Weights() = default;
};

// One delegate instruction in one executor.
class DelegateCall {
 public:
  virtual ~DelegateCall() = default;
  // Called whenever shapes may have changed. Must check that the call fits the blob, and may
  // reserve scratch.
  virtual Status Prepare(const KernelContext& call) = 0;
  // Must not allocate, but to recover from data that it cannot take. Tensors and scratch may have
  // moved since the last run.
  virtual Status Run(const KernelContext& call) = 0;

  // Frees what it holds for the latest shapes. Prepare is called before the next run.
  virtual void Trim() {}

  // Whether it has read its inputs before it writes an output, which may then lie over them.
  virtual bool MayOverwriteInputs() const { return false; }
  // The node of its blob that the latest failure came from, or -1.
  virtual int64_t failed_node() const { return -1; }
};

class GpuSession;

// What a backend keeps for one executor.
class BackendSession {
 public:
  virtual ~BackendSession() = default;
  virtual Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) = 0;
  virtual GpuSession* gpu() { return nullptr; }
};

// What a backend keeps for one program. Many threads use it at once.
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
  bool is_gpu = false;
};

}  // namespace tallow
