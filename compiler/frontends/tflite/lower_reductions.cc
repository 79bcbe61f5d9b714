// Operators that fold, normalize or transform along axes.
#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/complex.h"
#include "compiler/ir/builders/normalization.h"

namespace tallow::compiler::tflite {
namespace {

template <const Operator& kOp>
Results LowerReduction(Call& call) {
  const Expr x = call.input();
  List<int> axes = x.rank() > 0 ? call.axes(1, x.rank()) : List<int>();
  std::sort(axes.begin(), axes.end());
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  const bool is_whole_mean = &kOp == &ops::kMean && !IsFloat(x.type());
  // Converters name a batch of 1 too.
  List<int> longer;
  std::copy_if(axes.begin(), axes.end(), std::back_inserter(longer),
               [&](int axis) { return x.size(axis) != 1; });
  const Expr result =
      Reduce(kOp, is_whole_mean ? Cast(x, DType::kFloat64) : x, longer.empty() ? axes : longer);
  return call.options<file::TwoFlags>().first() ? result : DropAxes(result, axes);
}

Results LowerArgExtreme(Call& call) {
  const Expr x = call.input();
  const int axis = call.axes(1, x.rank())[0];
  return Squeeze(ArgExtreme(x, axis, call.name() == "ARG_MAX"), axis);
}

Results LowerCumSum(Call& call) {
  const auto& options = call.options<file::TwoFlags>();
  return Cumulative(ops::kCumSum, call.input(), call.axes(1, call.stored(0).rank())[0],
                    options.first(), options.second());
}

Results LowerSoftmax(Call& call) {
  const Expr x = call.input();
  const ops::AxisAttrs last = {x.rank() - 1};
  if (call.name() == "LOG_SOFTMAX") return Apply(ops::kLogSoftmax, x, last);
  const double beta = call.options<file::OneFloat>().value();
  return Apply(ops::kSoftmax, beta == 1 ? x : x * beta, last);
}

Results LowerL2Norm(Call& call) {
  const Expr x = call.input();
  return x / Clamp(Apply(ops::kSqrt, Reduce(ops::kSum, x * x, {x.rank() - 1})), 1e-6, HUGE_VAL);
}

Results LowerResponseNorm(Call& call) {
  const auto& options = call.options<file::ResponseNorm>();
  return LocalResponseNorm(call.input(), 3, {options.radius(), options.radius()}, options.bias(),
                           options.alpha(), options.beta());
}

Results LowerFft(Call& call) {
  const Dims lengths = call.sizes(1, {1, kUnbounded});
  const Expr x = call.input();
  const int last = x.rank() - 1;
  const Expr real = WithLength(WithLength(x, last - 1, lengths[0]), last, lengths[1]);
  const Expr rows = Apply(ops::kFft, WithLength(Unsqueeze(real, last + 1), last + 1, 2),
                          ops::FftAttrs{last, false});
  const Expr half = Slice(rows, last, 0, lengths[1] / 2 + 1);
  return PairsToComplex(lengths[0] == 1 ? half
                                        : Apply(ops::kFft, half, ops::FftAttrs{last - 1, false}));
}

}  // namespace

Lowerings ReductionLowerings() {
  return {
      {"SUM", LowerReduction<ops::kSum>},
      {"MEAN", LowerReduction<ops::kMean>},
      {"REDUCE_PROD", LowerReduction<ops::kProduct>},
      {"REDUCE_MAX REDUCE_ANY", LowerReduction<ops::kMax>},
      {"REDUCE_MIN REDUCE_ALL", LowerReduction<ops::kMin>},
      {"ARG_MAX ARG_MIN", LowerArgExtreme},
      {"CUMSUM", LowerCumSum},
      {"SOFTMAX LOG_SOFTMAX", LowerSoftmax},
      {"L2_NORMALIZATION", LowerL2Norm},
      {"LOCAL_RESPONSE_NORMALIZATION", LowerResponseNorm},
      {"RFFT2D", LowerFft},
  };
}

}  // namespace tallow::compiler::tflite
