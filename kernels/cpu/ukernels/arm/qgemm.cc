// The rows for the tiles of tiles.S.
#include <cstring>

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "kernels/cpu/vectors-inl.h"

#if HWY_ARCH_ARM_A64
namespace tallow::simd::HWY_NAMESPACE {
namespace {

constexpr int64_t kColumns = 16;
constexpr int32_t kZeros[4 * kColumns] = {};

// They give the same results, so a thread may move from one core to another.
struct Tiles {
  TileFunction* one_row;
  TileFunction* four_rows;
  TileFunction* in_order = nullptr;
};

HWY_INLINE void Take(const Tiles& tiles, TileArgs args, int64_t rows, int64_t row_bytes) {
  if (rows >= 4) {
    args.tiles = rows / 4;
    (tiles.in_order != nullptr && OnInOrderCore() ? tiles.in_order : tiles.four_rows)(args);
  }
  args.tiles = rows % 4;
  if (args.tiles == 0) return;
  const int64_t done = rows - args.tiles;
  args.a = static_cast<const uint8_t*>(args.a) + done * args.a_stride;
  args.sums = static_cast<uint8_t*>(args.sums) + done * row_bytes;
  if (args.scales != nullptr) args.scales += done * args.scales_stride / kFloatBytes;
  tiles.one_row(args);
}

HWY_INLINE TileArgs ArgsOf(const QgemmArgs& p, void* sums) {
  // A block of steps has 8 cache lines of the panel, and fetches one. So 8 tiles fetch all.
  const auto step = static_cast<uintptr_t>(p.rows < 32 ? 64 : 64 * 32 / p.rows);
  return {p.a.data,
          4 * p.a.stride,
          p.panel,
          4 * p.steps,
          0,
          sums,
          kZeros,
          0,
          reinterpret_cast<uintptr_t>(p.next_panel),
          step,
          nullptr,
          0};
}

struct Family {
  Tiles sums;
  Tiles groups = {};
  bool has_row_pairs = false;
  const Family* for_lowest = nullptr;
  Tiles split = {};  // for nibbles that have been split into bytes
};

HWY_INLINE const Family& Choose(const Family& family, const QgemmArgs& p) {
  return family.for_lowest != nullptr && p.may_meet_lowest ? *family.for_lowest : family;
}

// With enough rows, splitting a panel's nibbles once pays.
constexpr int64_t kLeastRowsToSplit = 16;
constexpr int64_t kMostSplitGroups = 128;

// Each nibble goes to the top of a byte. The low ones of a run come before its high ones.
template <int kRunVectors>
HWY_NOINLINE void SplitAndTake(const Tiles& tiles, TileArgs args, int64_t rows) {
  constexpr int64_t kScaleBytes = 2 * kColumns;
  alignas(64) uint8_t split[kMostSplitGroups * (32 * kColumns + kScaleBytes)];
  const auto* from = static_cast<const uint8_t*>(args.panel);
  uint8_t* to = split;
  for (int64_t group = 0; group < args.groups; ++group) {
    Unrolled<kColumns>([&](int v) TALLOW_LAMBDA {
      const uint8x16_t both = vld1q_u8(from + 16 * v);
      uint8_t* low = to + 16 * (v + v / kRunVectors * kRunVectors);
      vst1q_u8(low, vshlq_n_u8(both, 4));
      vst1q_u8(low + 16 * kRunVectors, vandq_u8(both, vdupq_n_u8(0xf0)));
    });
    std::memcpy(to + 32 * kColumns, from + 16 * kColumns, kScaleBytes);
    from += 16 * kColumns + kScaleBytes;
    to += 32 * kColumns + kScaleBytes;
  }
  args.panel = split;
  Take(tiles, args, rows, 4 * kColumns);
}

// All the rows come at once.
template <const Family& kFamily>
void Multiply(const QgemmArgs& p, int64_t groups, int64_t /*first_row*/, int64_t rows,
              Prefetcher& /*next*/, void* sums) {
  TileArgs args = ArgsOf(p, sums);
  if (groups == 0) return Take(Choose(kFamily, p).sums, args, rows, 4 * kColumns);
  args.groups = groups;
  args.scales = &p.params.data->scale;
  args.scales_stride = p.params.stride * int64_t{sizeof(QuantParams)};
  if (kFamily.split.one_row != nullptr && rows >= kLeastRowsToSplit && groups <= kMostSplitGroups)
    return SplitAndTake<kFamily.has_row_pairs ? 8 : 4>(kFamily.split, args, rows);
  Take(Choose(kFamily, p).groups, args, rows, 4 * kColumns);
}

// Sums in float16 lose digits and could overflow, so each run of them is added up in float32.
void MultiplyHalves(const QgemmArgs& p, int64_t /*groups*/, int64_t /*first_row*/, int64_t rows,
                    Prefetcher& /*next*/, void* sums) {
  constexpr int64_t kRunSteps = 64;
  TileArgs args = ArgsOf(p, sums);
  for (int64_t step = 0; step < p.steps; step += kRunSteps) {
    args.a = p.a.data + step;
    args.panel = p.panel + step * 8 * kColumns;
    args.bytes = 4 * std::min(kRunSteps, p.steps - step);
    args.groups = step;
    Take({tlw_sums_half_1, tlw_sums_half_4, tlw_sums_half_in_order}, args, rows, 8 * kColumns);
    args.fetch += kRunSteps * 8 * kColumns;
  }
}

// Gives whether all the scales are FitsFixedPoint.
HWY_INLINE bool ToFixedPoint(const float* scales, int32_t* factors) {
  uint32x4_t fits = vdupq_n_u32(UINT32_MAX);
  Unrolled<4>([&](int i) TALLOW_LAMBDA {
    const float32x4_t scale = vld1q_f32(scales + 4 * i);
    fits = vandq_u32(fits, vandq_u32(vcgeq_f32(scale, vdupq_n_f32(kLeastFixedPointScale)),
                                     vcltq_f32(scale, vdupq_n_f32(1))));
    vst1q_s32(factors + 4 * i, vcvtnq_s32_f32(vmulq_n_f32(scale, 0x1p31F)));
  });
  return vminvq_u32(fits) != 0;
}

template <const Family& kFamily>
void MultiplyToBytes(const QgemmArgs& p, int32_t* sums, const ByteResults& results) {
  TileArgs args = ArgsOf(p, sums);
  args.starts = results.requantization.biases;
  int32_t starts[2 * kColumns];
  if (kFamily.has_row_pairs) {
    Unrolled<kColumns / 2>([&](int i) TALLOW_LAMBDA {
      const int32x2_t pair = vld1_s32(results.requantization.biases + 2 * i);
      vst1q_s32(starts + 4 * i, vcombine_s32(pair, pair));
    });
    args.starts = starts;
  }
  Take(Choose(kFamily, p).sums, args, p.rows, 4 * kColumns);
  int32_t factors[kColumns];
  const float* scales = results.requantization.scales;
  const bool is_fixed = results.residual == nullptr && ToFixedPoint(scales, factors);
  (is_fixed ? tlw_requantize_fixed : tlw_requantize_float)(
      {sums, p.rows, results.output.data, results.output.stride,
       is_fixed ? static_cast<const void*>(factors) : scales, results.residual,
       ByteRange(results.attrs.range), results.attrs.residual.zero_point,
       ops::RatioOf(results.attrs.residual.ratio)});
}

template <const Family& kFamily, DotKind kKind>
constexpr QgemmKernel Row(const char* name, CpuFeatures needs, int64_t interleave) {
  QgemmKernel row = {{name, needs}, kKind, 0, {4, kColumns}, INT32_MAX, Multiply<kFamily>, nullptr};
  row.interleave = interleave;
  row.minds_lowest = kFamily.for_lowest != nullptr;
  if constexpr (kKind == DotKind::kByteQuads) row.multiply_to_bytes = MultiplyToBytes<kFamily>;
  return row;
}

#define TALLOW_TILES(name) tlw_##name##_1, tlw_##name##_4
constexpr Family kSingles = {{TALLOW_TILES(sums_singles)}, {TALLOW_TILES(groups_singles)}};
constexpr Family kPairs = {
    {TALLOW_TILES(sums_pairs)}, {TALLOW_TILES(groups_pairs)}, false, &kSingles};
constexpr Family kShorts = {{TALLOW_TILES(sums_shorts)}};
constexpr Family kPairs4 = {{}, {TALLOW_TILES(groups_pairs4)}};
constexpr Family kDot = {{TALLOW_TILES(sums_dot), tlw_sums_dot_in_order},
                         {TALLOW_TILES(groups_dot), tlw_groups_dot_in_order}};
constexpr Family kDot4 = {
    {}, {TALLOW_TILES(groups_dot4)}, false, nullptr, {TALLOW_TILES(groups_split_dot)}};
constexpr Family kMatrices = {{TALLOW_TILES(sums_i8mm)}, {TALLOW_TILES(groups_i8mm)}, true};
constexpr Family kMatrices4 = {
    {}, {TALLOW_TILES(groups_i8mm4)}, true, nullptr, {TALLOW_TILES(groups_split_i8mm)}};
constexpr Family kHalfMatrices = {{TALLOW_TILES(sums_bf16)}, {}, true};
#undef TALLOW_TILES

constexpr QgemmKernel Float16Row() {
  QgemmKernel row = {{"f16_gemm_fp16", kArm64 | kFp16},
                     DotKind::kFloat16Pairs,
                     0,
                     {4, 2 * kColumns},
                     INT32_MAX,
                     MultiplyHalves,
                     nullptr};
  row.interleave = 1;
  return row;
}

}  // namespace

extern constexpr QgemmKernel kByteQuadsI8mm =
    Row<kMatrices, DotKind::kByteQuads>("i8_gemm_i8mm", kArm64 | kI8mm, 8);
extern constexpr QgemmKernel kNibbleQuadsI8mm =
    Row<kMatrices4, DotKind::kNibbleQuads>("i4_gemm_i8mm", kArm64 | kI8mm, 8);
extern constexpr QgemmKernel kHalfPairsBf16 =
    Row<kHalfMatrices, DotKind::kHalfPairs>("bf16_gemm_bf16", kArm64 | kArmBf16, 4);
extern constexpr QgemmKernel kFloat16PairsFp16 = Float16Row();
extern constexpr QgemmKernel kByteQuadsDotProd =
    Row<kDot, DotKind::kByteQuads>("i8_gemm_dotprod", kArm64 | kDotProd, 4);
extern constexpr QgemmKernel kNibbleQuadsDotProd =
    Row<kDot4, DotKind::kNibbleQuads>("i4_gemm_dotprod", kArm64 | kDotProd, 4);
extern constexpr QgemmKernel kByteQuadsNeon =
    Row<kPairs, DotKind::kByteQuads>("i8_gemm_neon", 0, 2);
extern constexpr QgemmKernel kShortPairsNeon =
    Row<kShorts, DotKind::kShortPairs>("i16_gemm_neon", 0, 2);
extern constexpr QgemmKernel kNibbleQuadsNeon =
    Row<kPairs4, DotKind::kNibbleQuads>("i4_gemm_neon", 0, 2);

}  // namespace tallow::simd::HWY_NAMESPACE
#endif
