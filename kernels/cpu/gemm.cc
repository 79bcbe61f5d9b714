#include "kernels/cpu/gemm.h"

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/ukernels/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void PackPanels(const GemmKernel& kernel, const Unpacked& m, int64_t first, int64_t depth,
                float* packed) {
  for (int64_t column = 0; column < m.columns; column += kernel.tile.columns) {
    const int64_t columns = std::min(kernel.tile.columns, m.columns - column);
    const int64_t width = DivideUp(columns, kernel.column_unit) * kernel.column_unit;
    const float* from = m.data + column * m.column_stride;
    float* panel = packed + column * depth + first * width;
    if (columns < width) std::fill_n(panel, m.depth * width, 0.0F);
    if (m.column_stride != 1) {
      Transpose(from, m.column_stride, columns, m.depth, panel, width);
      continue;
    }
    for (int64_t k = 0; k < m.depth; ++k) {
      CopyFloats(from + k * m.depth_stride, columns, panel + k * width);
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {

HWY_EXPORT(PackPanels);

int64_t PanelWidth() { return Best(gemm_kernels).tile.columns; }

int64_t PackedWidth(int64_t columns) {
  const int64_t unit = Best(gemm_kernels).column_unit;
  return DivideUp(columns, unit) * unit;
}

void PackRows(const Unpacked& matrix, int64_t first, int64_t depth, float* packed) {
  HWY_DYNAMIC_DISPATCH(PackPanels)(Best(gemm_kernels), matrix, first, depth, packed);
}

void Pack(const KernelContext& call, const Unpacked& matrix, float* packed) {
  const int64_t width = PanelWidth();
  InShares(call, DivideUp(matrix.columns, width), matrix.depth * width, [&](int, Share panels) {
    Unpacked part = matrix;
    part.data += panels.first * width * matrix.column_stride;
    part.columns = std::min(panels.end() * width, matrix.columns) - panels.first * width;
    Pack(part, packed + panels.first * width * matrix.depth);
  });
}

void Multiply(const GemmArgs& whole) {
  static constexpr float kZeros[GemmKernel::kMostColumns] = {};
  constexpr int64_t kDepthUnit = GemmKernel::kDepthUnit;
  const GemmKernel& kernel = Best(gemm_kernels);
  const int64_t panel_width = kernel.tile.columns;
  const int64_t unit = kernel.column_unit;
  // Tiles differ by at most one row, as a last one of a single row would be slow.
  const int64_t tiles = DivideUp(whole.rows, kernel.tile.rows);
  const int64_t short_rows = whole.rows / tiles;
  const int64_t tall_tiles = whole.rows % tiles;
  const auto prefetch_step =
      static_cast<uintptr_t>(DivideUp(kDepthUnit * unit * sizeof(float), tiles));
  const int64_t slab =
      whole.depth <= kSlabDepth
          ? whole.depth
          : DivideUp(whole.depth, DivideUp(whole.depth, kSlabDepth) * kDepthUnit) * kDepthUnit;

  // Slabs also keep a long sum from losing digits.
  const bool streams =
      kernel.multiply_row != nullptr && whole.rows == 1 && whole.depth <= 16 * kSlabDepth;
  const int64_t done = streams ? kernel.multiply_row(whole) : 0;
  GemmArgs p = whole;
  for (int64_t k = 0; k < whole.depth; k += slab) {
    p.depth = std::min(slab, whole.depth - k);
    const bool is_last = k + p.depth == whole.depth;
    p.a = whole.a.At(0, k);
    p.min = is_last ? whole.min : -INFINITY;
    p.max = is_last ? whole.max : INFINITY;
    for (int64_t column = done; column < whole.columns; column += panel_width) {
      p.columns = std::min(panel_width, whole.columns - column);
      const int64_t width =
          p.columns == panel_width ? panel_width : DivideUp(p.columns, unit) * unit;
      p.b = whole.b + column * whole.depth + k * width;
      p.c = whole.c.At(0, column);
      p.addend = k == 0 ? whole.addend.At(0, column) : Rows<const float>{p.c.data, p.c.stride};
      p.bias = k == 0 && whole.bias != nullptr ? whole.bias + column : kZeros;
      float padded_bias[GemmKernel::kMostColumns];
      if (p.columns != width) {
        std::fill(std::copy_n(p.bias, p.columns, padded_bias), padded_bias + width, 0.0F);
        p.bias = padded_bias;
      }
      Prefetcher next = {reinterpret_cast<uintptr_t>(p.b) +
                             static_cast<uintptr_t>(whole.depth * panel_width * kFloatBytes),
                         prefetch_step};
      if (column + panel_width >= whole.columns) {
        const float* start = is_last ? whole.next_b : whole.b + (k + slab) * panel_width;
        next = start != nullptr ? Prefetcher{reinterpret_cast<uintptr_t>(start), prefetch_step}
                                : Prefetcher{reinterpret_cast<uintptr_t>(p.b), 0};
      }

      if (tall_tiles > 0) kernel.multiply(p, 0, short_rows + 1, tall_tiles, next);
      kernel.multiply(p, tall_tiles * (short_rows + 1), short_rows, tiles - tall_tiles, next);
    }
  }
  Activate(whole.activation, whole.c.data, whole.c.stride, whole.rows, whole.columns);
}

GemmArgs GemmArgs::OfLayer(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  GemmArgs product;
  product.b = static_cast<const float*>(call.packed);
  product.c = {call.output().as<float>(), weight[0]};
  product.rows = call.output().count() / weight[0];
  product.columns = weight[0];
  product.depth = weight.Count(1, weight.rank);
  product.bias = call.input_count() > 2 ? call.input(2).as<float>() : nullptr;
  product.addend = {ops::ResidualOf<float>(call), weight[0]};
  product.SetEpilogue(ops::Decode<ops::LayerAttrs>(call).epilogue);
  return product;
}

GemmArgs GemmArgs::Block(int64_t first_row, int64_t row_count, int64_t first_column,
                         int64_t column_count) const {
  GemmArgs block = *this;
  block.a = a.At(first_row, 0);
  block.b = b + first_column * depth;
  block.c = c.At(first_row, first_column);
  block.rows = row_count;
  block.columns = column_count;
  if (bias != nullptr) block.bias += first_column;
  block.addend = addend.At(first_row, first_column);
  return block;
}

}  // namespace tallow::simd
#endif
