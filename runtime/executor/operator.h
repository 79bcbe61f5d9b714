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
struct KernelContext;
struct FastKernel;
struct Operator;

// Is told of each piece of work as it ends, for profiling.
class Observer {
 public:
  // A node of a delegate's blob, which belongs to the instruction that ends next.
  virtual void NodeEnded(uint32_t node, const KernelContext& call) = 0;
  virtual void InstructionEnded(uint32_t instruction, const KernelContext& call) = 0;

 protected:
  ~Observer() = default;
};

// What a GPU has done for one node.
struct GpuWork {
  double microseconds = 0;  // by its own clock
  uint32_t dispatches = 0;
  uint64_t bytes = 0;       // that they read and write
  const char* shader = "";  // that of the costliest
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
  const GpuWork* gpu_work = nullptr;  // while an observer hears of a node that ran on a GPU
};

// The operands and attributes of one instruction. The ids index the frame's tensors and sizes.
struct KernelContext {
  const Tensor& input(size_t index) const { return frame->tensors[input_ids[index]]; }
  const Tensor& output(size_t index = 0) const { return frame->tensors[output_ids[index]]; }
  // For the decoder of kernels/ops/codec.h, which kernels read their attributes through.
  int64_t integer(size_t index) const { return frame->sizes[int_ids[index]]; }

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

using KernelFunction = Status (*)(const KernelContext& call);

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

// What the executor and the compiler's passes may assume of an operator.
enum Trait : uint32_t {
  // An output element depends only on the same elements of the broadcast inputs.
  kElementwise = 1 << 0,
  // The output is input 0 with some elements changed.
  kUpdatesInput = 1 << 1,
  // The last input, which is optional, is added to the result.
  kAddsResidual = 1 << 2,
  // Each output element is a copy of an input element.
  kMovesElements = 1 << 3,
  // The output is input 0 under another shape, offset and strides.
  kIsView = 1 << 4,
  // A float linear layer or convolution, with LayerAttrs.
  kIsLayer = 1 << 5,
  // It slides a window over channels-last images.
  kHasWindow = 1 << 6,
  // The compiler makes it from several operators, for Tallow's own kernels.
  kIsFused = 1 << 7,
  // It has ReduceAttrs.
  kReducesAxes = 1 << 8,
  // Its attributes begin with AxisAttrs, and nothing else depends on the order of its dimensions.
  kIsAlongAxis = 1 << 9,
  kPrefersLastAxis = 1 << 10,
  // A small change in an operand is a small change in the result.
  kIsSmooth = 1 << 11,
  // Each result depends on many channels, so that none is exact.
  kMixesChannels = 1 << 12,
  // The smallest elements of its input matter as much as the largest.
  kIsLogarithm = 1 << 13,
  // Elements of very different sizes stay so.
  kKeepsRange = 1 << 14,
  // The size of its result does not grow with that of input 0.
  kNormalizes = 1 << 15,
  // Its weights, from input 1 on, may be float16 or bfloat16.
  kTakesHalfWeights = 1 << 16,
  // It runs on int8 as it is, and the result has the input's scale.
  kKeepsQuantization = 1 << 17,
  // It has a form for several int8 operands or pixels, whose result has a scale of its own.
  kHasInt8Form = 1 << 18,
  // A static int8 layer, with QuantizedLayerAttrs.
  kIsQuantizedLayer = 1 << 19,
  // On bytes or bools, it gives what it would on wider integers.
  kStaysInRange = 1 << 20,
};
using Traits = uint32_t;

// Multiplications and additions, as the plain algorithm has them.
using CostFunction = double (*)(const KernelContext& call);

// Where most layers have it.
inline constexpr size_t kResidual = 3;

// The one definition of an operator, shared by the compiler, the executor and the delegates.
struct Operator {
  constexpr bool Has(Trait trait) const { return (traits & trait) != 0; }

  // Whether the output may be the same memory as this input.
  constexpr bool MayOverwrite(size_t input) const {
    return Has(kElementwise) || (Has(kUpdatesInput) && input == 0) ||
           (Has(kAddsResidual) && input + 1 == signature.inputs.max);
  }

  const char* name;  // stored in files
  TypeSet types;     // of input 0, or of the output where there is no input
  Signature signature;
  // The shape function. It checks all that the kernel relies on, except the tensors' contents, and
  // reserves scratch. The signature and `types` hold when it is called.
  KernelFunction check;
  // The portable kernel. It is not called when all outputs are empty.
  KernelFunction run;
  Traits traits = 0;
  // Only for operators that are matrix products at heart.
  CostFunction cost = nullptr;
};

// Checks the signature and the types, then runs the shape function.
Status CheckCall(const Operator& op, const KernelContext& call);

// False if the call has outputs and all are empty.
bool HasWork(const KernelContext& call);

}  // namespace tallow
