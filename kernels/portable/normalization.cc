// Softmax and the norms.
#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

template <bool kLogarithm, typename T>
void SoftmaxLane(const T* input, T* output, int64_t length, int64_t step) {
  const int64_t end = length * step;
  T largest = Lowest<T>();
  for (int64_t i = 0; i < end; i += step) largest = Larger(largest, input[i]);
  double total = 0;
  for (int64_t i = 0; i < end; i += step) {
    const T shifted = input[i] - largest;
    const T weight = std::exp(shifted);
    total += weight;
    output[i] = kLogarithm ? shifted : weight;
  }
  const auto scale = static_cast<T>(kLogarithm ? std::log(total) : total);
  for (int64_t i = 0; i < end; i += step) {
    output[i] = kLogarithm ? output[i] - scale : output[i] / scale;
  }
}

template <bool kLogarithm>
Status RunSoftmax(const Call& call) {
  const Lanes lanes(call.input(0).shape, call.axis());
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const int64_t start = lanes.Start(lane);
      SoftmaxLane<kLogarithm>(call.input(0).as<T>() + start, call.output().as<T>() + start,
                              lanes.length, lanes.inner);
    }
  });
}

Status CheckNorm(const Call& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, input.rank() > 0 && HaveOneType(call));
  for (size_t i = 1; i < call.input_count(); ++i) {
    TALLOW_REQUIRE(call, call.input(i).shape == Shape{input.shape.back()});
  }
  return CheckSameShape(call);
}

template <bool kCentre>
Status RunNorm(const Call& call) {
  const int64_t length = call.input(0).shape.back();
  const int64_t total = call.input(0).count();
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    const T* weight = call.input_count() > 1 ? call.input(1).as<T>() : nullptr;
    const T* bias = call.input_count() > 2 ? call.input(2).as<T>() : nullptr;
    for (int64_t start = 0; start < total; start += length) {
      const T* input = call.input(0).as<T>() + start;
      T* output = call.output().as<T>() + start;
      double mean = 0;
      for (int64_t i = 0; kCentre && i < length; ++i) mean += input[i];
      mean /= static_cast<double>(length);
      double squares = 0;
      for (int64_t i = 0; i < length; ++i) squares += (input[i] - mean) * (input[i] - mean);
      const double scale = 1 / std::sqrt(squares / static_cast<double>(length) + call.floats[0]);
      for (int64_t i = 0; i < length; ++i) {
        auto value = static_cast<T>((input[i] - mean) * scale);
        if (weight != nullptr) value *= weight[i];
        output[i] = bias != nullptr ? value + bias[i] : value;
      }
    }
  });
}

}  // namespace

// Ints: axis.
const Operator kSoftmax = {"softmax", kFloats, {1, 1}, CheckAlongAxis, RunSoftmax<false>};
const Operator kLogSoftmax = {"log_softmax", kFloats, {1, 1}, CheckAlongAxis, RunSoftmax<true>};

// Over the last dimension. Inputs: tensor, optional weight, optional bias. Floats: epsilon.
const Operator kLayerNorm = {"layer_norm", kFloats, {{1, 3}, 0, 1}, CheckNorm, RunNorm<true>};
const Operator kRmsNorm = {"rms_norm", kFloats, {{1, 3}, 0, 1}, CheckNorm, RunNorm<false>};

}  // namespace tallow::ops
