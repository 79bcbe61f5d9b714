// Float32 in WebAssembly. V8 does all the loads of a loop's body before its arithmetic, and has 14
// vector registers on x86. So a body is one step of the depth, for at most 4 rows by 2 vectors.
#include "kernels/cpu/ukernels/generic/gemm-inl.h"

#if HWY_ARCH_WASM
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {
namespace {

constexpr int kMostRows = 4;

template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyStepwise(const GemmArgs& p, int64_t row, int64_t tiles) {
  // Of 32 bits, like the addresses.
  const auto depth = static_cast<size_t>(p.depth);
  for (; tiles > 0; --tiles, row += kRows) {
    V sums[kRows][kVectors];
    ForEachSum(sums, [&](V& sum, int, int v)
                         TALLOW_LAMBDA { sum = WholeVector::Load(p.bias + v * kLanes); });
    const float* a[kRows];
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA { a[r] = p.a.At(row + r, 0).data; });
    const float* b = p.b.floats();
    HWY_UNROLL(1)
    for (size_t k = 0; k < depth; ++k, b += kVectors * kLanes) {
      Accumulate(a, 0, b, sums);
      Unrolled<kRows>([&](int r) TALLOW_LAMBDA { ++a[r]; });
    }
    Finish(p, row, sums);
  }
}

template <int... kIndices>
constexpr auto BySize(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array{MultiplyStepwise<kIndices % kMostRows + 1, kIndices / kMostRows + 1>...};
}

void Multiply(const GemmArgs& p, int64_t row, int64_t rows, int64_t tiles, Prefetcher& /*next*/) {
  static constexpr auto kBySize =
      BySize(std::make_integer_sequence<int, kMostRows * kPanelVectors>());
  kBySize[(p.columns - 1) / kLanes * kMostRows + rows - 1](p, row, tiles);
}

}  // namespace

extern constexpr GemmKernel kGemm = {
    {"f32_gemm_wasm", 0}, {kMostRows, kPanelWidth}, kLanes, Multiply, MultiplyStreams};

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
