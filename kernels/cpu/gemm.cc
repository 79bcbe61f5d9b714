#include "kernels/cpu/gemm.h"

#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {
namespace {

// Does the columns from `done` on. It is given room for a slab of a panel if the weights are
// narrow.
void MultiplyPanels(const GemmKernel& kernel, const GemmArgs& whole, int64_t done, float* widened) {
  static constexpr float kZeros[GemmKernel::kMostColumns] = {};
  constexpr int64_t kDepthUnit = GemmKernel::kDepthUnit;
  const int64_t panel_width = kernel.tile.columns;
  const int64_t unit = kernel.column_unit;
  // Tiles differ by at most one row, as a last one of a single row would be slow.
  const int64_t tiles = kernel.TilesOf(whole.rows);
  const int64_t short_rows = whole.rows / tiles;
  const int64_t tall_tiles = whole.rows % tiles;
  const auto prefetch_step =
      static_cast<uintptr_t>(DivideUp(kDepthUnit * unit * ElementBytes(whole.b.type), tiles));
  // For a few tiles, widening in each costs less than a pass of its own.
  const bool widens_in_tiles = kernel.multiply_halves != nullptr && IsHalf(whole.b.type) &&
                               tiles <= 4 && whole.columns % panel_width == 0;
  if (widens_in_tiles) widened = nullptr;
  const auto multiply = widens_in_tiles ? kernel.multiply_halves : kernel.multiply;
  const int64_t most = widened != nullptr ? kWidenedDepth : kSlabDepth;
  const int64_t slab =
      whole.depth <= most
          ? whole.depth
          : DivideUp(whole.depth, DivideUp(whole.depth, most) * kDepthUnit) * kDepthUnit;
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
      p.b = whole.b + (column * whole.depth + k * width);
      p.c = whole.c.At(0, column);
      p.addend = k == 0 ? whole.addend.At(0, column) : Rows<const float>{p.c.data, p.c.stride};
      p.bias = k == 0 && whole.bias != nullptr ? whole.bias + column : kZeros;
      float padded_bias[GemmKernel::kMostColumns];
      if (p.columns != width) {
        std::fill(std::copy_n(p.bias, p.columns, padded_bias), padded_bias + width, 0.0F);
        p.bias = padded_bias;
      }
      const auto address = [](const void* data) { return reinterpret_cast<uintptr_t>(data); };
      Prefetcher next = {address(p.b.data) + static_cast<uintptr_t>(whole.depth * panel_width *
                                                                    ElementBytes(p.b.type)),
                         prefetch_step};
      if (column + panel_width >= whole.columns) {
        const void* start =
            is_last ? whole.next_b
                    : (whole.b + (k + slab) * std::min(panel_width, whole.columns)).data;
        next = start != nullptr ? Prefetcher{address(start), prefetch_step}
                                : Prefetcher{address(p.b.data), 0};
      }
      if (widened != nullptr) {
        Convert({p.b.data, p.b.type, widened, DType::kFloat32, p.depth * width});
        p.b = widened;
      }
      if (tall_tiles > 0) multiply(p, 0, short_rows + 1, tall_tiles, next);
      multiply(p, tall_tiles * (short_rows + 1), short_rows, tiles - tall_tiles, next);
    }
  }
}

__attribute__((noinline)) void MultiplyWidened(const GemmKernel& kernel, const GemmArgs& whole,
                                               int64_t done) {
  alignas(64) float widened[kWidenedDepth * GemmKernel::kMostColumns];
  MultiplyPanels(kernel, whole, done, widened);
}

}  // namespace

int64_t PanelWidth() { return Best(gemm_kernels).tile.columns; }

int64_t PackedWidth(int64_t columns) {
  const int64_t unit = Best(gemm_kernels).column_unit;
  return DivideUp(columns, unit) * unit;
}

void Multiply(const GemmArgs& whole) {
  const GemmKernel& kernel = Best(gemm_kernels);
  // A longer sum needs slabs, to keep its digits.
  const bool streams = whole.rows == 1 && whole.depth <= 16 * kSlabDepth;
  if (whole.b.type != DType::kFloat32) {
    MultiplyWidened(kernel, whole, streams ? MultiplyNarrowRow(whole) : 0);
  } else {
    MultiplyPanels(kernel, whole,
                   streams && kernel.multiply_row != nullptr ? kernel.multiply_row(whole) : 0,
                   nullptr);
  }
  Activate(whole.activation, whole.c.data, whole.c.stride, whole.rows, whole.columns);
}

GemmArgs GemmArgs::OfLayer(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  GemmArgs product;
  product.b = Weights::PackedFor(call);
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
