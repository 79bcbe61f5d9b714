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
  bool takes_all_rows = false;  // as one tile

  int64_t TilesOf(int64_t rows) const {
    return takes_all_rows ? 1 : (rows + tile.rows - 1) / tile.rows;
  }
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

// With 31 bits after the point, such a scale moves a result by at most a thousandth of a level.
inline constexpr float kLeastFixedPointScale = 0x1p-14F;
inline bool FitsFixedPoint(float scale) { return scale >= kLeastFixedPointScale && scale < 1; }

struct ByteRange {
  explicit ByteRange(const ops::Int8Range& range)
      : zero_point(range.zero_point),
        min(range.min),
        max(range.max),
        clamps(range.min > INT8_MIN || range.max < INT8_MAX ? 1 : 0) {}

  int32_t zero_point;
  int32_t min;
  int32_t max;
  int32_t clamps;
};

// Where the sums of a whole panel go, as int8.
struct ByteResults {
  const ops::QuantizedLayerAttrs<>& attrs;
  Requantization requantization;
  Rows<int8_t> output;
  const int8_t* residual;  // or null; it has the output's stride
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
  // How many weights of a column lie together, if not those of one word. Nibbles share their bytes
  // with the next so many.
  int64_t interleave = 0;
  bool takes_groups = true;
  bool minds_lowest = false;  // it is faster without QgemmArgs::may_meet_lowest
  // Optional. Multiplies all the rows and requantizes them, with `sums` as scratch.
  void (*multiply_to_bytes)(const QgemmArgs& args, int32_t* sums,
                            const ByteResults& results) = nullptr;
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
  bool beats_im2col = true;  // for a first layer
};

// Four pixels of a line, with all their channels. Steps count bytes.
struct DepthwiseTile {
  const int64_t* taps;  // where each lies among the cells
  const int64_t* taps_end;
  int64_t pixel_step;
  const uint8_t* cells;
  int8_t* output;
  int64_t output_step;
  int64_t channels;
  const void* panels;
  ByteRange range;
};

// Int8 convolution with one filter for each channel. A cell holds one channel of a column: from
// four lines as bytes, or from one as an int16. A panel has its Requantization, four words that say
// whether its scales are in fixed point, and a cell of weights for each tap and channel. The last
// panel overlaps the one before.
struct DepthwiseKernel : Microkernel {
  static constexpr int64_t kChannels = 16;  // of a panel
  static constexpr int64_t kHeaderBytes = Requantization::Bytes(kChannels) + 16;

  int64_t cell_bytes() const { return lines_per_cell == 1 ? 2 : 4; }

  int64_t lines_per_cell;
  void (*make_cells)(const int8_t* const* lines, int64_t count, void* cells);
  void (*convolve)(const DepthwiseTile& tile);
};

// Best first. Tests and benchmarks may put other rows in their place.
extern Span<const GemmKernel* const> gemm_kernels;
extern Span<const QgemmKernel* const> qgemm_kernels;
extern Span<const DirectKernel* const> direct_kernels;
extern Span<const DepthwiseKernel* const> depthwise_kernels;

// Null where depthwise convolution goes through float32.
const DepthwiseKernel* FindDepthwise();

// For the tables whose last row needs nothing.
template <typename Row>
const Row& Best(Span<const Row* const> table) {
  const CpuFeatures cpu = Cpu();
  return **std::find_if(table.begin(), table.end() - 1,
                        [&](const Row* row) { return HasAll(cpu, row->needs); });
}

}  // namespace tallow::simd
