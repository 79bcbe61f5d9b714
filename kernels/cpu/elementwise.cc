// Elementwise operators, chains of them, and the activations of fused layers.
#include "kernels/cpu/elementwise.h"

#include <utility>

#include "kernels/cpu/fast_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <typename Function>
HWY_INLINE void MapRows(const ops::ElementStep& shared, int64_t stride, int64_t rows,
                        const Function& function) {
  const ops::ElementStep step = shared;  // the stores below could otherwise change it
  for (int64_t start = 0; rows-- > 0; start += stride) {
    ForEachBundle(step.count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      lanes.Store(function(lanes.Load(step.a + start + i), lanes.Load(step.b + start + i)),
                  step.output + start + i);
    });
  }
}

void TakeStepOnRows(const ops::ElementStep& step, int64_t stride, int64_t rows) {
  const float first = step.parameters[0];
  const float second = step.parameters[1];
#define TALLOW_STEP(name, ...)         \
  case ops::ElementOp::k##name:        \
    return MapRows(step, stride, rows, \
                   [=](auto a, [[maybe_unused]] auto b) TALLOW_LAMBDA { return __VA_ARGS__; })
  switch (step.op) {
    TALLOW_STEP(Add, Plus(a, b));
    TALLOW_STEP(Subtract, Minus(a, b));
    TALLOW_STEP(Multiply, Times(a, b));
    TALLOW_STEP(Divide, Div(a, b));
    TALLOW_STEP(Maximum, LargerOf(a, b));
    TALLOW_STEP(Minimum, SmallerOf(a, b));
    TALLOW_STEP(Clamp, Clamped(a, first, second));
    TALLOW_STEP(LeakyRelu, IfLess(Splat(0), a, a, Times(a, Splat(first))));
    TALLOW_STEP(Prelu, IfLess(Splat(0), a, a, Times(a, b)));
    TALLOW_STEP(Abs, Abs(a));
    TALLOW_STEP(Negate, Negated(a));
    TALLOW_STEP(Sqrt, Root(a));
    TALLOW_STEP(Rsqrt, Div(Splat(1), Root(a)));
    TALLOW_STEP(Exp, Exp(a));
    TALLOW_STEP(Erf, Erf(a));
    TALLOW_STEP(Tanh, Tanh(a));
    TALLOW_STEP(Sigmoid, Sigmoid(a));
    TALLOW_STEP(Silu, TimesSigmoid(a, a));
    TALLOW_STEP(Gelu, Gelu(a));
    TALLOW_STEP(GeluTanh, GeluTanh(a));
    TALLOW_STEP(HardSigmoid, HardSigmoid(a));
    TALLOW_STEP(HardSwish, Times(a, HardSigmoid(a)));
    TALLOW_STEP(Equal, IfEqual(a, b, Splat(1), Splat(0)));
    TALLOW_STEP(NotEqual, IfEqual(a, b, Splat(0), Splat(1)));
    TALLOW_STEP(Less, IfLess(a, b, Splat(1), Splat(0)));
    TALLOW_STEP(LessEqual, IfAtMost(a, b, Splat(1), Splat(0)));
    // Without an instruction for these, a zero could lose its sign.
    TALLOW_STEP(Ceil, CopySign(Ceil(a), a));
    TALLOW_STEP(Floor, CopySign(Floor(a), a));
    TALLOW_STEP(Round, Round(a));
    TALLOW_STEP(Truncate, Truncate(a));
    TALLOW_STEP(CopySign, CopySign(a, b));
    case ops::ElementOp::kWhere:
      return ForEachBundle(step.count, [own = step](int64_t i, auto lanes) TALLOW_LAMBDA {
        lanes.Store(
            IfEqual(lanes.Load(own.a + i), Splat(0), lanes.Load(own.c + i), lanes.Load(own.b + i)),
            own.output + i);
      });
    default:
      for (int64_t start = 0; rows-- > 0; start += stride) {
        ops::ElementStep row = step;
        row.a += start;
        row.b += start;
        row.output += start;
        TakeTranscendentalStep(row);
      }
  }
#undef TALLOW_STEP
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(TakeStepOnRows);

bool Accepts(const KernelContext& call) {
  // On fewer, the portable kernel is done before this one has begun.
  constexpr int64_t kFewest = 16;

  if (call.op != &ops::kChain &&
      (call.output().count() < kFewest || call.input(0).type != DType::kFloat32))
    return false;
  ops::ReserveChainScratch(call);
  return true;
}

Status Run(const KernelContext& call) {
  ops::RunChain(
      call, {[](const ops::ElementStep& step) { HWY_DYNAMIC_DISPATCH(TakeStepOnRows)(step, 0, 1); },
             Convert});
  return {};
}

#define TALLOW_ADDRESS(name) &ops::k##name,
constexpr const Operator* kOperators[] = {&ops::kChain, TALLOW_ELEMENT_OPS(TALLOW_ADDRESS)};
#undef TALLOW_ADDRESS

}  // namespace

void Activate(int64_t activation, float* block, int64_t stride, int64_t rows, int64_t columns) {
  if (activation == ops::kNoActivation) return;
  if (stride == columns) columns *= std::exchange(rows, 1);
  HWY_DYNAMIC_DISPATCH(TakeStepOnRows)(
      {static_cast<ops::ElementOp>(activation), block, block, block, columns, {}}, stride, rows);
}

const FastKernel kElementwise = {"elementwise", kOperators, Accepts, Run,
                                 nullptr,       nullptr,    kAnyType};

}  // namespace tallow::simd
#endif
