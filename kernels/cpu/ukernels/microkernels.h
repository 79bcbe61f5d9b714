// The contracts of the microkernels, and their tables. A driver takes the first row of a table that
// the CPU can run, and blocks, packs and threads by what that row says.
#pragma once

#include <algorithm>

#include "kernels/cpu/features.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/qgemm.h"
#include "kernels/portable/quantization.h"

namespace tallow::simd {

// Asks for the next panel bit by bit, so that its trip from memory hides behind this one's work.
struct Prefetcher {
  __attribute__((always_inline)) void Step(uintptr_t count = 1) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the end, which a pointer may not.
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += count * step;
  }

  uintptr_t address;
  uintptr_t step;
};

struct Microkernel {
  const char* name;  // its types and its instructions
  CpuFeatures needs;
};

// Float32 rows by one panel, which is packed as gemm.h says.
struct GemmKernel : Microkernel {
  static constexpr int64_t kMostColumns = 64;
  // Within this many steps of the depth, it steps the prefetcher once for each unit of a whole
  // panel.
  static constexpr int64_t kDepthUnit = 4;

  Tile tile;
  // A last panel is as many of these wide as it must be. It is whole vectors of the CPU's widest.
  int64_t column_unit;
  // Computes `tiles` tiles of `rows` rows each, from `first_row` on, and all but the activation.
  // The bias is not null, and is whole units.
  void (*multiply)(const GemmArgs& panel, int64_t first_row, int64_t rows, int64_t tiles,
                   Prefetcher& next);
  // Optional. Does the same for one row and some whole panels, and gives how many columns that was.
  int64_t (*multiply_row)(const GemmArgs& all);
  // Optional. As `multiply`, for a whole panel of 16-bit weights, which it widens as it goes.
  void (*multiply_halves)(const GemmArgs& panel, int64_t first_row, int64_t rows, int64_t tiles,
                          Prefetcher& next) = nullptr;
};

// Rows of words by one panel, as qgemm.h says.
struct QgemmKernel : Microkernel {
  DotKind kind;
  // What packing adds to each weight. A row's sum must start at minus this times the sum of its
  // numbers.
  int32_t weight_offset;
  Tile tile;          // its columns are whole pairs of the CPU's widest vectors
  int64_t most_rows;  // that it can take at once, if there are enough
  // Computes one tile. With no groups, it gives the plain sums.
  void (*multiply)(const QgemmArgs& args, int64_t groups, int64_t first_row, int64_t rows,
                   Prefetcher& next, void* sums);
  // For quads of bytes with an offset: finds the start of each row.
  void (*find_starts)(const QgemmArgs& args, QuantParams* params);
  // It takes a row's steps in equal runs of at most this many. PaddedSteps makes that possible.
  int64_t most_steps = 1;
};

// One line of the output, and the lines of the kernel that lie within the input.
struct OutputLine {
  const GemmArgs& layer;
  const ops::WindowAxis& axis;
  int64_t channels;
  int64_t depth;       // the channels that one filter reads
  const float* input;  // under the first of those lines
  int64_t input_step;  // to the next
  int64_t ring_lines;  // after this many, the input starts again
  const float* ring_start;
  const float* weights;
  int64_t kernel_lines;
};

// Float32 convolution without im2col. The packed weights are [tap, channel, filter].
struct DirectKernel : Microkernel {
  int64_t filter_unit;  // a power of two
  // These do all but the activation. For the first, a group has whole units of filters.
  void (*convolve)(const OutputLine& line);
  void (*convolve_depthwise)(const OutputLine& line);
  // For three taps across, where a unit has whole groups, with no more channels than filters.
  void (*convolve_narrow_groups)(const OutputLine& line);
};

// The int32 biases and the float32 scales of some filters.
struct Requantization {
  // A panel of an int8 layer begins with those of its filters.
  static Requantization OfPanel(const uint8_t* panel, int64_t columns) {
    return {reinterpret_cast<const int32_t*>(panel),
            reinterpret_cast<const float*>(panel) + columns};
  }
  static constexpr int64_t Bytes(int64_t columns) { return 8 * columns; }

  Requantization From(int64_t column) const { return {biases + column, scales + column}; }

  const int32_t* biases;
  const float* scales;
};

// Some lines of the output, for one panel of channels.
struct DepthwisePanel {
  const int8_t* Pixel(int64_t line, int64_t row, int64_t column) const {
    const auto& [z_axis, y_axis, x_axis] = layer.window.axes;
    return input +
           ((line / y_axis.output * y_axis.input + row) * x_axis.input + column) * layer.filters;
  }

  const ops::QuantizedLayer& layer;
  const Tensor& output;
  int64_t first_line;
  int64_t end_line;
  int64_t first_channel;
  int64_t channels;     // from that one on, in this panel and those after it
  const int8_t* input;  // at that channel
  Requantization requantization;
  const int32_t* weights;  // [tap, channel], each in the low half of a word
};

// Int8 convolution with one filter for each channel.
struct DepthwiseKernel : Microkernel {
  int64_t channels;  // of a panel
  void (*convolve)(const DepthwisePanel& panel);
};

// Best first. Tests and benchmarks may put other rows in their place.
extern Span<const GemmKernel* const> gemm_kernels;
extern Span<const QgemmKernel* const> qgemm_kernels;
extern Span<const DirectKernel* const> direct_kernels;
extern Span<const DepthwiseKernel* const> depthwise_kernels;

// The last row of each table needs nothing.
template <typename Row>
const Row& Best(Span<const Row* const> table) {
  const CpuFeatures cpu = Cpu();
  return **std::find_if(table.begin(), table.end() - 1,
                        [&](const Row* row) { return HasAll(cpu, row->needs); });
}

}  // namespace tallow::simd
