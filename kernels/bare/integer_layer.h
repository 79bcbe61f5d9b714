// What integer convolutions of all kinds share: their description, and how sums become results.
#pragma once

#include "kernels/bare/instructions.h"

namespace tallow_bare {

constexpr int kTilePixels = 4;
constexpr int kTileFilters = 16;

// For the filters of a tile. StoreBytes takes (offset + (sum * multiplier >> 32)) >> shift.
// StoreExactly takes the multiplier and the shift of the portable kernels.
struct Scaling {
  int multipliers[kTileFilters];
  int offsets[kTileFilters];
  int shifts[kTileFilters];
};

struct Tile {
  int sums[kTilePixels][kTileFilters];
  uint8_t* outputs[kTilePixels];
  const int8_t* residuals[kTilePixels];
  int y[kTilePixels];
  int x[kTilePixels];
  int pixels;  // 1 or 4; the last may be the one before it again
};

struct IntegerLayer;
typedef void (*Store)(const IntegerLayer& layer, const Tile& tile, const Scaling& scaling,
                      int first_filter, int filters);

struct IntegerLayer {
  Window window;
  const uint8_t* weights;  // with the biases, which make up for the input's zero point
  const Scaling* scalings;
  Store store;
  int groups;
  int group_filters;
  int depth;  // of a filter
  int output_pixel_bytes;
  int residual_ratio;
  int16_t min, max;
  int8_t input_zero_point, residual_zero_point, output_zero_point;
  bool has_one_scaling;
  bool has_wide_tiles;
  bool reads_in_place;  // a filter meets whole words of one pixel
};

// Goes through the pixels of some rows, a tile at a time.
class TileCursor {
 public:
  TileCursor(const IntegerLayer& layer, int first_row, int end_row)
      : y_(first_row), x_(0), left_((end_row - first_row) * layer.window.x.output) {}

  bool Next(const IntegerLayer& layer, const Images& images, Tile& tile) {
    if (left_ <= 0) return false;
    const int pixels = tile.pixels = left_ >= 3 && layer.has_wide_tiles ? kTilePixels : 1;
    const int width = layer.window.x.output;
    const int bytes = layer.output_pixel_bytes;
    int y = y_;
    int x = x_;
    int left = left_;
    uint8_t* output = images.output.Row<uint8_t>(y) + x * bytes;
    for (int p = 0; p < pixels; ++p) {
      tile.y[p] = y;
      tile.x[p] = x;
      tile.outputs[p] = output;
      if (--left <= 0) continue;
      output += bytes;
      if (++x < width) continue;
      x = 0;
      output = images.output.Row<uint8_t>(++y);
    }
    y_ = y;
    x_ = x;
    left_ = left;
    for (int p = 0; images.residual.base != nullptr && p < pixels; ++p)
      tile.residuals[p] = images.residual.Row<int8_t>(tile.y[p]) + tile.x[p] * bytes;
    return true;
  }

