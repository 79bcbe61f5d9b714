// Softmax and the norms.
#include <numeric>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/norm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// A sum of this many floats keeps its digits. Longer ones go on in doubles.
constexpr int64_t kRun = 1024;
constexpr int64_t kSoftmaxStrip = 128;

// The sum of the distances from the centre, or of their squares.
template <bool kSquares>
HWY_INLINE double SumDistances(const float* values, int64_t count, float centre) {
  double total = 0;
  for (int64_t start = 0; start < count; start += kRun) {
    V sums[2] = {hn::Zero(D()), hn::Zero(D())};
    ForEachVector(std::min(kRun, count - start), [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      const V distance = hn::Sub(lanes.LoadOr(Splat(centre), values + start + i), Splat(centre));
      const V sum = kSquares ? hn::MulAdd(distance, distance, sums[0]) : hn::Add(distance, sums[0]);
      sums[0] = sums[1];
      sums[1] = sum;
    });
    total += hn::ReduceSum(D(), hn::Add(sums[0], sums[1]));
  }
  return total;
}

// A mean is found as the distance from a guess, with an error that is a share of that distance. The
// first element of very many may lie many deviations away, so the result then serves as a new
// guess.
constexpr int RoundsForMean(int64_t count) { return count > 16 * kRun ? 2 : 1; }

// Input 0, or its sum with input 1, which is left in the output.
HWY_INLINE const float* SumOfTerms(const KernelContext& call, size_t terms, int64_t start,
                                   int64_t count) {
  const float* first = call.input(0).as<float>() + start;
  if (terms == 1) return first;
  const float* second = call.input(1).as<float>() + start;
  float* sum = call.output().as<float>() + start;
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    lanes.Store(hn::Add(lanes.Load(first + i), lanes.Load(second + i)), sum + i);
  });
  return sum;
}

void NormalizeRows(const KernelContext& call, Share rows) {
  const bool centres = call.op == &ops::kLayerNorm || call.op == &ops::kAddLayerNorm;
  const size_t terms = call.op->signature.inputs.min;
  const int64_t length = call.output().shape.back();
  const double share = 1 / static_cast<double>(length);
  const float* weight = call.input_count() > terms ? call.input(terms).as<float>() : nullptr;
  const float* bias = call.input_count() > terms + 1 ? call.input(terms + 1).as<float>() : nullptr;
  // A few rows go through each step together, so that their reductions overlap.
  constexpr int64_t kTogether = 4;
  for (int64_t first = rows.first; first < rows.end(); first += kTogether) {
    const int64_t count = std::min(kTogether, rows.end() - first);
    const float* input = SumOfTerms(call, terms, first * length, count * length);
    float* output = call.output().as<float>() + first * length;
    float means[kTogether] = {};
    float scales[kTogether] = {};
    for (int64_t r = 0; centres && r < count; ++r) {
      // Summing distances from the first element keeps a large common offset from costing digits.
      const float* row = input + r * length;
      means[r] = row[0];
      for (int round = RoundsForMean(length); round > 0; --round) {
        means[r] =
            static_cast<float>(means[r] + SumDistances<false>(row, length, means[r]) * share);
      }
    }
    for (int64_t r = 0; r < count; ++r) {
      const double variance = SumDistances<true>(input + r * length, length, means[r]) * share;
      scales[r] =
          1 / std::sqrt(static_cast<float>(variance + ops::Decode<ops::NormAttrs>(call).epsilon));
    }
    for (int64_t r = 0; r < count; ++r, input += length, output += length) {
      const V mean = Splat(means[r]);
      const V scale = Splat(scales[r]);
      ForEachVector(length, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        V value = hn::Mul(hn::Sub(lanes.Load(input + i), mean), scale);
        if (weight != nullptr) value = hn::Mul(value, lanes.Load(weight + i));
        lanes.Store(bias != nullptr ? hn::Add(value, lanes.Load(bias + i)) : value, output + i);
      });
    }
  }
}

