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
Status RunSoftmax(const KernelContext& call) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      const int64_t start = lanes.Start(lane);
      SoftmaxLane<kLogarithm>(call.input(0).as<T>() + start, call.output().as<T>() + start,
                              lanes.length, lanes.inner);
    }
  });
}

// The first kTerms inputs are summed, and the others are the weight and the bias.
template <size_t kTerms>
Status CheckNorm(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, input.rank() > 0 && HaveOneType(call));
  for (size_t i = 1; i < call.input_count(); ++i) {
    TALLOW_REQUIRE(call,
                   call.input(i).shape == (i < kTerms ? input.shape : Shape{input.shape.back()}));
  }
  return CheckSameShape(call);
}

// Input 0, or its sum with input 1, which is left in the output.
template <typename T>
const T* SumOfTerms(const KernelContext& call, size_t terms) {
  if (terms == 1) return call.input(0).as<T>();
  T* sum = call.output().as<T>();
  for (int64_t i = 0, count = call.output().count(); i < count; ++i) {
    sum[i] = call.input(0).as<T>()[i] + call.input(1).as<T>()[i];
  }
  return sum;
}

// PyTorch sums squares in the tensor's own type, so its result is 0 if they overflow.
template <typename T>
double InverseDeviation(double squares, int64_t count, double epsilon) {
  if (squares > std::numeric_limits<T>::max()) return 0;
  return 1 / std::sqrt(squares / static_cast<double>(count) + epsilon);
}

template <bool kCentre, size_t kTerms>
Status RunNorm(const KernelContext& call) {
  const int64_t length = call.input(0).shape.back();
  const int64_t total = call.input(0).count();
  const double epsilon = Decode<NormAttrs>(call).epsilon;
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    const T* weight = call.input_count() > kTerms ? call.input(kTerms).as<T>() : nullptr;
    const T* bias = call.input_count() > kTerms + 1 ? call.input(kTerms + 1).as<T>() : nullptr;
    const T* rows = SumOfTerms<T>(call, kTerms);
    for (int64_t start = 0; start < total; start += length) {
      const T* input = rows + start;
      T* output = call.output().as<T>() + start;
      double mean = 0;
      for (int64_t i = 0; kCentre && i < length; ++i) mean += input[i];
      mean /= static_cast<double>(length);
      double squares = 0;
      for (int64_t i = 0; i < length; ++i) squares += (input[i] - mean) * (input[i] - mean);
      const double scale = InverseDeviation<T>(squares, length, epsilon);
      for (int64_t i = 0; i < length; ++i) {
        auto value = static_cast<T>((input[i] - mean) * scale);
        if (weight != nullptr) value *= weight[i];
        output[i] = bias != nullptr ? value + bias[i] : value;
      }
    }
  });
}

Status CheckGroupNorm(const KernelContext& call) {
  const Shape& shape = call.input(0).shape;
  TALLOW_REQUIRE(call, shape.rank >= 2 && HaveOneType(call));
  const int64_t groups = Decode<GroupNormAttrs>(call).groups;
  TALLOW_REQUIRE(call, groups > 0 && shape.back() % groups == 0);
  TALLOW_REQUIRE(call, call.input(call.input_count() - 1).shape == shape);
  return CheckSameShape(call);
}

Status RunGroupNorm(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const auto attrs = Decode<GroupNormAttrs>(call);
  const int64_t groups = attrs.groups;
  const int64_t width = shape.back() / groups;
  const int64_t image = shape.Count(1, shape.rank);
  const int64_t members = image / groups;
  const auto* input = SumOfTerms<float>(call, call.input_count());
  for (int64_t group = 0; group < shape[0] * groups; ++group) {
    const auto for_each = [&](const auto& visit) {
      const int64_t first = group / groups * image + group % groups * width;
      for (int64_t pixel = first; pixel < first + image; pixel += shape.back()) {
        for (int64_t i = pixel; i < pixel + width; ++i) visit(i);
      }
    };
    double mean = 0;
    for_each([&](int64_t i) { mean += input[i]; });
    mean /= static_cast<double>(members);
    double squares = 0;
    for_each([&](int64_t i) { squares += (input[i] - mean) * (input[i] - mean); });
    const double scale = InverseDeviation<float>(squares, members, attrs.epsilon);
    for_each([&](int64_t i) {
      call.output().as<float>()[i] = static_cast<float>((input[i] - mean) * scale);
    });
  }
  return {};
}

constexpr Traits kSoftmaxTraits = kIsSmooth | kIsAlongAxis | kPrefersLastAxis;
constexpr Traits kNormTraits = kIsSmooth | kNormalizes;

}  // namespace

const Operator kSoftmax =
    Define<AxisAttrs>("softmax", kFloats, {1}, CheckAlongAxis, RunSoftmax<false>, kSoftmaxTraits);
const Operator kLogSoftmax = Define<AxisAttrs>("log_softmax", kFloats, {1}, CheckAlongAxis,
                                               RunSoftmax<true>, kSoftmaxTraits);
// Over the last dimension. Inputs: tensor, optional weight, optional bias.
const Operator kLayerNorm =
    Define<NormAttrs>("layer_norm", kFloats, {{1, 3}}, CheckNorm<1>, RunNorm<true, 1>, kNormTraits);
const Operator kRmsNorm =
    Define<NormAttrs>("rms_norm", kFloats, {{1, 3}}, CheckNorm<1>, RunNorm<false, 1>, kNormTraits);
// The same, of the sum of two tensors, which come first.
const Operator kAddLayerNorm = Define<NormAttrs>("add_layer_norm", kFloats, {{2, 4}}, CheckNorm<2>,
                                                 RunNorm<true, 2>, kNormTraits);
const Operator kAddRmsNorm = Define<NormAttrs>("add_rms_norm", kFloats, {{2, 4}}, CheckNorm<2>,
                                               RunNorm<false, 2>, kNormTraits);
// Of a channels-last tensor, or of the sum of two.
const Operator kGroupNorm = Define<GroupNormAttrs<>>("group_norm", SetOf(DType::kFloat32), {{1, 2}},
                                                     CheckGroupNorm, RunGroupNorm, kNormTraits);

}  // namespace tallow::ops
