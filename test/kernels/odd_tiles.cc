#include "test/kernels/odd_tiles.h"

#include <cstring>

namespace tallow::test {
namespace {

using simd::DotKind;
using simd::QgemmArgs;

constexpr int64_t kUnit = 16;
constexpr int64_t kWidth = 96;

void MultiplyFloats(const simd::GemmArgs& p, int64_t first_row, int64_t rows, int64_t tiles,
                    simd::Prefetcher& /*next*/) {
  const int64_t width = (p.columns + kUnit - 1) / kUnit * kUnit;
  for (int64_t row = first_row; row < first_row + rows * tiles; ++row) {
    for (int64_t i = 0; i < p.columns; ++i) {
      double sum = p.bias[i];
      for (int64_t k = 0; k < p.depth; ++k)
        sum += double{p.a.data[row * p.a.stride + k]} * p.b.floats()[k * width + i];
      if (p.addend.data != nullptr) sum += *p.addend.At(row, i).data;
      *p.c.At(row, i).data = std::clamp(static_cast<float>(sum), p.min, p.max);
    }
  }
}

template <typename T>
T At(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const uint8_t*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

float HalfAt(const void* data, int64_t index) {
  const uint32_t bits = uint32_t{At<uint16_t>(data, index)} << 16;
  return At<float>(&bits, 0);
}

// A row's words by one column, with each weight as it is packed.
template <DotKind kKind>
auto Dot(const int32_t* words, const uint8_t* panel, int64_t steps, int64_t column) {
  constexpr int64_t kEach = simd::NumbersPerWord(kKind);
  std::conditional_t<kKind == DotKind::kHalfPairs, double, uint32_t> sum = 0;
  for (int64_t k = 0; k < steps * kEach; ++k) {
    const int64_t at = (k / kEach * kWidth + column) * kEach + k % kEach;
    if constexpr (kKind == DotKind::kBytePairs) {
      sum += At<int16_t>(words, k) * At<int8_t>(panel, at);
    } else if constexpr (kKind == DotKind::kShortPairs) {
      sum += At<int16_t>(words, k) * At<int16_t>(panel, at);
    } else if constexpr (kKind == DotKind::kByteQuads) {
      sum += At<int8_t>(words, k) * panel[at];
    } else if constexpr (kKind == DotKind::kHalfPairs) {
      sum += HalfAt(words, k) * HalfAt(panel, at);
    } else {
      sum += At<int8_t>(words, k) * (panel[(k / 8 * kWidth + column) * 4 + k % 4] >> (k & 4) & 15);
    }
  }
  return sum;
}

template <DotKind kKind>
void Multiply(const QgemmArgs& p, int64_t groups, int64_t first_row, int64_t rows,
              simd::Prefetcher& /*next*/, void* sums) {
  constexpr bool kHasNibbles = kKind == DotKind::kNibbleQuads;
  const int64_t group_bytes = PanelBytes(p.kernel, p.steps * simd::NumbersPerWord(kKind));
  for (int64_t at = first_row * kWidth; at < (first_row + rows) * kWidth; ++at) {
    const int64_t row = at / kWidth;
    float total = 0;
    for (int64_t group = 0; group < std::max<int64_t>(groups, 1); ++group) {
      const uint8_t* panel = p.panel + group * group_bytes;
      const auto params =
          p.params.data != nullptr ? *p.params.At(row, group).data : simd::QuantParams();
      const auto sum = Dot<kKind>(p.a.At(row, group * p.steps).data, panel, p.steps, at % kWidth);
      if constexpr (kKind == DotKind::kHalfPairs) {
        total = static_cast<float>(sum);
      } else {
        const auto whole = static_cast<int32_t>(sum + params.start);
        const float scale = kHasNibbles ? HalfAt(panel, 8 * kWidth + at % kWidth) : 1;
        total += static_cast<float>(whole) * scale * params.scale;
        static_cast<int32_t*>(sums)[at] = whole;
      }
    }
    if (groups > 0 || kKind == DotKind::kHalfPairs)
      std::memcpy(static_cast<float*>(sums) + at, &total, sizeof(total));
  }
}

void FindStarts(const QgemmArgs& p, simd::QuantParams* params) {
  for (int64_t row = 0; row < p.rows; ++row) {
    params[row].start = 0;
    for (int64_t k = 0; k < 4 * p.steps; ++k)
      params[row].start -= p.kernel.weight_offset * At<int8_t>(p.a.At(row, 0).data, k);
  }
}

template <DotKind kKind, int32_t kOffset = 0>
constexpr simd::QgemmKernel kOdd = {{"odd", 0}, kKind,           kOffset,   {5, kWidth},
                                    7,          Multiply<kKind>, FindStarts};

}  // namespace

Span<const simd::GemmKernel* const> OddGemm() {
  static constexpr simd::GemmKernel kRow = {
      {"odd", 0}, {5, 3 * kUnit}, kUnit, MultiplyFloats, nullptr};
  static constexpr const simd::GemmKernel* kRows[] = {&kRow};
  return kRows;
}

Span<const simd::QgemmKernel* const> OddQgemmOfPairs() {
  static constexpr const simd::QgemmKernel* kRows[] = {
      &kOdd<DotKind::kBytePairs>, &kOdd<DotKind::kShortPairs>, &kOdd<DotKind::kNibbleQuads, 8>};
  return kRows;
}

Span<const simd::QgemmKernel* const> OddQgemmOfQuads() {
  static constexpr const simd::QgemmKernel* kRows[] = {
      &kOdd<DotKind::kByteQuads, 128>, &kOdd<DotKind::kNibbleQuads, 8>, &kOdd<DotKind::kHalfPairs>};
  return kRows;
}

}  // namespace tallow::test
