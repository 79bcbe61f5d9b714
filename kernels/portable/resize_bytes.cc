// Interpolation of bytes along one axis, in PyTorch's fixed point: weights have 16 bits, with as
// many after the point as the largest allows.
#include <algorithm>
#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/shapes.h"
#include "runtime/core/checked.h"

namespace tallow::ops {
namespace {

// For each output position, `taps` weights for the input positions from `first` on.
struct ByteFilter {
  explicit ByteFilter(const KernelContext& call) : resampler(call, nullptr) {
    const bool is_cubic = resampler.mode == kBicubic || resampler.mode == kBicubicAntialiased;
    const double stretch =
        resampler.mode >= kBilinearAntialiased && resampler.scale > 1 ? resampler.scale : 1;
    const double width =
        std::ceil((is_cubic ? 4 : 2) * stretch) + (resampler.mode >= kBilinearAntialiased ? 1 : 0);
    taps = static_cast<int64_t>(std::min(width, static_cast<double>(resampler.input)));
    stride = taps <= 4 ? (taps + 1) / 2 * 2 : taps <= 8 ? 8 : (taps + 15) / 16 * 16;
  }

  uint64_t ScratchBytes() const {
    int64_t table = 0;
    if (!CheckedMultiply(resampler.output, 2 * stride + 8, &table)) return INT64_MAX;
    return std::min<uint64_t>(table, INT64_MAX / 2) +
           (resampler.input + kCubicTaps + taps) * sizeof(double);
  }

  // Gives where the weights begin. Those of taps outside the input go to its edge.
  int64_t Aim(int64_t position, double* merged) {
    resampler.Aim(position);
    const int64_t first = std::min(resampler.Source(0), resampler.input - taps);
    std::fill_n(merged, taps, 0);
    for (int64_t tap = 0; tap < resampler.count; ++tap)
      merged[std::min(resampler.Source(tap) - first, taps - 1)] += resampler.weights[tap];
    return first;
  }

  void Fill(void* scratch) {
    resampler.weights = static_cast<double*>(scratch);
    double* merged = resampler.weights + resampler.input + kCubicTaps;
    firsts = reinterpret_cast<int64_t*>(merged + taps);
    weights = reinterpret_cast<int16_t*>(firsts + resampler.output);
    double largest = 0;
    for (int64_t position = 0; position < resampler.output; ++position) {
      Aim(position, merged);
      largest = std::max(largest, *std::max_element(merged, merged + taps));
    }
    while (shift < 22 && 0.5 + std::ldexp(largest, shift + 1) < 1 << 15) ++shift;
    for (int64_t position = 0; position < resampler.output; ++position) {
      firsts[position] = Aim(position, merged);
      std::fill_n(weights + position * stride, stride, 0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const double fixed = std::round(merged[tap] * (1 << shift));
        weights[position * stride + tap] = static_cast<int16_t>(
            fixed > INT16_MIN ? std::min<double>(fixed, INT16_MAX) : INT16_MIN);
      }
    }
  }

  uint8_t Round(uint32_t sum) const {
    return static_cast<uint8_t>(
        std::clamp<int32_t>(static_cast<int32_t>(sum + (1U << shift >> 1)) >> shift, 0, 255));
  }

  // It takes kTaps at a time, and so may read up to `stride` bytes past the row.
  template <int kTaps>
  void ResizeRowBy(const uint8_t* __restrict input, uint8_t* __restrict output) const {
    const int64_t count = resampler.output;
    const int64_t width = kTaps < 16 ? kTaps : stride;
    const int16_t* own = weights;
    for (int64_t position = 0; position < count; ++position) {
      const uint8_t* from = input + firsts[position];
      uint32_t sum = 0;
      for (int64_t start = 0; start < width; start += kTaps, own += kTaps) {
        int32_t part = 0;
#pragma GCC unroll 1
        for (int tap = 0; tap < (kTaps > 4 ? kTaps : 0); ++tap)
          part += own[tap] * static_cast<int16_t>(from[start + tap]);
#pragma GCC unroll 4
        for (int tap = 0; tap < (kTaps > 4 ? 0 : kTaps); ++tap) part += own[tap] * from[tap];
        sum += part;
      }
      output[position] = Round(sum);
    }
  }

