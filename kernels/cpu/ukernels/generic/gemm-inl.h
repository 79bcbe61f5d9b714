// A float32 tile of 6 rows by as many vectors as fill the registers.
#if defined(TALLOW_UKERNELS_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_UKERNELS_GEMM_INL_H
#undef TALLOW_UKERNELS_GEMM_INL_H
#else
#define TALLOW_UKERNELS_GEMM_INL_H
#endif

#include <array>

#include "kernels/cpu/narrow-inl.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

constexpr int kTileRows = 6;
#if HWY_ARCH_WASM || (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3)
constexpr int kPanelVectors = 2;  // of 16 registers
#else
constexpr int kPanelVectors = 4;  // of 32
#endif
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr int kUnrolled = GemmKernel::kDepthUnit;

template <int kRows, int kVectors, typename T>
HWY_INLINE void Accumulate(const float* const (&a)[kRows], int64_t k, const T* b,
                           V (&sums)[kRows][kVectors]) {
  V line[kVectors];
  HWY_UNROLL(4)
  for (int v = 0; v < kVectors; ++v) line[v] = LoadWeights(b + v * kLanes);
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    const V factor = Splat(a[r][k]);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) AddProduct(factor, line[v], sums[r][v]);
  }
}

template <int kRows, int kVectors, typename Function>
HWY_INLINE void ForEachSum(V (&sums)[kRows][kVectors], const Function& visit) {
  Unrolled<kRows * kVectors>([&](int i) TALLOW_LAMBDA {
    visit(sums[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
  });
}

// For a panel that ends within a vector.
HWY_NOINLINE inline void FinishRagged(const GemmArgs& p, int64_t row, const float* sums, int rows) {
  for (int r = 0; r < rows; ++r) {
    ForEachVector(p.columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      V sum = WholeVector::Load(sums + r * kPanelWidth + i);
      if (p.addend.data != nullptr) sum = hn::Add(sum, lanes.Load(p.addend.At(row + r, i).data));
      lanes.Store(Clamped(sum, p.min, p.max), p.c.At(row + r, i).data);
    });
  }
}

template <int kRows, int kVectors>
HWY_INLINE void Finish(const GemmArgs& p, int64_t row, V (&sums)[kRows][kVectors]) {
  if (HWY_UNLIKELY(p.columns != kVectors * kLanes)) {
    float spilled[kRows * kPanelWidth];
    ForEachSum(sums, [&](V sum, int r, int v) TALLOW_LAMBDA {
      WholeVector::Store(sum, spilled + r * kPanelWidth + v * kLanes);
    });
    return FinishRagged(p, row, spilled, kRows);
  }
  if (p.addend.data != nullptr) {
    const float* addend = p.addend.data + row * p.addend.stride;
    ForEachSum(sums, [&](V& sum, int r, int v) TALLOW_LAMBDA {
      sum = hn::Add(sum, WholeVector::Load(addend + r * p.addend.stride + v * kLanes));
    });
  }
  if (p.min != -INFINITY) {
    ForEachSum(sums, [&](V& sum, int, int) TALLOW_LAMBDA { sum = AtLeast(sum, p.min); });
  }
  if (p.max != INFINITY) {
    ForEachSum(sums, [&](V& sum, int, int) TALLOW_LAMBDA { sum = AtMost(sum, p.max); });
  }
  const int64_t stride = p.c.stride;
  float* c = p.c.data + row * stride;
  Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
    c = Opaque(c);  // or GCC works out each store's address on its own
    Unrolled<kVectors>([&](int v)
                           TALLOW_LAMBDA { WholeVector::Store(sums[r][v], c + v * kLanes); });
    c += stride;
  });
}

// `p` is one panel, whose bias is whole vectors.
template <typename Steps, int kRows, int kVectors, typename T = float>
HWY_NOINLINE void MultiplyTiles(const GemmArgs& p, int64_t row, int64_t tiles, Prefetcher& shared) {
  // A small tile keeps several sets of sums, so that no multiplication waits for the one before.
  constexpr int kSets = kRows * kVectors <= 2 ? 4 : kRows * kVectors <= 6 ? 2 : 1;
  constexpr int64_t kWidth = kVectors * kLanes;
  Prefetcher next = shared;
  for (; tiles > 0; --tiles, row += kRows) {
    V sums[kSets][kRows][kVectors];
    HWY_UNROLL(4)
    for (int set = 0; set < kSets; ++set) {
      ForEachSum(sums[set], [&](V& sum, int, int v) TALLOW_LAMBDA {
        sum = set == 0 ? WholeVector::Load(p.bias + v * kLanes) : hn::Zero(D());
      });
    }
    const float* a[kRows];
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) a[r] = p.a.data + (row + r) * p.a.stride;
    const auto* b = static_cast<const T*>(p.b.data);
    const int64_t depth = p.depth;
    int64_t k = 0;
    for (; k + kUnrolled <= depth; k += kUnrolled, b += kUnrolled * kWidth) {
      Steps::Take(a, k, b, sums, next);
    }
    for (; k < depth; ++k, b += kWidth) Accumulate(a, k, b, sums[0]);
    HWY_UNROLL(4)
    for (int set = 1; set < kSets; ++set) {
      ForEachSum(sums[0],
                 [&](V& sum, int r, int v) TALLOW_LAMBDA { sum = hn::Add(sum, sums[set][r][v]); });
    }
    Finish(p, row, sums[0]);
  }
  shared = next;
}