// Some neighbouring groups of one image. The scratch holds a double and two floats for each of
// their channels.
void NormalizeGroups(const KernelContext& call, int64_t image, Share groups, double* scratch) {
  constexpr int64_t kPixelsAtOnce = 32;
  const Shape& shape = call.output().shape;
  const int64_t stride = shape.back();
  const int64_t width = stride / ops::Decode<ops::GroupNormAttrs>(call).groups;
  const int64_t pixels = shape.Count(1, shape.rank - 1);
  const int64_t channels = groups.count * width;
  const int64_t start = image * pixels * stride + groups.first * width;
  const float* input = (call.input_count() > 1 ? call.output() : call.input(0)).as<float>() + start;
  for (int64_t p = 0; p < pixels; ++p)
    SumOfTerms(call, call.input_count(), start + p * stride, channels);
  double* totals = scratch;
  auto* centres = reinterpret_cast<float*>(totals + channels);
  float* sums = centres + channels;
  // Leaves in `sums` each group's average of the distances, or of their squares.
  const auto average = [&](bool squares) HWY_ATTR {
    std::fill_n(totals, channels, 0.0);
    std::fill_n(sums, channels, 0.0F);
    for (int64_t first = 0; first < pixels; first += kPixelsAtOnce) {
      const int64_t end = std::min(first + kPixelsAtOnce, pixels);
      ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
        const V centre = lanes.Load(centres + c);
        V sum = hn::Zero(D());
        for (int64_t p = first; p < end; ++p) {
          const V distance = hn::Sub(lanes.Load(input + p * stride + c), centre);
          sum = hn::MulAdd(distance, squares ? distance : Splat(1), sum);
        }
        lanes.Store(hn::Add(sum, lanes.Load(sums + c)), sums + c);
      });
      if (end % kRun != 0 && end != pixels) continue;
      for (int64_t c = 0; c < channels; ++c) totals[c] += std::exchange(sums[c], 0.0F);
    }
    for (int64_t c = 0; c < channels; c += width) {
      const double total = std::accumulate(totals + c, totals + c + width, 0.0);
      std::fill_n(sums + c, width, static_cast<float>(total / static_cast<double>(pixels * width)));
    }
  };
  for (int64_t c = 0; c < channels; c += width) std::fill_n(centres + c, width, input[c]);
  for (int round = RoundsForMean(pixels * width); round > 0; --round) {
    average(false);
    for (int64_t c = 0; c < channels; ++c) centres[c] += sums[c];
  }
  average(true);
  for (int64_t c = 0; c < channels; ++c)
    sums[c] =
        1 / std::sqrt(sums[c] + static_cast<float>(ops::Decode<ops::GroupNormAttrs>(call).epsilon));
  float* output = call.output().as<float>() + start;
  for (int64_t at = 0; at < pixels * stride; at += stride) {
    ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      lanes.Store(hn::Mul(hn::Sub(lanes.Load(input + at + c), lanes.Load(centres + c)),
                          lanes.Load(sums + c)),
                  output + at + c);
    });
  }
}

void SoftmaxRows(const KernelContext& call, Share rows) {
  const int64_t length = call.output().shape[ops::AxisOf(call)];
  for (int64_t row = rows.first; row < rows.end(); ++row) {
    const float* input = call.input(0).as<float>() + row * length;
    float* output = call.output().as<float>() + row * length;
    const float largest = LargestScore(input, length);
    double total = 0;
    for (int64_t i = 0; i < length; i += kRun) {
      total += WriteWeights<true>(input + i, std::min(kRun, length - i), largest, output + i);
    }
    if (call.op == &ops::kSoftmax) {
      Scale(output, length, static_cast<float>(1 / total), output);
      continue;
    }
    const V logarithm = Splat(static_cast<float>(std::log(total)));
    ForEachVector(length, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      lanes.Store(hn::Sub(hn::Sub(lanes.Load(input + i), Splat(largest)), logarithm), output + i);
    });
  }
}

