// What an operator is, and the call that its functions are given.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/core/span.h"
#include "runtime/core/status.h"
#include "runtime/core/tensor.h"
#include "runtime/core/thread_pool.h"

namespace tallow {

class Budget;
struct Call;
struct FastKernel;
struct Operator;

// Is told of each piece of work as it ends, for profiling.
class Observer {
 public:
  // A node of a delegate's blob, which belongs to the instruction that ends next.
  virtual void NodeEnded(uint32_t node, const Call& call) = 0;
  virtual void InstructionEnded(uint32_t instruction, const Call& call) = 0;

 protected:
  ~Observer() = default;
};

// What all calls of one method share.
struct Frame {
  const Tensor* tensors = nullptr;
  const int64_t* sizes = nullptr;
  Diagnostic* diagnostic = nullptr;
  ThreadPool* threads = nullptr;
  void* scratch = nullptr;     // of the call that is running
  uint64_t scratch_bytes = 0;  // of the call that is being prepared
  Observer* observer = nullptr;
  Budget* budget = nullptr;
  // Null while preparing. Once it is set, a kernel may leave its work undone.
  const std::atomic<bool>* cancelled = nullptr;
};

// The operands and attributes of one instruction. The ids index the frame's tensors and sizes.
struct Call {
  const Tensor& input(size_t index) const { return frame->tensors[input_ids[index]]; }
  const Tensor& output(size_t index = 0) const { return frame->tensors[output_ids[index]]; }
  int64_t integer(size_t index) const { return frame->sizes[int_ids[index]]; }
  int axis(size_t index = 0) const { return static_cast<int>(integer(index)); }
  size_t input_count() const { return input_ids.size(); }
  size_t output_count() const { return output_ids.size(); }
  size_t int_count() const { return int_ids.size(); }
  Diagnostic& diagnostic() const { return *frame->diagnostic; }

  // While preparing: asks for memory that the kernel may use during its run.
  void ReserveScratch(uint64_t bytes) const {
    frame->scratch_bytes = std::max(frame->scratch_bytes, bytes);
  }
  template <typename T>
  T* scratch() const {
    return static_cast<T*>(frame->scratch);
  }

  int thread_count() const { return frame->threads != nullptr ? frame->threads->size() : 1; }
  // Leaves out the remaining tasks of a run that is cancelled.
  void ParallelFor(int64_t count, ThreadPool::Task task) const;
  bool IsCancelled() const {
    return frame->cancelled != nullptr && frame->cancelled->load(std::memory_order_relaxed);
  }

  // For shape functions: fail unless the output is as the operands imply.
  Status ExpectOutput(DType type, const Shape& shape, size_t index = 0) const;
  // Fails, naming the requirement and listing the operands.
  Status Reject(const char* requirement) const;

  Frame* frame = nullptr;
  Span<const uint32_t> input_ids;
  Span<const uint32_t> output_ids;
  Span<const uint32_t> int_ids;
  Span<const double> floats;
  const Operator* op = nullptr;
  const FastKernel* fast = nullptr;
  const void* packed = nullptr;  // input 1, as the fast kernel has packed it
};

#ifdef TALLOW_NO_MESSAGES
#define TALLOW_REJECT(call, requirement) ::tallow::Status(::tallow::Error::kBadOperands)
#else
#define TALLOW_REJECT(call, requirement) (call).Reject(requirement)
#endif

#define TALLOW_REQUIRE(call, condition)                       \
  do {                                                        \
    if (!(condition)) return TALLOW_REJECT(call, #condition); \
  } while (false)

using KernelFunction = Status (*)(const Call& call);

// How many of something a call may have.
struct Arity {
  static constexpr uint8_t kMany = 255;
  constexpr Arity(uint8_t exactly) : min(exactly), max(exactly) {}
  constexpr Arity(uint8_t least, uint8_t most) : min(least), max(most) {}
  constexpr bool Allows(size_t count) const {
    return count >= min && (count <= max || max == kMany);
  }
  uint8_t min;
  uint8_t max;
};

struct Signature {
  Arity inputs = 0;
  Arity ints = 0;
  Arity floats = 0;
  Arity outputs = 1;
};

enum Trait : uint8_t {
  kPlain = 0,
  // An output element depends only on the same elements of the broadcast inputs.
  kElementwise = 1,
  // The output is input 0 with some elements changed, and the two may be the same memory.
  kUpdatesInput = 2,
  // The last input, which is optional, is added to the result, and may be the same memory as the
  // output.
  kAddsResidual = 3,
};

// Where most layers have it.
inline constexpr size_t kResidual = 3;

// The one definition of an operator, shared by the compiler, the executor and the delegates.
struct Operator {
  const char* name;  // stored in files
  TypeSet types;     // of input 0, or of the output where there is no input
  Signature signature;
  // The shape function. It checks all that the kernel relies on, except the tensors' contents, and
  // reserves scratch. The signature and `types` hold when it is called.
  KernelFunction check;
  // The portable kernel. It is not called when all outputs are empty.
  KernelFunction run;
  Trait trait = kPlain;
};

// Checks the signature and the types, then runs the shape function.
Status CheckCall(const Operator& op, const Call& call);

// False if the call has outputs and all are empty.
bool HasWork(const Call& call);

}  // namespace tallow
