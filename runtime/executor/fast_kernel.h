#pragma once

#include "runtime/executor/operator.h"
#include "runtime/executor/packed_store.h"

namespace tallow {

struct PackedLayout {
  uint64_t bytes = 0;
  // Tells apart the layouts that one kernel gives to one tensor.
  int64_t variant = 0;
  // It is made of this many inputs, from input 1 on. At most 4.
  size_t operands = 1;
  // Otherwise, `pack` is given float32 copies of those that are float16 or bfloat16.
  bool reads_halves = false;
};

// A faster kernel for some calls.
struct FastKernel {
  bool Serves(const Operator& op) const {
    return std::find(operators.begin(), operators.end(), &op) != operators.end();
  }

  const char* name;
  Span<const Operator* const> operators;
  // Given a call of those that passed its shape function. If it accepts, it
  // reserves its scratch, which replaces that of the portable kernel.
  bool (*accepts)(const KernelContext& call);
  KernelFunction run;
  // Optional: how to rearrange input 1, which `run` then finds in KernelContext::packed. A constant
  // is packed once, and anything else before each run.
  PackedLayout (*layout)(const KernelContext& call) = nullptr;
  void (*pack)(const KernelContext& call, void* packed) = nullptr;
  TypeSet types = SetOf(DType::kFloat32);  // of the output
};

// Gives the function that runs a call which passed its shape function, and readies the call for it:
// that of the first kernel that accepts, or else the portable one. The store may be null.
Status ChooseKernel(Span<const FastKernel* const> kernels, PackedStore* store, KernelContext& call,
                    KernelFunction* run);

}  // namespace tallow
