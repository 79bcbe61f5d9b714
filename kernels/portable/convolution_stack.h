// Several fused 2-D convolutions, each on the result of the one before. A fast kernel can take them
// through together, a few lines at a time.
#pragma once

#include "kernels/portable/fused_layers.h"
#include "kernels/portable/window.h"

namespace tallow::ops {

// A call of kConvolutionStack, as a call of kFusedConvolution for each layer. The results of all
// but the last have no data.
class StackLayers {
 public:
  static constexpr int kMost = 3;

  // The call must have the operands of whole layers, and weights of rank 4.
  explicit StackLayers(const KernelContext& call);
  StackLayers(const StackLayers&) = delete;
  StackLayers& operator=(const StackLayers&) = delete;

  int count() const { return count_; }
  KernelContext& operator[](int layer) { return calls_[layer]; }
  const KernelContext& operator[](int layer) const { return calls_[layer]; }
  Tensor& result(int layer) { return tensors_[1 + layer]; }

 private:
  int count_;
  // The input, each result, and then the call's other inputs.
  Tensor tensors_[2 + 3 * kMost];
  uint32_t ids_[kMost][5] = {};  // the output's, then the inputs'
  Frame frame_;
  KernelContext calls_[kMost];
};

}  // namespace tallow::ops
