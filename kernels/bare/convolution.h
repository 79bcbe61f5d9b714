// Convolutions and linear layers on int8 or int16, as products with the patches under the window.
#pragma once

#include "kernels/bare/products.h"

namespace tallow_bare {

// The columns, and then a patch.
constexpr int ConvolutionScratch(int depth, int element_bytes, bool has_wide_tiles,
                                 bool reads_in_place) {
  return ColumnBytes(depth, has_wide_tiles ? kTilePixels : 1) +
         (reads_in_place ? 0 : RoundedUp(depth, 4) * element_bytes);
}

// For a few bytes, at any address.
TALLOW_BARE_INLINE void CopyRun(uint8_t* to, const uint8_t* from, int count) {
#if TALLOW_BARE_HELIUM
  for (; count > 16; count -= 16, to += 16, from += 16) vst1q_u8(to, vld1q_u8(from));
  const mve_pred16_t wanted = vctp8q(count);
  vst1q_p_u8(to, vld1q_z_u8(from, wanted), wanted);
#else
#ifdef __ARM_FEATURE_UNALIGNED
  if (count >= 4) {
    StoreWord(to + count - 4, LoadWord(from + count - 4));
    for (const uint8_t* last = from + count - 4; from < last; to += 4, from += 4)
      StoreWord(to, LoadWord(from));
    return;
  }
#endif
  for (int i = 0; i < count; ++i) to[i] = from[i];
#endif
}

// Copies what one group's filters meet at an output pixel. Padding is the zero point.
template <typename T>
void GatherPatch(const IntegerLayer& layer, const Rows& input, int y, int x, int group, T* patch) {
  const Window& window = layer.window;
  const int top = y * window.y.stride - window.y.before;
  const int left = x * window.x.stride - window.x.before;
  const int channels = window.channels;
  const int bottom = top + (window.y.kernel - 1) * window.y.dilation;
  const int right = left + (window.x.kernel - 1) * window.x.dilation;
  if (top < 0 || left < 0 || bottom >= window.y.input || right >= window.x.input) {
    // The zero point of int16 is 0.
    uint32_t* words = reinterpret_cast<uint32_t*>(patch);
    Fill<uint32_t>(words, static_cast<uint8_t>(layer.input_zero_point) * 0x01010101U,
                   (layer.depth * static_cast<int>(sizeof(T)) + 3) >> 2);
  }
  if (window.x.dilation == 1 && layer.groups == 1) {
    const int first = Most(left, 0);
    const int bytes = (Least(right + 1, window.x.input) - first) * channels * sizeof(T);
    if (bytes <= 0) return;
    const int step = window.x.kernel * channels;
    const int dilation = window.y.dilation;
    const int height = window.y.input;
    const Rows rows = {input.base + first * channels * sizeof(T), input.table, input.step};
    patch += (first - left) * channels;
    for (int row = top; row <= bottom; row += dilation, patch += step) {
      if (IsWithin(row, height))
        CopyRun(reinterpret_cast<uint8_t*>(patch), rows.Row<uint8_t>(row), bytes);
    }
    return;
  }
  const int own = channels / layer.groups;
  for (int row = top; row <= bottom; row += window.y.dilation) {
    for (int column = left; column <= right; column += window.x.dilation, patch += own) {
      if (!IsWithin(row, window.y.input) || !IsWithin(column, window.x.input)) continue;
      const T* from = input.Row<T>(row) + column * channels + group * own;
      CopyRun(reinterpret_cast<uint8_t*>(patch), reinterpret_cast<const uint8_t*>(from),
              own * sizeof(T));
    }
  }
}

// Each group has its own pairs of filters, and its own scalings.
template <typename T>
void Convolve(const IntegerLayer& layer, const Images& images, void* scratch, int first_row,
              int end_row) {
  const Window& window = layer.window;
  const int depth = layer.depth;
  const int even_depth = (depth + 1) & ~1;
  T* patch = reinterpret_cast<T*>(static_cast<uint8_t*>(scratch) +
                                  ColumnBytes(depth, layer.has_wide_tiles ? kTilePixels : 1));
  Tile tile;
  for (TileCursor cursor(layer, first_row, end_row); cursor.Next(layer, images, tile);) {
    const uint8_t* weights = layer.weights;
    const Scaling* scaling = layer.scalings;
    const int pixels = tile.pixels;
    for (int group = 0, filter = 0; group < layer.groups; ++group) {
      for (int p = 0; p < pixels; ++p) {
        const T* from = patch;
        if (layer.reads_in_place) {
          from = images.input.Row<T>(tile.y[p] * window.y.stride) +
                 tile.x[p] * window.x.stride * window.channels + group * depth;
        } else {
          GatherPatch(layer, images.input, tile.y[p], tile.x[p], group, patch);
        }
        pixels == 1 ? Columns<T>::SetOnly(from, depth, scratch)
                    : Columns<T>::SetOfFour(from, depth, p, scratch);
      }
      for (int left = layer.group_filters; left > 0; left -= kTileFilters) {
        const int filters = Least(left, kTileFilters);
        const int pairs = (filters + 1) >> 1;
        pixels == 1 ? Columns<T>::MultiplyOne(weights, scratch, tile.sums[0], pairs, even_depth)
                    : Columns<T>::MultiplyFour(weights, scratch, tile.sums[0], pairs, even_depth);
        layer.store(layer, tile, *scaling, filter, filters);
        weights += pairs * (8 + 2 * even_depth);
        filter += filters;
        if (!layer.has_one_scaling) ++scaling;
      }
    }
  }
}

}  // namespace tallow_bare
