#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {

Blocking::Blocking(const GemmArgs& p, int threads, bool gathers)
    : Blocking(Best(gemm_kernels).tile, p, threads, gathers) {}

Blocking::Blocking(Tile tile, const GemmArgs& p, int threads, bool gathers)
    : rows_(p.rows), columns_(p.columns), tile_(tile) {
  // Safe parts of the usual L2 and L1 caches. Halving or doubling these changes little.
  constexpr int64_t kCachedFloats = 1 << 16;
  constexpr int64_t kNearFloats = 6000;
  // With this many rows, reading the weights hides behind the work on them.
  constexpr int64_t kOwnRows = 48;
  constexpr int64_t kProductsPerTask = 1 << 15;
  constexpr int64_t kProductsPerLongTask = 1 << 23;
  const int64_t panels = DivideUp(p.columns, tile_.columns);
  const int64_t depth =
      gathers ? p.depth
              : std::min(p.depth, p.b.type == DType::kFloat32 ? kSlabDepth : kWidenedDepth);
  // With weights that stay in the cache, few rows at a time keep the results there too.
  const bool has_few_weights = p.depth * p.columns <= kCachedFloats;
  // Each block widens narrow ones anew.
  const int64_t least_rows = p.b.type == DType::kFloat32 ? 24 : 192;
  const int64_t most_rows = has_few_weights
                                ? std::max<int64_t>(kNearFloats / (p.depth + p.columns), least_rows)
                                : std::clamp<int64_t>(kCachedFloats / depth, 96, 256);
  const int64_t tiles = DivideUp(p.rows, tile_.rows);
  row_parts_ = DivideUp(tiles, std::max<int64_t>(most_rows / tile_.rows, 1));
  column_parts_ = 1;

  // A product of few rows is bound by reading its weights, which goes best in long runs.
  const int tasks_each = p.rows == 1 ? 1 : 4;
  const double products =
      static_cast<double>(std::max<int64_t>(p.rows, 4)) * static_cast<double>(p.columns * p.depth);
  const auto wanted =
      static_cast<int64_t>(std::min<double>(products / kProductsPerTask, tasks_each * threads));
  if (threads == 1 || wanted < 2) return;
  // With enough rows, each thread keeps the same ones from layer to layer, and so in its own cache.
  if (p.rows >= kOwnRows * threads || p.rows > p.columns || panels < threads) {
    const int64_t least = p.rows > p.columns ? wanted : std::min(wanted, p.rows / kOwnRows);
    row_parts_ = std::min(DivideUp(std::max(row_parts_, least), threads) * threads, tiles);
    // The last task of a long product must be short, as the other threads wait for it.
    const double long_tasks = std::min<double>(products / kProductsPerLongTask, 16 * threads);
    if (!gathers)
      column_parts_ = std::clamp<int64_t>(static_cast<int64_t>(long_tasks) / row_parts_, 1, panels);
    if (row_parts_ >= threads) return;
  }
  const int64_t parts =
      gathers ? threads : DivideUp(DivideUp(wanted, row_parts_), threads) * threads;
  column_parts_ = std::min(parts, panels);
}

int64_t Blocking::most_rows() const {
  return std::min(DivideUp(DivideUp(rows_, tile_.rows), row_parts_) * tile_.rows, rows_);
}

Blocking::Extent Blocking::ExtentOf(int64_t index) const {
  // The tiles at the end are a row short, and so make up the count.
  const int64_t tile_count = DivideUp(rows_, tile_.rows);
  const Share tiles(tile_count, row_parts_, index % row_parts_);
  const Share panels(DivideUp(columns_, tile_.columns), column_parts_, index / row_parts_);
  const int64_t first_row = Share(rows_, tile_count, tiles.first).first;
  const int64_t first_column = panels.first * tile_.columns;
  return {first_row, Share(rows_, tile_count, tiles.end()).first - first_row, first_column,
          std::min(panels.end() * tile_.columns, columns_) - first_column};
}

GemmArgs Blocking::Block(const GemmArgs& p, int64_t index) const {
  const Extent e = ExtentOf(index);

  GemmArgs block = p.Block(e.first_row, e.rows, e.first_column, e.columns);
  const int64_t next_column = (e.first_column + e.columns) % p.columns;
  block.next_b = (e.first_row + e.rows < p.rows ? block.b : p.b + next_column * p.depth).data;
  return block;
}

}  // namespace tallow::simd
