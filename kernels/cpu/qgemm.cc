#include "kernels/cpu/qgemm.h"

#include <cstring>

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {
namespace {

constexpr int64_t kGroup = 32;
// For one column: a group's nibbles, and its scale.
constexpr int64_t kGroupBytes = kGroup / 2 + sizeof(uint16_t);

template <typename T, int64_t kTogether>
void Interleave(const int16_t* weights, int32_t offset, int64_t depth, int64_t width, T* to) {
  for (int64_t k = 0; k < depth; k += kTogether, to += kTogether * width) {
    for (int64_t i = 0; i < kTogether; ++i) to[i] = static_cast<T>(weights[k + i] + offset);
  }
}

template <typename T>
void PackWhole(const QgemmKernel& kernel, const PanelRun& run, int64_t count, int64_t column,
               T* panel) {
  const int64_t together = InterleaveOf(kernel);
  (together == 1   ? Interleave<T, 1>
   : together == 2 ? Interleave<T, 2>
   : together == 4 ? Interleave<T, 4>
                   : Interleave<T, 8>)(run.weights, kernel.weight_offset, count,
                                       kernel.tile.columns, panel + together * column);
}

void PackNibbles(const QgemmKernel& kernel, const PanelRun& run, int64_t count, int64_t column,
                 uint8_t* panel) {
  const int64_t width = kernel.tile.columns;
  const int64_t together = InterleaveOf(kernel);
  const auto nibble = [&](int64_t k) { return (run.weights[k] + kernel.weight_offset) & 15; };
  for (int64_t group = 0; group < count / kGroup; ++group, panel += kGroupBytes * width) {
    uint8_t* to = panel + together * column;
    for (int64_t k = group * kGroup; k < (group + 1) * kGroup;
         k += 2 * together, to += together * width) {
      for (int64_t i = 0; i < together; ++i)
        to[i] = static_cast<uint8_t>(nibble(k + i) | nibble(k + together + i) << 4);
    }
    std::memcpy(panel + kGroup / 2 * width + column * sizeof(uint16_t), run.scales + group,
                sizeof(uint16_t));
  }
}

void PackColumn(const QgemmKernel& kernel, const PanelRun& run, int64_t count, int64_t column,
                uint8_t* panel) {
  const WeightType type = WeightTypeOf(kernel.kind);
  if (type == WeightType::kInt4) return PackNibbles(kernel, run, count, column, panel);
  if (type == WeightType::kInt8) return PackWhole(kernel, run, count, column, panel);
  PackWhole(kernel, run, count, column, reinterpret_cast<int16_t*>(panel));
}

void MultiplyTiles(const QgemmArgs& p, int64_t groups, void* sums) {
  const QgemmKernel& kernel = p.kernel;
  if (kernel.most_rows == INT32_MAX) {
    Prefetcher next = {reinterpret_cast<uintptr_t>(p.next_panel), 64};
    return kernel.multiply(p, groups, 0, p.rows, next, sums);
  }
  const auto tiles = static_cast<uint32_t>(DivideUp(p.rows, kernel.most_rows));
  // A nibble's step for the scales covers only half a line.
  const uint32_t line = WeightTypeOf(kernel.kind) == WeightType::kInt4 ? 58 : 64;
  Prefetcher next = {reinterpret_cast<uintptr_t>(p.next_panel), (line + tiles - 1) / tiles};
  // Tiles differ by at most one row, as a last one of a single row would be slow.
  const uint32_t short_rows = static_cast<uint32_t>(p.rows) / tiles;
  const uint32_t tall_tiles = static_cast<uint32_t>(p.rows) % tiles;
  for (uint32_t tile = 0, row = 0; tile < tiles; ++tile) {
    const uint32_t rows = short_rows + (tile < tall_tiles ? 1 : 0);
    kernel.multiply(p, groups, row, rows, next, sums);
    row += rows;
  }
}

}  // namespace

const QgemmKernel* FindQgemm(WeightType type, bool for_groups) {
  const CpuFeatures cpu = Cpu();
  for (const QgemmKernel* row : qgemm_kernels) {
    if (WeightTypeOf(row->kind) == type && HasAll(cpu, row->needs) &&
        (row->takes_groups || !for_groups))
      return row;
  }
  return nullptr;
}

int64_t InterleaveOf(const QgemmKernel& kernel) {
  return kernel.interleave != 0 ? kernel.interleave : NumbersPerWord(kernel.kind);
}

bool HasDotProduct() { return InterleaveOf(*FindQgemm(WeightType::kInt8)) >= 4; }

int64_t PaddedSteps(const QgemmKernel& kernel, int64_t depth) {
  const int64_t together = InterleaveOf(kernel);
  const int64_t steps = DivideUp(DivideUp(depth, together) * together, NumbersPerWord(kernel.kind));
  const int64_t runs = DivideUp(steps, kernel.most_steps);
  return runs > 0 ? DivideUp(steps, runs) * runs : 0;
}

int64_t PanelBytes(const QgemmKernel& kernel, int64_t depth) {
  const WeightType type = WeightTypeOf(kernel.kind);
  if (type == WeightType::kInt4) return depth / kGroup * kGroupBytes * kernel.tile.columns;
  return depth * kernel.tile.columns * (type == WeightType::kInt8 ? 1 : 2);
}

void PackPanel(const QgemmKernel& kernel, int64_t depth, uint8_t* panel, RunSource source) {
  for (int64_t first = 0; first < depth; first += PanelRun::kMost) {
    const int64_t count = std::min(PanelRun::kMost, depth - first);
    for (int64_t column = 0; column < kernel.tile.columns; ++column) {
      PanelRun run = {};
      source(column, first, count, run);
      PackColumn(kernel, run, count, column, panel + PanelBytes(kernel, first));
    }
  }
}

void PackWords(const QgemmKernel& kernel, Rows<const int32_t> columns, int64_t steps,
               int32_t* panel) {
  const int64_t width = kernel.tile.columns;
  const auto bytes = static_cast<int>(InterleaveOf(kernel) * 4 / NumbersPerWord(kernel.kind));
  Transpose({columns.data, columns.stride * 4 / bytes, width, steps * 4 / bytes, panel, width},
            bytes);
}

void MultiplyPanel(const QgemmArgs& product, void* sums) { MultiplyTiles(product, 0, sums); }

void MultiplyGroups(const QgemmArgs& product, int64_t groups, float* sums) {
  MultiplyTiles(product, groups, sums);
}

}  // namespace tallow::simd
