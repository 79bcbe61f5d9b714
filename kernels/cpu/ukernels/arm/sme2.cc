// The rows for the outer products of sme2.S.
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "kernels/cpu/vectors-inl.h"

#if HWY_ARCH_ARM_A64
namespace tallow::simd::HWY_NAMESPACE {
namespace {

constexpr Tile kTile = {16, kOuterColumns};

void MultiplyFloats(const GemmArgs& p, int64_t row, int64_t rows, int64_t tiles,
                    Prefetcher& /*next*/) {
  // Enough to pay for entering streaming mode.
  constexpr int64_t kAtOnce = 4 * kTile.rows;
  alignas(64) float sums[kAtOnce * kOuterColumns];
  GemmArgs result = p;
  result.b = {};
  for (const int64_t end = row + rows * tiles; row < end; row += kAtOnce) {
    const int64_t count = std::min(kAtOnce, end - row);
    tlw_outer_float({p.a.At(row, 0).data, 4 * p.a.stride, p.b.data,
                     4 * DivideUp(p.columns, kLanes) * kLanes, p.depth, count, sums});
    FinishSums(result.Block(row, count, 0, p.columns), {sums, kOuterColumns});
  }
}

// All the rows come at once.
template <void (*kOuter)(const OuterArgs&)>
void MultiplyWords(const QgemmArgs& p, int64_t /*groups*/, int64_t /*first_row*/, int64_t rows,
                   Prefetcher& /*next*/, void* sums) {
  kOuter({p.a.data, 4 * p.a.stride, p.panel, 4 * kOuterColumns, p.steps, rows, sums});
}

template <void (*kOuter)(const OuterArgs&)>
constexpr QgemmKernel Row(const char* name, DotKind kind) {
  QgemmKernel row = {{name, kArm64 | kSme2}, kind,   0, kTile, INT32_MAX,
                     MultiplyWords<kOuter>,  nullptr};
  // The sums would have to leave the matrix unit for each group.
  row.takes_groups = false;
  return row;
}

}  // namespace

// A single row is bound by memory, and stays on NEON.
extern constexpr GemmKernel kGemmSme2 = {{"f32_gemm_sme2", kArm64 | kSme2},
                                         kTile,
                                         kLanes,
                                         MultiplyFloats,
                                         MultiplyNarrowRow,
                                         nullptr,
                                         true};
extern constexpr QgemmKernel kByteQuadsSme2 =
    Row<tlw_outer_bytes>("i8_gemm_sme2", DotKind::kByteQuads);
extern constexpr QgemmKernel kHalfPairsSme2 =
    Row<tlw_outer_bf16>("bf16_gemm_sme2", DotKind::kHalfPairs);
extern constexpr QgemmKernel kFloat16PairsSme2 =
    Row<tlw_outer_half>("f16_gemm_sme2", DotKind::kFloat16Pairs);

}  // namespace tallow::simd::HWY_NAMESPACE
#endif
