// Permutes. They are bound by memory, so the 128-bit vectors that every CPU has are enough.
#include "kernels/cpu/transpose.h"

#include <cstring>

#include "hwy/highway.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/operators.h"

namespace tallow::simd {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_ATTR HWY_INLINE void TransposeFourByFour(const float* from, int64_t from_stride, float* to,
                                             int64_t to_stride) {
  const hn::FixedTag<float, 4> d;
  const auto a = hn::LoadU(d, from);
  const auto b = hn::LoadU(d, from + from_stride);
  const auto c = hn::LoadU(d, from + 2 * from_stride);
  const auto e = hn::LoadU(d, from + 3 * from_stride);
  const auto low_ac = hn::InterleaveLower(d, a, c);
  const auto low_be = hn::InterleaveLower(d, b, e);
  const auto high_ac = hn::InterleaveUpper(d, a, c);
  const auto high_be = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, low_ac, low_be), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low_ac, low_be), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, high_ac, high_be), d, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, high_ac, high_be), d, to + 3 * to_stride);
}

// An image's planes to channels-last, which many models begin with.
HWY_ATTR void InterleaveThree(const float* from, int64_t from_stride, int64_t columns, float* to) {
  const hn::FixedTag<float, 4> d;
  for (int64_t i = 0; i < columns; i += 4) {
    const int64_t at = std::min(i, columns - 4);
    hn::StoreInterleaved3(hn::LoadU(d, from + at), hn::LoadU(d, from + from_stride + at),
                          hn::LoadU(d, from + 2 * from_stride + at), d, to + 3 * at);
  }
}

// The output's dimensions, with neighbours merged where they are neighbours in the input too.
struct Permutation {
  explicit Permutation(const KernelContext& call) {
    const Shape& input = call.input(0).shape;
    for (int i = 0; i < input.rank; ++i) {
      const int64_t size = input[ops::Decode<ops::PermuteAttrs>(call).order[i]];
      const int64_t stride =
          input.Count(ops::Decode<ops::PermuteAttrs>(call).order[i] + 1, input.rank);
      if (size == 1) continue;
      if (shape.rank == 0 || strides[shape.rank - 1] != stride * size) shape.Append(1);
      shape[shape.rank - 1] *= size;
      strides[shape.rank - 1] = stride;
    }
  }

  // Where an element of the output comes from.
  int64_t Source(int64_t index) const {
    int64_t source = 0;
    for (int i = shape.rank - 1; i >= 0; index /= shape[i--])
      source += index % shape[i] * strides[i];
    return source;
  }

  Shape shape;
  int64_t strides[kMaxRank] = {};  // in the input
};

bool Accepts(const KernelContext& call) {
  if (call.output().count() < 64) return false;
  // Short runs that stay whole cost more to find than to copy.
  const Permutation p(call);
  return p.strides[p.shape.rank - 1] != 1 || p.shape.back() >= 16;
}

Status Run(const KernelContext& call) {
  const Permutation p(call);
  const auto* input = call.input(0).as<float>();
  auto* output = call.output().as<float>();
  const int last = p.shape.rank - 1;
  const int64_t length = p.shape.back();
  const auto unit = static_cast<int>(std::find(p.strides, p.strides + last, 1) - p.strides);
  if (unit == last) {
    InShares(call, p.shape.Count(0, last), length, [&](int, Share rows) {
      for (int64_t at = rows.first * length; at < rows.end() * length; at += length) {
        std::memcpy(output + at, input + p.Source(at), length * sizeof(float));
      }
    });
    return {};
  }
  // One matrix for each position on the other axes, in strips of the axis that was the last.
  const int64_t strip = std::max<int64_t>(2048 / length / 16, 1) * 16;
  const int64_t strips = DivideUp(p.shape[unit], strip);
  const int64_t between = p.shape.Count(unit + 1, last);
  InShares(call, p.shape.Count(0, unit) * between * strips, strip * length, [&](int, Share share) {
    for (int64_t i = share.first; i < share.end(); ++i) {
      const int64_t matrix = i / strips;
      const int64_t first = i % strips * strip;
      const int64_t at =
          ((matrix / between * p.shape[unit] + first) * between + matrix % between) * length;
      Transpose(input + p.Source(at), p.strides[last], length,
                std::min(strip, p.shape[unit] - first), output + at, between * length);
    }
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kPermute};

}  // namespace

HWY_ATTR void Transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns,
                        float* to, int64_t to_stride) {
  if (rows == 3 && to_stride == 3 && columns >= 4)
    return InterleaveThree(from, from_stride, columns, to);
  if (rows < 4 || columns < 4) {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; ++i) to[i * to_stride + row] = from[row * from_stride + i];
    }
    return;
  }
  // A band of 16 rows writes whole cache lines. The last blocks overlap those before them.
  for (int64_t band = 0; band < rows; band += 16) {
    for (int64_t i = 0; i < columns; i += 4) {
      const int64_t column = std::min(i, columns - 4);
      for (int64_t j = band; j < std::min(band + 16, rows); j += 4) {
        const int64_t row = std::min(j, rows - 4);
        TransposeFourByFour(from + row * from_stride + column, from_stride,
                            to + column * to_stride + row, to_stride);
      }
    }
  }
}

const FastKernel kTranspose = {"transpose", kOperators, Accepts, Run};

}  // namespace tallow::simd