 private:
  int y_, x_, left_;
};

#if TALLOW_BARE_HELIUM

static_assert(offsetof(Tile, outputs) == 256 && offsetof(Tile, pixels) == 320, "");

// The loops leave out the lanes past the last filter.
TALLOW_BARE_NAKED void StoreLanes(const Scaling* /*scaling*/, const Tile* /*tile*/,
                                  int /*first_filter*/, int /*filters*/, int /*min*/, int /*max*/) {
  __asm__(R"(
    push {r4-r7, lr}
    ldrd r4, r5, [sp, #20]
    vpush {d8-d11}
    vdup.32 q4, r4
    vdup.32 q5, r5
    ldrd r4, r5, [r1, #256]
    ldr r6, [r1, #320]
    add r4, r2
    .macro tallow_factors
    vldrw.32 q2, [r0, #128]
    vneg.s32 q2, q2
    vldrw.32 q1, [r0, #64]
    vldrw.32 q0, [r0], #16
    .endm
    .macro tallow_store output
    vmulh.s32 q3, q3, q0
    vadd.i32 q3, q3, q1
    vshl.s32 q3, q3, q2
    vmax.s32 q3, q3, q4
    vmin.s32 q3, q3, q5
    vstrb.32 q3, [\output], #4
    .endm
    cmp r6, #1
    beq 2f
    ldrd r6, r7, [r1, #264]
    add r5, r2
    add r6, r2
    add r7, r2
    dlstp.32 lr, r3
  1:
    tallow_factors
    vldrw.32 q3, [r1, #64]
    tallow_store r5
    vldrw.32 q3, [r1, #128]
    tallow_store r6
    vldrw.32 q3, [r1, #192]
    tallow_store r7
    vldrw.32 q3, [r1], #16
    tallow_store r4
    letp lr, 1b
    vpop {d8-d11}
    pop {r4-r7, pc}
  2:
    dlstp.32 lr, r3
  3:
    tallow_factors
    vldrw.32 q3, [r1], #16
    tallow_store r4
    letp lr, 3b
    .purgem tallow_factors
    .purgem tallow_store
    vpop {d8-d11}
    pop {r4-r7, pc}
  )");
}

template <bool kClamps>
void StoreBytes(const IntegerLayer& layer, const Tile& tile, const Scaling& scaling,
                int first_filter, int filters) {
  StoreLanes(&scaling, &tile, first_filter, filters, layer.min, layer.max);
}

#else

// Unless it kClamps, the range is that of an int8.
template <bool kClamps>
void StoreBytes(const IntegerLayer& layer, const Tile& tile, const Scaling& scaling,
                int first_filter, int filters) {
  const int low = layer.min;
  const int high = layer.max;
  const int* sums = reinterpret_cast<const int*>(&tile.sums);
  const int* factors = reinterpret_cast<const int*>(&scaling);
  const int* const end = sums + filters;
  uint8_t* out0 = tile.outputs[0] + first_filter;
#define TALLOW_BARE_STORE(p)                                                     \
  level = AddHighProduct(offset, sums[(p) * kTileFilters], multiplier) >> shift; \
  *out##p++ = static_cast<uint8_t>(kClamps ? Clamped(level, low, high) : Saturated(level))
  int level;
  if (tile.pixels == 1) {
    do {
      const int shift = factors[2 * kTileFilters];
      const int offset = factors[kTileFilters];
      const int multiplier = *factors++;
      TALLOW_BARE_STORE(0);
    } while (++sums != end);
    return;
  }
  uint8_t* out1 = tile.outputs[1] + first_filter;
  uint8_t* out2 = tile.outputs[2] + first_filter;
  uint8_t* out3 = tile.outputs[3] + first_filter;
  do {
    const int shift = factors[2 * kTileFilters];
    const int offset = factors[kTileFilters];
    const int multiplier = *factors++;
    TALLOW_BARE_STORE(3);
    TALLOW_BARE_STORE(2);
    TALLOW_BARE_STORE(1);
    TALLOW_BARE_STORE(0);
  } while (++sums != end);
#undef TALLOW_BARE_STORE
}

#endif

// As StoreBytes, with the residual in the same sum of 64 bits. The shifts are from 1 to 15.
template <bool kClamps>
void StoreWithResidual(const IntegerLayer& layer, const Tile& tile, const Scaling& scaling,
                       int first_filter, int filters) {
  const int low = layer.min;
  const int high = layer.max;
  const int ratio = layer.residual_ratio;
  const int zero_point = +layer.residual_zero_point;
  for (int p = 0; p < tile.pixels; ++p) {
    uint8_t* output = tile.outputs[p] + first_filter;
    const int8_t* residual = tile.residuals[p] + first_filter;
    const int* factors = reinterpret_cast<const int*>(&scaling);
    const int* sums = tile.sums[p];
    for (const int* const end = sums + filters; sums != end; ++factors) {
      const int shift = factors[2 * kTileFilters];
      const int added =
          static_cast<int>(static_cast<unsigned>(*residual++ - zero_point) << 8 << shift);
      const int64_t sum =
          static_cast<int64_t>(*sums++) * *factors + static_cast<int64_t>(added) * ratio;
      const int level = (static_cast<int>(sum >> 32) + factors[kTileFilters]) >> shift;
      *output++ = static_cast<uint8_t>(kClamps ? Clamped(level, low, high) : Saturated(level));
    }
  }
}

// For any scale, with a residual, and for results of 16 bits.
template <typename T, bool kAddsResidual>
void StoreExactly(const IntegerLayer& layer, const Tile& tile, const Scaling& scaling,
                  int first_filter, int filters) {
  const int64_t half = (2 * static_cast<int64_t>(layer.output_zero_point) + 1) * (1 << 23);
  for (int p = 0; p < tile.pixels; ++p) {
    T* output = reinterpret_cast<T*>(tile.outputs[p]) + first_filter;
    for (int f = 0; f < filters; ++f) {
      int64_t fixed = static_cast<int64_t>(tile.sums[p][f]) * scaling.multipliers[f] >>
                      (scaling.shifts[f] - 24);
      if (kAddsResidual) {
        const int level = tile.residuals[p][first_filter + f] - layer.residual_zero_point;
        fixed += static_cast<int64_t>(level) * layer.residual_ratio;
      }
      output[f] = static_cast<T>(Clamped<int64_t>((fixed + half) >> 24, layer.min, layer.max));
    }
  }
}

// The multipliers are floats.
inline void StoreFloats(const IntegerLayer&, const Tile& tile, const Scaling& scaling,
                        int first_filter, int filters) {
  for (int p = 0; p < tile.pixels; ++p) {
    float* output = reinterpret_cast<float*>(tile.outputs[p]) + first_filter;
    for (int f = 0; f < filters; ++f) {
      float scale;
      __builtin_memcpy(&scale, &scaling.multipliers[f], 4);
      output[f] = static_cast<float>(tile.sums[p][f]) * scale;
    }
  }
}

}  // namespace tallow_bare
