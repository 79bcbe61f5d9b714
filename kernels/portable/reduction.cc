// Operators that fold the elements along an axis. Reduced dimensions stay, with size 1.
#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

// clang-format off
#define TALLOW_FOLD(name, identity, function)                                        \
  struct name {                                                                      \
    template <typename T> static T Identity() { return identity; }                   \
    template <typename T> static T Apply(T a, T b) { return function(a, b); }        \
  }
// clang-format on
TALLOW_FOLD(Adding, 0, Plus);
TALLOW_FOLD(Multiplying, 1, Times);
TALLOW_FOLD(Maximising, Lowest<T>(), Larger);
TALLOW_FOLD(Minimising, Highest<T>(), Smaller);

template <typename T>
T LogAddExp(T a, T b) {
  if (a == b && std::isinf(a)) return a;
  return Larger(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

TALLOW_FOLD(AddingLogs, Lowest<T>(), LogAddExp);

constexpr TypeSet kOrdered = kNumbers | kUnsigned;

Status CheckReduction(const KernelContext& call) {
  const Tensor& input = call.input(0);
  const auto attrs = Decode<ReduceAttrs>(call);
  TALLOW_REQUIRE(call, 0 <= attrs.first && attrs.first < attrs.end && attrs.end <= input.rank());
  return call.ExpectOutput(input.type, attrs.ResultShape(input.shape));
}

Status RequireElements(const KernelContext& call, const Lanes& lanes) {
  if (lanes.length > 0 || lanes.count() == 0) return {};
  return TALLOW_REJECT(call, "at least one element to choose from");
}

Status CheckExtreme(const KernelContext& call) {
  TALLOW_TRY(CheckReduction(call));
  return RequireElements(call, ReducedLanes(call));
}

constexpr int64_t kLanesTogether = 32;

// Calls visit(first lane, count) for runs of neighbouring lanes, so that memory is read in order.
// Where lanes have no neighbours, the count is a constant.
template <typename Function>
void ForEachRunOfLanes(const Lanes& lanes, const Function& visit) {
  for (int64_t outer = 0; outer < lanes.outer; ++outer) {
    if (!kIsFirmware && lanes.inner == 1) {
      visit(outer, std::integral_constant<int64_t, 1>());
      continue;
    }
    for (int64_t start = 0; start < lanes.inner; start += kLanesTogether)
      visit(outer * lanes.inner + start, std::min(kLanesTogether, lanes.inner - start));
  }
}

template <typename Fold, bool kAverage, typename T>
void Reduce(const Lanes& lanes, const T* input, T* output) {
  using Total = Accumulator<T>;
  ForEachRunOfLanes(lanes, [&](int64_t lane, auto count) {
    Total totals[kLanesTogether];
    for (int64_t i = 0; i < count; ++i) totals[i] = Fold::template Identity<Total>();
    const T* row = input + lanes.Start(lane);
    for (int64_t k = 0; k < lanes.length; ++k) {
      for (int64_t i = 0; i < count; ++i)
        totals[i] = Fold::Apply(totals[i], Total{row[k * lanes.inner + i]});
    }
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kAverage) totals[i] /= static_cast<Total>(lanes.length);
      output[lane + i] = static_cast<T>(totals[i]);
    }
  });
}

template <typename Fold, TypeSet kTypes = kNumbers, bool kAverage = false>
Status RunReduction(const KernelContext& call) {
  const Tensor& input = call.input(0);
  return Dispatch<kTypes>(input.type, [&](auto zero) {
    using T = decltype(zero);
    Reduce<Fold, kAverage>(ReducedLanes(call), input.as<T>(), call.output().as<T>());
  });
}

template <typename Fold, TypeSet kTypes = kNumbers>
Status RunScan(const KernelContext& call) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  return Dispatch<kTypes>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    using Total = Accumulator<T>;
    const T* input = call.input(0).as<T>();
    T* output = call.output().as<T>();
    ForEachRunOfLanes(lanes, [&, lanes](int64_t lane, auto count) {
      Total totals[kLanesTogether];
      for (int64_t i = 0; i < count; ++i) totals[i] = Fold::template Identity<Total>();
      for (int64_t k = 0, at = lanes.Start(lane); k < lanes.length; ++k, at += lanes.inner) {
        for (int64_t i = 0; i < count; ++i) {
          totals[i] = Fold::Apply(totals[i], Total{input[at + i]});
          output[at + i] = static_cast<T>(totals[i]);
        }
      }
    });
  });
}

Status CheckRunningExtreme(const KernelContext& call) {
  TALLOW_TRY(CheckAlongAxis(call));
  return call.ExpectOutput(DType::kInt64, call.input(0).shape, 1);
}