  void ResizeRow(const uint8_t* input, uint8_t* output) const {
    if (stride == 2) return ResizeRowBy<2>(input, output);
    if (stride == 4) return ResizeRowBy<4>(input, output);
    return stride == 8 ? ResizeRowBy<8>(input, output) : ResizeRowBy<16>(input, output);
  }

  void MixRows(int64_t position, const uint8_t* input, int64_t length,
               uint8_t* __restrict output) const {
    constexpr int64_t kAtOnce = 256;
    for (int64_t start = 0; start < length; start += kAtOnce) {
      const int64_t count = std::min(kAtOnce, length - start);
      uint32_t sums[kAtOnce];
      std::fill_n(sums, count, 0);
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int16_t weight = weights[position * stride + tap];
        const uint8_t* from = input + (firsts[position] + tap) * length + start;
        for (int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<int16_t>(from[i]);
      }
      for (int64_t i = 0; i < count; ++i) output[start + i] = Round(sums[i]);
    }
  }

  Resampler<double> resampler;
  int64_t taps = 0;
  int64_t stride = 0;  // of the weights, which zeros fill up
  int shift = 0;
  int64_t* firsts = nullptr;
  int16_t* weights = nullptr;
};

Status CheckResizeBytes(const KernelContext& call) {
  const Tensor& input = call.input(0);
  const auto attrs = Decode<ResizeAttrs>(call);
  TALLOW_REQUIRE(call, IsAxis(attrs.axis, input) && input.shape[attrs.axis] > 0 &&
                           call.output().rank() == input.rank());
  TALLOW_REQUIRE(call, attrs.interpolation >= 0 && attrs.interpolation <= kBicubicAntialiased);
  call.ReserveScratch(ByteFilter(call).ScratchBytes());
  return call.ExpectOutput(input.type,
                           WithSize(input.shape, attrs.axis, call.output().shape[attrs.axis]));
}

Status RunResizeBytes(const KernelContext& call) {
  constexpr int64_t kRowsPerTask = 16;
  const Lanes lanes(call.input(0).shape, AxisOf(call));
  const uint8_t* input = call.input(0).as<uint8_t>();
  uint8_t* output = call.output().as<uint8_t>();
  ByteFilter filter(call);
  filter.Fill(call.scratch<void>());
  const int64_t positions = filter.resampler.output;
  const int64_t rows = lanes.outer * (lanes.inner == 1 ? 1 : positions);
  call.ParallelFor((rows + kRowsPerTask - 1) / kRowsPerTask, [&](int /*thread*/, int64_t task) {
    for (int64_t row = task * kRowsPerTask; row < std::min(rows, (task + 1) * kRowsPerTask);
         ++row) {
      if (lanes.inner == 1 && (rows - 1 - row) * lanes.length >= filter.stride) {
        filter.ResizeRow(input + row * lanes.length, output + row * positions);
      } else if (lanes.inner == 1) {  // near the tensor's end
        for (int64_t i = 0; i < positions; ++i)
          filter.MixRows(i, input + row * lanes.length, 1, output + row * positions + i);
      } else {
        filter.MixRows(row % positions, input + row / positions * lanes.length * lanes.inner,
                       lanes.inner, output + row * lanes.inner);
      }
    }
  });
  return {};
}

}  // namespace

const Operator kResizeBytes = Define<ResizeAttrs<>>("resize_bytes", SetOf(DType::kUInt8), {1},
                                                    CheckResizeBytes, RunResizeBytes);

}  // namespace tallow::ops