using TilesFunction = void (*)(const GemmArgs&, int64_t, int64_t, Prefetcher&);

template <typename Steps, int... kIndices>
constexpr auto TileFunctions(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array<TilesFunction, sizeof...(kIndices)>{
      MultiplyTiles<Steps, kIndices % kTileRows + 1, kIndices / kTileRows + 1>...};
}

template <typename Steps>
void MultiplyPanel(const GemmArgs& p, int64_t row, int64_t rows, int64_t tiles, Prefetcher& next) {
  static constexpr auto kBySize =
      TileFunctions<Steps>(std::make_integer_sequence<int, kTileRows * kPanelVectors>());
  kBySize[(p.columns - 1) / kLanes * kTileRows + rows - 1](p, row, tiles, next);
}

template <typename Steps, typename T, int... kIndices>
constexpr auto NarrowTileFunctions(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array<TilesFunction, sizeof...(kIndices)>{
      MultiplyTiles<Steps, kIndices + 1, kPanelVectors, T>...};
}

template <typename Steps>
void MultiplyHalfPanel(const GemmArgs& p, int64_t row, int64_t rows, int64_t tiles,
                       Prefetcher& next) {
  constexpr auto kHeights = std::make_integer_sequence<int, kTileRows>();
  static constexpr auto kFloat16 = NarrowTileFunctions<Steps, hwy::float16_t>(kHeights);
  static constexpr auto kBFloat16 = NarrowTileFunctions<Steps, hwy::bfloat16_t>(kHeights);
  (p.b.type == DType::kFloat16 ? kFloat16 : kBFloat16)[rows - 1](p, row, tiles, next);
}

// One row is bound by reading the panels, and memory gives most when it is read in several places
// at once. So this takes kStreams panels that lie `gap` columns apart.
template <int kStreams>
HWY_NOINLINE void MultiplyRow(const GemmArgs& p, int64_t first, int64_t gap) {
  V sums[kStreams][kPanelVectors];
  const auto column = [&](int stream, int v) { return first + stream * gap + v * kLanes; };
  ForEachSum(sums, [&](V& sum, int stream, int v) TALLOW_LAMBDA {
    sum = p.bias != nullptr ? WholeVector::Load(p.bias + column(stream, v)) : hn::Zero(D());
  });
  const float* b = p.b.floats() + first * p.depth;
  for (int64_t k = 0; k < p.depth; ++k, b += kPanelWidth) {
    const V factor = Splat(p.a.data[k]);
    ForEachSum(sums, [&](V& sum, int stream, int v) TALLOW_LAMBDA {
      sum = hn::MulAdd(factor, WholeVector::Load(b + stream * gap * p.depth + v * kLanes), sum);
    });
  }
  ForEachSum(sums, [&](V sum, int stream, int v) TALLOW_LAMBDA {
    if (p.addend.data != nullptr)
      sum = hn::Add(sum, WholeVector::Load(p.addend.data + column(stream, v)));
    WholeVector::Store(Clamped(sum, p.min, p.max), p.c.data + column(stream, v));
  });
}

// Gives how many columns it has done.
inline int64_t MultiplyStreams(const GemmArgs& p) {
  const int64_t panels = p.columns / kPanelWidth;
  const int64_t gap = panels / 4 * kPanelWidth;
  for (int64_t first = 0; first < gap; first += kPanelWidth) MultiplyRow<4>(p, first, gap);
  if (panels % 4 < 2) return 4 * gap;
  (panels % 4 == 2 ? MultiplyRow<2> : MultiplyRow<3>)(p, 4 * gap, kPanelWidth);
  return panels * kPanelWidth;
}

// Steps::Take(a, k, b, sums, next) takes kUnrolled steps, shared out among the sets of sums.
template <typename Steps>
constexpr GemmKernel GemmRow(const char* name) {
  static_assert(kPanelWidth <= GemmKernel::kMostColumns);
  return {{name, kTargetNeeds},
          {kTileRows, kPanelWidth},
          kLanes,
          MultiplyPanel<Steps>,
          MultiplyStreams};
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
