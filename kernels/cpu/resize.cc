// Resizing along one axis. The sources and weights of some positions are worked out once, and serve
// all lanes.
#include "kernels/portable/resize.h"

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/portable/shapes.h"

#ifndef TALLOW_SIMD_RESIZE_SHARED
#define TALLOW_SIMD_RESIZE_SHARED
namespace tallow::simd {

struct ResizeTap {
  int64_t source;  // in elements
  float weight;
};

// Of some neighbouring positions of the output.
struct ResizeTable {
  static constexpr int64_t kMostPositions = 512;

  const ResizeTap* taps;
  int64_t positions;
  int64_t common_count;  // 0 if they differ
  int64_t counts[kMostPositions];
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/resize.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// With kTaps of 0, their number may be any.
template <int kTaps>
void ResizeLine(const ResizeTable& table, const float* input, int64_t inner, float* output) {
  const ResizeTap* taps = table.taps;
  const auto for_each_position = [&](const auto& visit) TALLOW_LAMBDA {
    for (int64_t i = 0; i < table.positions; ++i, output += inner) {
      const int64_t count = kTaps != 0 ? kTaps : table.counts[i];
      visit(count);
      taps += count;
    }
  };
  const auto one_by_one = [&](int64_t count, int64_t c) TALLOW_LAMBDA {
    float sum = count > 0 ? taps[0].weight * input[taps[0].source + c] : 0;
    for (int64_t t = 1; t < count; ++t)
      sum = HWY_NATIVE_FMA ? std::fma(taps[t].weight, input[taps[t].source + c], sum)
                           : sum + taps[t].weight * input[taps[t].source + c];
    output[c] = sum;
  };
  if (inner == 1)
    return for_each_position([&](int64_t count) TALLOW_LAMBDA { one_by_one(count, 0); });
  for_each_position([&](int64_t count) TALLOW_LAMBDA {
    if (inner < kLanes || count == 0) {
      for (int64_t c = 0; c < inner; ++c) one_by_one(count, c);
      return;
    }
    // The last vector may overlap the one before.
    for (int64_t i = 0; i < inner; i += kLanes) {
      const int64_t c = std::min(i, inner - kLanes);
      V sum = hn::Mul(Splat(taps[0].weight), WholeVector::Load(input + taps[0].source + c));
      for (int64_t t = 1; t < count; ++t)
        sum = hn::MulAdd(Splat(taps[t].weight), WholeVector::Load(input + taps[t].source + c), sum);
      WholeVector::Store(sum, output + c);
    }
  });
}

void ResizeByTable(const ResizeTable& table, const float* input, int64_t inner, float* output) {
  const int64_t taps = table.common_count;
  (taps == 1   ? ResizeLine<1>
   : taps == 2 ? ResizeLine<2>
   : taps == 4 ? ResizeLine<4>
               : ResizeLine<0>)(table, input, inner, output);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ResizeByTable);

// In one thread's scratch: a table, and then the weights of one position.
int64_t MostTaps(const KernelContext& call) {
  return call.input(0).shape[ops::AxisOf(call)] + ops::kCubicTaps;
}
int64_t RoomForTaps(const KernelContext& call) {
  return MostTaps(call) + ops::kCubicTaps * ResizeTable::kMostPositions;
}
int64_t BytesPerThread(const KernelContext& call) {
  return RoomForTaps(call) * int64_t{sizeof(ResizeTap)} +
         WholeLines(MostTaps(call)) * int64_t{sizeof(float)};
}

void ResizePart(const KernelContext& call, Share outers, Share positions, uint8_t* scratch) {
  const int64_t inner = ops::Lanes(call.input(0).shape, ops::AxisOf(call)).inner;
  auto* taps = reinterpret_cast<ResizeTap*>(scratch);
  ops::Resampler<float> resampler(call, reinterpret_cast<float*>(taps + RoomForTaps(call)));
  ResizeTable table;
  for (int64_t first = positions.first; first < positions.end() && !call.IsCancelled();
       first += table.positions) {
    table.taps = taps;
    table.positions = 0;
    const int64_t most = std::min(ResizeTable::kMostPositions, positions.end() - first);
    for (int64_t used = 0;
         table.positions < most && used <= ops::kCubicTaps * ResizeTable::kMostPositions;) {
      resampler.Aim(first + table.positions);
      const bool is_common = table.positions == 0 || table.common_count == resampler.count;
      table.common_count = is_common ? resampler.count : 0;
      table.counts[table.positions++] = resampler.count;
      for (int64_t t = 0; t < resampler.count; ++t)
        taps[used++] = {resampler.Source(t) * inner, resampler.weights[t]};
    }
    for (int64_t outer = outers.first; outer < outers.end(); ++outer) {
      HWY_DYNAMIC_DISPATCH(ResizeByTable)(
          table, call.input(0).as<float>() + outer * resampler.input * inner, inner,
          call.output().as<float>() + (outer * resampler.output + first) * inner);
    }
  }
}

bool Accepts(const KernelContext& call) {
  call.ReserveScratch(call.thread_count() * BytesPerThread(call));
  return true;
}

Status Run(const KernelContext& call) {
  const ops::Lanes lanes(call.output().shape, ops::AxisOf(call));
  const bool shares_lanes = lanes.outer >= 2 * int64_t{call.thread_count()};
  const int64_t count = shares_lanes ? lanes.outer : lanes.length;
  // Each task makes its own tables, so there are few.
  const int64_t parts = std::clamp<int64_t>(call.output().count() / 8192, 1,
                                            std::min<int64_t>(call.thread_count(), count));
  call.ParallelFor(parts, [&](int thread, int64_t part) {
    const Share own(count, parts, part);
    ResizePart(call, shares_lanes ? own : Share(lanes.outer, 1, 0),
               shares_lanes ? Share(lanes.length, 1, 0) : own,
               call.scratch<uint8_t>() + thread * BytesPerThread(call));
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kResize};

}  // namespace

const FastKernel kResize = {"resize", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
