// Times each microkernel that this CPU can run, on one core and with its operands in the cache.
#include "kernels/cpu/ukernels/microkernels.h"

#include <chrono>
#include <cstdio>
#include <vector>

#include "compiler/ir/example_call.h"
#include "tools/bench/peak.h"

namespace tallow::simd {
namespace {

constexpr int64_t kDepth = 256;
constexpr int64_t kTiles = 4;
constexpr int64_t kPixels = 56;
constexpr int64_t kChannels = 32;

// Zeros take as long as other numbers.
struct Operands {
  alignas(64) float a[1 << 15] = {};
  alignas(64) float b[1 << 15] = {};
  alignas(64) float c[1 << 15] = {};
} operands;

// It takes turns with the peak, as the machine's speed may drift, and keeps the best of each.
template <typename Function>
void Report(const Microkernel& row, Tile tile, int64_t products, const Function& function) {
  constexpr int kCalls = 2000;
  if (!HasAll(Cpu(), row.needs)) {
    std::printf("%-24s this CPU cannot run it\n", row.name);
    return;
  }
  double peak = 0;
  double rate = 0;
  for (int round = 0; round < 7; ++round) {
    peak = std::max(peak, MeasurePeak());
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) function();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    rate = std::max(rate, 2.0 * kCalls * static_cast<double>(products) / time.count());
  }
  std::printf("%-24s %2d x %-3d %7.1f %7.0f%%\n", row.name, static_cast<int>(tile.rows),
              static_cast<int>(tile.columns), rate, 100 * rate / peak);
}

void Time(const GemmKernel& row) {
  const int64_t rows = row.tile.rows;
  const int64_t columns = row.tile.columns;
  const GemmArgs panel = {{operands.a, kDepth + 16},
                          operands.b,
                          {operands.c, columns},
                          kTiles * rows,
                          columns,
                          kDepth,
                          operands.a};
  Report(row, row.tile, panel.rows * columns * kDepth, [&] {
    Prefetcher next = {reinterpret_cast<uintptr_t>(operands.b), 0};
    row.multiply(panel, 0, rows, kTiles, next);
  });
}

void Time(const QgemmKernel& row) {
  const int64_t rows = std::min(row.most_rows, 2 * row.tile.rows);
  const int64_t groups = WeightTypeOf(row.kind) == WeightType::kInt4 ? kDepth / 32 : 0;
  const int64_t steps = (groups > 0 ? 32 : kDepth) / NumbersPerWord(row.kind);
  const auto* panel = reinterpret_cast<const uint8_t*>(operands.b);
  const QgemmArgs args = {row,
                          {reinterpret_cast<const int32_t*>(operands.a), kDepth + 16},
                          std::min<int64_t>(kTiles * rows, 96),
                          steps,
                          panel,
                          panel,
                          {reinterpret_cast<const QuantParams*>(operands.a), groups}};
  Report(row, {std::min(rows, std::max<int64_t>(row.tile.rows, 12)), row.tile.columns},
         args.rows * row.tile.columns * kDepth, [&] {
           groups > 0 ? MultiplyGroups(args, groups, operands.c) : MultiplyPanel(args, operands.c);
         });
}

// These two take one line of a depthwise 3x3 convolution.
void Time(const DirectKernel& row) {
  const GemmArgs layer = {{}, operands.b, {operands.c, kChannels}, kPixels, kChannels, 9};
  const ops::WindowAxis axis = {{3}, kPixels + 2, kPixels};
  const OutputLine line = {layer, axis,       kChannels,  1, operands.a, axis.input * kChannels,
                           3,     operands.a, operands.b, 3};
  Report(row, {1, row.filter_unit}, kPixels * kChannels * 9, [&] { row.convolve_depthwise(line); });
}

void Time(const DepthwiseKernel& row) {
  const int64_t taps[9] = {};
  DepthwiseTile tile = {taps,
                        taps + (row.lines_per_cell == 1 ? 9 : 3),
                        kChannels * row.cell_bytes(),
                        reinterpret_cast<const uint8_t*>(operands.a),
                        reinterpret_cast<int8_t*>(operands.c),
                        kChannels,
                        kChannels,
                        operands.b,
                        ByteRange({})};
  Report(row, {4, DepthwiseKernel::kChannels}, kPixels * kChannels * 9, [&] {
    for (int64_t x = 0; x < kPixels; x += 4) row.convolve(tile);
  });
}

void TimeAll() {
  compiler::ThrowIfFails(CheckCpuMask);
  std::printf("%-24s %-8s %7s  of the float32 peak\n", "microkernel", "tile", "GOP/s");
  const auto time = [](auto table) {
    for (const auto* row : table) Time(*row);
  };
  time(gemm_kernels);
  time(qgemm_kernels);
  time(direct_kernels);
  time(depthwise_kernels);
}

}  // namespace
}  // namespace tallow::simd

int main() try { tallow::simd::TimeAll(); } catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