// The last of the best elements wins, and NaN beats all.
Status RunRunningExtreme(const KernelContext& call, bool is_largest) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  return Dispatch<kNumbers>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    const T* input = call.input(0).as<T>();
    T* best = call.output().as<T>();
    auto* positions = call.output(1).as<int64_t>();
    const int64_t length = lanes.length;
    const int64_t inner = lanes.inner;
    const auto is_new = [=](T x, T old) {
      return !(is_largest ? x < old : x > old) && (IsNan(x) || !IsNan(old));
    };
    for (int64_t at = 0, end = call.output().count(); at < end;) {
      if (inner == 1) {
        T held = input[at];
        for (int64_t k = 0, place = 0; k < length; ++k, ++at) {
          if (is_new(input[at], held)) {
            held = input[at];
            place = k;
          }
          best[at] = held;
          positions[at] = place;
        }
        continue;
      }
      for (int64_t k = 0; k < length; ++k) {
        for (const int64_t row_end = at + inner; at < row_end; ++at) {
          const bool wins = k == 0 || is_new(input[at], best[at - inner]);
          best[at] = wins ? input[at] : best[at - inner];
          positions[at] = wins ? k : positions[at - inner];
        }
      }
    }
  });
}

Status CheckArgExtreme(const KernelContext& call) {
  const Tensor& input = call.input(0);
  TALLOW_REQUIRE(call, IsAxis(AxisOf(call), input));
  TALLOW_TRY(RequireElements(call, Lanes(input.shape, AxisOf(call))));
  return call.ExpectOutput(DType::kInt64, WithSize(input.shape, AxisOf(call), 1));
}

// The first of the best elements wins, and NaN beats all.
template <bool kLargest>
Status RunArgExtreme(const KernelContext& call) {
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  return Dispatch<kNumbers>(call.input(0).type, [&](auto zero) {
    using T = decltype(zero);
    ForEachRunOfLanes(lanes, [&, lanes](int64_t lane, auto count) {
      const T* values = call.input(0).as<T>() + lanes.Start(lane);
      T best[kLanesTogether];
      int64_t positions[kLanesTogether];
      for (int64_t i = 0; i < count; ++i) {
        best[i] = values[i];
        positions[i] = 0;
      }
      for (int64_t k = 1; k < lanes.length; ++k) {
        for (int64_t i = 0; i < count; ++i) {
          const T value = values[k * lanes.inner + i];
          if ((kLargest ? value <= best[i] : value >= best[i]) || IsNan(best[i])) continue;
          best[i] = value;
          positions[i] = k;
        }
      }
      for (int64_t i = 0; i < count; ++i) call.output().as<int64_t>()[lane + i] = positions[i];
    });
  });
}

}  // namespace

const Operator kSum = Define<ReduceAttrs>("sum", kNumbers, {1}, CheckReduction,
                                          RunReduction<Adding>, kReducesAxes | kIsSmooth);
const Operator kMean =
    Define<ReduceAttrs>("mean", kFloats, {1}, CheckReduction, RunReduction<Adding, kFloats, true>,
                        kReducesAxes | kIsSmooth | kHasInt8Form);
const Operator kProduct = Define<ReduceAttrs>("product", kNumbers, {1}, CheckReduction,
                                              RunReduction<Multiplying>, kReducesAxes);
const Operator kMax =
    Define<ReduceAttrs>("max", kOrdered, {1}, CheckExtreme, RunReduction<Maximising, kOrdered>,
                        kReducesAxes | kIsSmooth | kStaysInRange);
const Operator kMin =
    Define<ReduceAttrs>("min", kOrdered, {1}, CheckExtreme, RunReduction<Minimising, kOrdered>,
                        kReducesAxes | kIsSmooth | kStaysInRange);

const Operator kCumSum =
    Define<AxisAttrs>("cum_sum", kNumbers, {1}, CheckAlongAxis, RunScan<Adding>, kIsSmooth);
const Operator kCumProd =
    Define<AxisAttrs>("cum_prod", kNumbers, {1}, CheckAlongAxis, RunScan<Multiplying>);
const Operator kCumLogSumExp = Define<AxisAttrs>("cum_log_sum_exp", kFloats, {1}, CheckAlongAxis,
                                                 RunScan<AddingLogs, kFloats>);
// These two give the values, and their positions.
const Operator kCumMax =
    Define<AxisAttrs>("cum_max", kNumbers, {1, 2}, CheckRunningExtreme,
                      [](const KernelContext& call) { return RunRunningExtreme(call, true); });
const Operator kCumMin =
    Define<AxisAttrs>("cum_min", kNumbers, {1, 2}, CheckRunningExtreme,
                      [](const KernelContext& call) { return RunRunningExtreme(call, false); });
const Operator kArgMax =
    Define<AxisAttrs>("arg_max", kNumbers, {1}, CheckArgExtreme, RunArgExtreme<true>, kIsAlongAxis);
const Operator kArgMin = Define<AxisAttrs>("arg_min", kNumbers, {1}, CheckArgExtreme,
                                           RunArgExtreme<false>, kIsAlongAxis);

}  // namespace tallow::ops
