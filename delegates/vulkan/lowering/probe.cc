#include "delegates/vulkan/lowering/probe.h"

#include <cmath>
#include <numeric>

#include "delegates/vulkan/lowering/failure.h"
#include "kernels/portable/cast.h"

namespace tallow::vulkan {
namespace {

std::vector<double> NumbersOf(const void* data, DType type, int64_t count) {
  std::vector<double> numbers(count);
  ops::ConvertPortably({data, type, numbers.data(), DType::kFloat64, count});
  return numbers;
}

}  // namespace

Probe::Probe(const Trial& trial, const KernelContext& real)
    : floats(real.floats.begin(), real.floats.end()), op_(real.op), may_round_(trial.may_round) {
  for (size_t i = 0; i < real.int_count(); ++i) ints.push_back(real.integer(i));
  trial.make_probe(real, *this);
  ids_.resize(std::max(tensors_.size(), ints.size()));
  std::iota(ids_.begin(), ids_.end(), 0);
  held_ = tensors_;
  may_round_ &= op_->Has(kIsLayer);
  if (may_round_ && trial.narrows_result) held_[0].type = DType::kFloat16;
  if (may_round_ && trial.narrows_input) {
    held_[1].type = DType::kFloat16;
    held_[1].data = Allocate(held_[1]);
    ops::ConvertPortably(
        {tensors_[1].data, tensors_[1].type, held_[1].data, held_[1].type, held_[1].count()});
  }
  if (may_round_ || IsHalf(held_[0].type)) tolerance = std::max(tolerance, 2e-2);
  held_frame_ = {held_.data(), ints.data(), &diagnostic_};
  held_call_ = {&held_frame_,     {ids_.data() + 1, tensors_.size() - 1},
                {ids_.data(), 1}, {ids_.data(), ints.size()},
                floats,           op_};

  tensors_[0].data = Allocate(tensors_[0]);
  Frame frame = {tensors_.data(), ints.data(), &diagnostic_};
  KernelContext call = held_call_;
  call.frame = &frame;
  ThrowIfFails(CheckCall(*op_, call), diagnostic_);
  frame.scratch = Allocate({nullptr, DType::kUInt8, {static_cast<int64_t>(frame.scratch_bytes)}});
  ThrowIfFails(op_->run(call), diagnostic_);
}

void* Probe::Allocate(const Tensor& like) {
  return memory_.emplace_back(like.bytes() / sizeof(uint64_t) + 1).data();
}

void* Probe::AddInput(DType type, const Shape& shape, double low, double high) {
  Tensor& tensor = tensors_.emplace_back(Tensor{nullptr, type, shape});
  tensor.data = Allocate(tensor);
  std::vector<double> numbers(tensor.count());
  for (double& number : numbers) {
    const double share = static_cast<double>(generator_()) / (std::minstd_rand::max() + 1.0);
    number =
        IsFloat(type) ? low + share * (high - low) : std::floor(low + share * (high - low + 1));
  }
  ops::ConvertPortably({numbers.data(), DType::kFloat64, tensor.data, type, tensor.count()});
  return tensor.data;
}

bool Probe::Matches(const void* result) const {
  const Tensor& right = tensors_[0];
  const std::vector<double> expected = NumbersOf(right.data, right.type, right.count());
  const std::vector<double> found = NumbersOf(result, held_[0].type, right.count());
  int wrong = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    const double a = expected[i];
    const bool is_near = IsFloat(right.type) && std::isfinite(a) &&
                         std::fabs(found[i] - a) <= tolerance * std::max(std::fabs(a), 1.0);
    wrong += is_near || found[i] == a || (std::isnan(a) && std::isnan(found[i])) ? 0 : 1;
  }
  return wrong <= outliers;
}

}  // namespace tallow::vulkan
