// A small call with made-up inputs, on which a device's pipelines must agree with the portable
// kernel.
#pragma once

#include <deque>
#include <random>

#include "delegates/vulkan/lowering/partition.h"
#include "kernels/ops/codec.h"

namespace tallow::vulkan {

class Probe {
 public:
  Probe(const Trial& trial, const KernelContext& real);
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  // These are for a trial's make_probe. The operator and its attributes start as the real call's.
  // Whole numbers take both bounds. Floats are from -2 to 2 by default.
  void* AddInput(DType type, const Shape& shape, double low = -2, double high = 2);
  void SetResult(DType type, const Shape& shape) { tensors_[0] = {nullptr, type, shape}; }
  template <typename Attrs>
  void SetOperator(const Operator& op, Attrs attrs) {
    op_ = &op;
    ints.clear();
    floats.clear();
    ops::Encoder<Probe> encoder(op, *this);
    attrs.Fields(encoder);
  }

  std::vector<int64_t> ints;
  std::vector<double> floats;
  double tolerance = 1e-3;  // a share of 1, or of a larger result
  // For steps that may magnify rounding without bound, such as a comparison.
  int outliers = 0;

  // Its one output is operand 0, and its inputs are constants.
  Partition partition() const { return {held_, {&held_call_, 1}, 0, {{}}, {may_round_}}; }
  bool Matches(const void* result) const;

 private:
  void* Allocate(const Tensor& like);

  const Operator* op_;
  bool may_round_;
  std::vector<Tensor> tensors_ = {{}};
  std::vector<Tensor> held_;  // as the device has them
  std::deque<std::vector<uint64_t>> memory_;
  std::vector<uint32_t> ids_;
  Diagnostic diagnostic_;
  Frame held_frame_;
  KernelContext held_call_;
  std::minstd_rand generator_{1};  // NOLINT(bugprone-random-generator-seed): one verdict each time
};

}  // namespace tallow::vulkan