// Strips of neighbouring lanes go together, so that memory is read in order.
void SoftmaxStrips(const KernelContext& call, Share strips) {
  const ops::Lanes all(call.output().shape, ops::AxisOf(call));
  const int64_t across = DivideUp(all.inner, kSoftmaxStrip);
  for (int64_t strip = strips.first; strip < strips.end(); ++strip) {
    const int64_t column = strip % across * kSoftmaxStrip;
    const int64_t width = std::min(kSoftmaxStrip, all.inner - column);
    const int64_t start = strip / across * all.length * all.inner + column;
    const float* input = call.input(0).as<float>() + start;
    float* output = call.output().as<float>() + start;
    const auto for_each = [&](int64_t first, int64_t end, const auto& visit) TALLOW_LAMBDA {
      for (int64_t row = first * all.inner; row < end * all.inner; row += all.inner)
        ForEachBundle(width,
                      [&](int64_t i, auto lanes) TALLOW_LAMBDA { visit(row + i, i, lanes); });
    };
    float largest[kSoftmaxStrip];
    float sums[kSoftmaxStrip];
    double totals[kSoftmaxStrip];
    std::fill_n(largest, width, -INFINITY);
    std::fill_n(totals, width, 0.0);
    for_each(0, all.length, [&](int64_t at, int64_t i, auto lanes) TALLOW_LAMBDA {
      lanes.Store(ClampMin(lanes.Load(largest + i), lanes.Load(input + at)), largest + i);
    });
    for (int64_t first = 0; first < all.length; first += kRun / 16) {
      std::fill_n(sums, width, 0.0F);
      for_each(first, std::min(first + kRun / 16, all.length),
               [&](int64_t at, int64_t i, auto lanes) TALLOW_LAMBDA {
                 const auto weight =
                     SoftmaxWeight<true>(Minus(lanes.Load(input + at), lanes.Load(largest + i)));
                 lanes.Store(weight, output + at);
                 lanes.Store(Plus(weight, lanes.Load(sums + i)), sums + i);
               });
      for (int64_t i = 0; i < width; ++i) totals[i] += sums[i];
    }
    const bool is_plain = call.op == &ops::kSoftmax;
    for (int64_t i = 0; i < width; ++i)
      sums[i] =
          is_plain ? static_cast<float>(1 / totals[i]) : std::log(static_cast<float>(totals[i]));
    for_each(0, all.length, [&](int64_t at, int64_t i, auto lanes) TALLOW_LAMBDA {
      lanes.Store(is_plain ? Times(lanes.Load(output + at), lanes.Load(sums + i))
                           : Minus(Minus(lanes.Load(input + at), lanes.Load(largest + i)),
                                   lanes.Load(sums + i)),
                  output + at);
    });
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(NormalizeRows);
HWY_EXPORT(NormalizeGroups);
HWY_EXPORT(SoftmaxRows);
HWY_EXPORT(SoftmaxStrips);

Status RunOnRows(const KernelContext& call, int64_t length,
                 void (*function)(const KernelContext&, Share)) {
  InShares(call, call.output().count() / length, length,
           [&](int, Share rows) { function(call, rows); });
  return {};
}

Status RunSoftmax(const KernelContext& call) {
  constexpr int64_t kStrip = HWY_NAMESPACE::kSoftmaxStrip;
  const ops::Lanes lanes(call.output().shape, ops::AxisOf(call));
  if (lanes.inner == 1) return RunOnRows(call, lanes.length, HWY_DYNAMIC_POINTER(SoftmaxRows));
  InShares(call, lanes.outer * DivideUp(lanes.inner, kStrip), lanes.length * kStrip,
           [&](int, Share strips) { HWY_DYNAMIC_DISPATCH(SoftmaxStrips)(call, strips); });
  return {};
}

bool AcceptsGroupNorm(const KernelContext& call) {
  call.ReserveScratch(2 * sizeof(double) * call.thread_count() * call.output().shape.back());
  return true;
}

Status RunGroupNorm(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const int64_t groups = ops::Decode<ops::GroupNormAttrs>(call).groups;
  // A thread takes at least a cache line of each pixel.
  const int64_t parts =
      std::min({DivideUp(call.thread_count(), shape[0]), groups, DivideUp(shape.back(), 16)});
  call.ParallelFor(shape[0] * parts, [&](int thread, int64_t index) {
    HWY_DYNAMIC_DISPATCH(NormalizeGroups)(call, index / parts, Share(groups, parts, index % parts),
                                          call.scratch<double>() + 2 * shape.back() * thread);
  });
  return {};
}

constexpr const Operator* kNormOperators[] = {&ops::kLayerNorm, &ops::kRmsNorm, &ops::kAddLayerNorm,
                                              &ops::kAddRmsNorm};
constexpr const Operator* kSoftmaxOperators[] = {&ops::kSoftmax, &ops::kLogSoftmax};
constexpr const Operator* kGroupNormOperators[] = {&ops::kGroupNorm};

}  // namespace

const FastKernel kNorm = {"norm", kNormOperators, [](const KernelContext&) { return true; },
                          [](const KernelContext& call) {
                            return RunOnRows(call, call.output().shape.back(),
                                             HWY_DYNAMIC_POINTER(NormalizeRows));
                          }};
const FastKernel kSoftmax = {"softmax", kSoftmaxOperators,
                             [](const KernelContext&) { return true; }, RunSoftmax};
const FastKernel kGroupNorm = {"group norm", kGroupNormOperators, AcceptsGroupNorm, RunGroupNorm};

}  // namespace tallow::simd
#endif
