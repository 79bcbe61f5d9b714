// Non-maximum suppression. Each box meets a vector of the kept ones at a time.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/suppression.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void Suppress(const KernelContext& call, int64_t stride) {
  const double exact = ops::Decode<ops::SuppressBoxesAttrs>(call).most_overlap;
  // The largest float that is no more, so that comparing with it gives the same.
  auto most = static_cast<float>(exact);
  if (most > exact) most = std::nextafter(most, -INFINITY);
  float* kept = call.scratch<float>();  // the four sides, each for all boxes, and then the areas
  const int64_t* groups = call.input_count() > 1 ? call.input(1).as<int64_t>() : nullptr;
  int64_t count = 0;
  for (int64_t i = 0; i < call.output().count() && !call.IsCancelled(); ++i) {
    if (groups != nullptr && i > 0 && groups[i] != groups[i - 1]) count = 0;
    const float* box = call.input(0).as<float>() + 4 * i;
    const float area = (box[2] - box[0]) * (box[3] - box[1]);
    bool stays = true;
    for (int64_t k = 0; stays && k < count; k += kLanes) {
      const auto side = [&](int which)
                            TALLOW_LAMBDA { return WholeVector::Load(kept + which * stride + k); };
      const auto shared = [&](int axis) TALLOW_LAMBDA {
        return AtLeast(Splat(0), hn::Sub(AtMost(side(axis + 2), Splat(box[axis + 2])),
                                         AtLeast(side(axis), Splat(box[axis]))));
      };
      const V both = hn::Mul(shared(0), shared(1));
      stays = hn::AllFalse(
          D(), hn::Gt(hn::Div(both, hn::Sub(hn::Add(side(4), Splat(area)), both)), Splat(most)));
    }
    call.output().as<uint8_t>()[i] = stays ? 1 : 0;
    if (!stays) continue;
    for (int which = 0; which < 5; ++which) {
      // An area of NaN suppresses nothing.
      if (count % kLanes == 0) WholeVector::Store(Splat(NAN), kept + which * stride + count);
      kept[which * stride + count] = which < 4 ? box[which] : area;
    }
    ++count;
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(Suppress);

// An odd number of cache lines, so that the sides do not compete for one set.
int64_t StrideOf(const KernelContext& call) { return WholeLines(call.output().count()) | 16; }

bool Accepts(const KernelContext& call) {
  if (call.input(0).type != DType::kFloat32) return false;
  call.ReserveScratch(5 * StrideOf(call) * kFloatBytes);
  return true;
}

Status Run(const KernelContext& call) {
  HWY_DYNAMIC_DISPATCH(Suppress)(call, StrideOf(call));
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kSuppressBoxes};

}  // namespace

const FastKernel kSuppression = {"suppression", kOperators,         Accepts, Run, nullptr,
                                 nullptr,       SetOf(DType::kBool)};

}  // namespace tallow::simd
#endif
