// Float32 on 64-bit NEON: the tiles of tiles.S, and these for the edges.
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "kernels/cpu/ukernels/generic/gemm-inl.h"

#if HWY_ARCH_ARM_A64
HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// These are functions, as Clang does not capture what only a lambda's assembly names.
template <int kFirst, int kCount>
HWY_INLINE void LoadPair(const float* vectors, V (&pair)[2]) {
  asm volatile("ldp %q0, %q1, [%2, %3]"
               : "=w"(pair[0].raw), "=w"(pair[1].raw)
               : "r"(vectors), "i"(kFirst * sizeof(V)),
                 "m"(*reinterpret_cast<const float (*)[kCount * kLanes]>(vectors)));
}

template <int kLane>
HWY_INLINE void AddByLane(const V& line, const V& factors, V& sum) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
               : "+w"(sum.raw)
               : "w"(line.raw), "w"(factors.raw), "i"(kLane));
}

struct LaneSteps {
  template <int kSets, int kRows, int kVectors>
  static HWY_INLINE void Take(const float* const (&a)[kRows], int64_t k, const float* b,
                              V (&sums)[kSets][kRows][kVectors], Prefetcher& next) {
    // NEON multiplies by a lane, so one load of a row serves all the steps. That takes every
    // register, so the order is pinned: GCC would otherwise load ahead, and spill.
    static_assert(kUnrolled == kLanes);
    V factors[kRows];
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA { factors[r] = WholeVector::Load(a[r] + k); });
    next.Step(kPanelVectors);
    Unrolled<kUnrolled * kVectors / 2>([&](auto pair) TALLOW_LAMBDA {
      constexpr int kFirst = 2 * decltype(pair)::value;
      V lines[2];
      LoadPair<kFirst, kUnrolled * kVectors>(b, lines);
      Unrolled<2>([&](auto half) TALLOW_LAMBDA {
        constexpr int kIndex = kFirst + decltype(half)::value;
        Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
          AddByLane<kIndex / kVectors>(lines[half], factors[r],
                                       sums[kIndex / kVectors % kSets][r][kIndex % kVectors]);
        });
      });
    });
  }
};

// All the rows come at once. The assembly takes those of whole tiles, and gives the same results on
// either kind of core.
void Multiply(const GemmArgs& p, int64_t row, int64_t rows, int64_t /*tiles*/, Prefetcher& next) {
  const int64_t end = row + rows;
  if (const int64_t tiles = rows / 4; tiles > 0 && p.columns == kPanelWidth) {
    // It fetches once for eight steps of the depth.
    const uintptr_t step = std::min<uintptr_t>(8 * next.step / tiles, 64);
    (OnInOrderCore() ? tlw_sums_float_in_order : tlw_sums_float_4)(
        {{p.a.At(row, 0).data, 4 * p.a.stride, p.b.data, 4 * p.depth, tiles, p.c.At(row, 0).data,
          p.bias, 0, next.address, step, nullptr, 0},
         p.addend.At(row, 0).data,
         4 * p.addend.stride,
         4 * p.c.stride,
         FloatBounds(p)});
    next.address += p.depth * next.step;
    row += 4 * tiles;
  }
  if (row == end) return;
  Prefetcher idle = {next.address, 0};
  if (end - row >= kTileRows)
    MultiplyPanel<LaneSteps>(p, row, kTileRows, (end - row) / kTileRows, idle);
  if (const int64_t rest = (end - row) % kTileRows; rest > 0)
    MultiplyPanel<LaneSteps>(p, end - rest, rest, 1, idle);
}

extern constexpr GemmKernel kGemm = {{"f32_gemm_neon", 0}, {4, kPanelWidth}, kLanes, Multiply,
                                     MultiplyStreams,      nullptr,          true};

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
