// The functions of the assembly files, and the structs that they read.
#pragma once

#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {

// Strides count bytes.
struct TileArgs {
  const void* a;
  int64_t a_stride;
  const void* panel;
  int64_t bytes;  // of a row, or of a group
  int64_t tiles;
  void* sums;
  const void* starts;  // of a tile's first sums, in their order; for groups, 256 bytes of zeros
  int64_t groups;      // for float16, whether to add to the sums
  uintptr_t fetch;
  uintptr_t fetch_step;
  const float* scales;  // of the first row's groups, as they lie among QuantParams
  int64_t scales_stride;
};

struct FloatBounds {
  explicit FloatBounds(const GemmArgs& p)
      : min(p.min), max(p.max), which((p.min > -INFINITY ? 1 : 0) | (p.max < INFINITY ? 2 : 0)) {}

  float min;
  float max;
  int32_t which;  // a bit for each that has an effect
};

struct FloatTileArgs {
  TileArgs tile;
  const float* addend;  // or null
  int64_t addend_stride;
  int64_t sums_stride;
  FloatBounds bounds;
};

struct DepthwiseArgs {
  struct Tap {
    uintptr_t input;  // before `place` is added
    const float* weights;
  };

  const Tap* taps;
  const Tap* taps_end;
  int64_t pixel_step;
  int64_t place;
  float* output;
  int64_t pixel_bytes;
  int64_t tiles;
  const float* bias;
  FloatBounds bounds;
};

struct RequantizeArgs {
  const int32_t* sums;
  int64_t rows;
  int8_t* output;
  int64_t stride;
  const void* factors;
  const int8_t* residual;
  ByteRange range;
  int32_t residual_zero_point;
  float residual_ratio;
};

struct OuterArgs {
  const void* a;
  int64_t a_stride;
  const void* panel;
  int64_t panel_stride;
  int64_t steps;
  int64_t rows;
  void* sums;  // rows of kOuterColumns
};
inline constexpr int64_t kOuterColumns = 48;

// The assembly has these offsets as numbers.
static_assert(sizeof(void*) != 8 ||
              (sizeof(TileArgs) == 96 && sizeof(RequantizeArgs) == 72 && sizeof(OuterArgs) == 56 &&
               sizeof(DepthwiseTile) == 80 && sizeof(QuantParams) == 8 &&
               sizeof(FloatTileArgs) == 136 && sizeof(DepthwiseArgs) == 80));

using TileFunction = void(const TileArgs& args);

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
#define TALLOW_TILES(name) TileFunction tlw_##name##_1, tlw_##name##_4
TALLOW_TILES(sums_dot);
TALLOW_TILES(sums_half);
TALLOW_TILES(sums_i8mm);
TALLOW_TILES(sums_bf16);
TALLOW_TILES(sums_pairs);
TALLOW_TILES(sums_singles);
TALLOW_TILES(sums_shorts);
TALLOW_TILES(groups_dot);
TALLOW_TILES(groups_i8mm);
TALLOW_TILES(groups_pairs);
TALLOW_TILES(groups_singles);
TALLOW_TILES(groups_dot4);
TALLOW_TILES(groups_i8mm4);
TALLOW_TILES(groups_pairs4);
TALLOW_TILES(groups_split_dot);
TALLOW_TILES(groups_split_i8mm);
#undef TALLOW_TILES
TileFunction tlw_sums_dot_in_order, tlw_sums_half_in_order, tlw_groups_dot_in_order;

void tlw_sums_float_4(const FloatTileArgs& args);
void tlw_sums_float_in_order(const FloatTileArgs& args);
void tlw_depthwise_float_1(const DepthwiseArgs& args);
void tlw_depthwise_float_4(const DepthwiseArgs& args);
void tlw_requantize_fixed(const RequantizeArgs& args);
void tlw_requantize_float(const RequantizeArgs& args);
void tlw_depthwise_dot(const DepthwiseTile& tile);
void tlw_depthwise_shorts(const DepthwiseTile& tile);

void tlw_outer_float(const OuterArgs& args);
void tlw_outer_half(const OuterArgs& args);
void tlw_outer_bf16(const OuterArgs& args);
void tlw_outer_bytes(const OuterArgs& args);
// Only for a CPU with SME.
int64_t tlw_matrix_vector_bytes();
}
// NOLINTEND(readability-identifier-naming)

}  // namespace tallow::simd
