// Matrix products whose 32-bit lanes each hold two or four narrow numbers along the depth, which
// one instruction multiplies and sums.
//
// The left operand is rows of such words. The right is packed into panels of the microkernel's
// columns, the last filled up with zeros.
#pragma once

#include <cstdint>

#include "kernels/cpu/gemm.h"

namespace tallow::simd {

enum class DotKind : uint8_t {
  kBytePairs,     // int16 pairs, by int8 weights
  kShortPairs,    // int16 pairs, by int16 weights
  kByteQuads,     // int8 quads, by int8 weights, with the CPU's dot product
  kNibblePairs,   // int8 quads, by 4-bit weights, summed in int16 pairs
  kNibbleQuads,   // the same, with the CPU's dot product
  kHalfPairs,     // bfloat16 pairs, by bfloat16 weights, summed in float32
  kFloat16Pairs,  // float16 pairs, by float16 weights, whose sums are given as float32
};

enum class WeightType : uint8_t { kInt8, kInt16, kInt4, kBFloat16, kFloat16 };

constexpr WeightType WeightTypeOf(DotKind kind) {
  if (kind == DotKind::kBytePairs || kind == DotKind::kByteQuads) return WeightType::kInt8;
  if (kind == DotKind::kShortPairs) return WeightType::kInt16;
  if (kind == DotKind::kFloat16Pairs) return WeightType::kFloat16;
  return kind == DotKind::kHalfPairs ? WeightType::kBFloat16 : WeightType::kInt4;
}

struct QgemmKernel;

// The best microkernel for such weights. Only for the 16-bit floats can there be none.
const QgemmKernel* FindQgemm(WeightType type, bool for_groups = false);

// Whether the CPU multiplies bytes at twice the rate of int16 or more.
bool HasDotProduct();

constexpr int64_t NumbersPerWord(DotKind kind) {
  return kind == DotKind::kByteQuads || WeightTypeOf(kind) == WeightType::kInt4 ? 4 : 2;
}

// How many weights of a column lie together in a panel.
int64_t InterleaveOf(const QgemmKernel& kernel);

// The words that a row of so many numbers takes, with the zeros that the microkernel needs after
// it.
int64_t PaddedSteps(const QgemmKernel& kernel, int64_t depth);

// The depth is whole words or, for nibbles, whole groups.
int64_t PanelBytes(const QgemmKernel& kernel, int64_t depth);

// Some weights of one column. For nibbles, each group of 32 has a scale, as the bits of a bfloat16.
struct PanelRun {
  static constexpr int64_t kMost = 256;
  int16_t weights[kMost];
  uint16_t scales[kMost / 32];
};

// Fills a run, which is given zeroed, with `count` weights from `first` on.
using RunSource = FunctionRef<void(int64_t column, int64_t first, int64_t count, PanelRun& run)>;
void PackPanel(const QgemmKernel& kernel, int64_t depth, uint8_t* panel, RunSource source);

// From a row of `depth` weights for each of the first columns.
template <typename T>
void PackPanel(const QgemmKernel& kernel, const T* weights, int64_t columns, int64_t depth,
               int64_t packed_depth, uint8_t* panel) {
  PackPanel(kernel, packed_depth, panel,
            [&](int64_t column, int64_t first, int64_t count, PanelRun& run) {
              if (column < columns && first < depth)
                std::copy_n(weights + column * depth + first, std::min(count, depth - first),
                            run.weights);
            });
}

// From a row of `steps` words for each column, which hold the weights as they are packed.
void PackWords(const QgemmKernel& kernel, Rows<const int32_t> columns, int64_t steps,
               int32_t* panel);

// Of a group of numbers in a row.
struct QuantParams {
  int32_t start;  // of its sums, as the word that they are kept in
  float scale;
};

// Some rows by one panel.
struct QgemmArgs {
  const QgemmKernel& kernel;
  Rows<const int32_t> a;
  int64_t rows;
  int64_t steps;  // the words in a row, or in a group
  const uint8_t* panel;
  const uint8_t* next_panel;            // is fetched into the cache meanwhile
  Rows<const QuantParams> params = {};  // may be empty where each start is 0 and nothing is scaled
  bool may_meet_lowest = true;          // whether both the rows and the panel can hold -128
  bool wants_half = false;              // whether only the first half of the columns is read
};

// Gives rows of the panel's sums: int32, or float32 for the 16-bit floats.
void MultiplyPanel(const QgemmArgs& product, void* sums);

// The same, but it adds up several groups' sums, each times its scales. A group's steps must be a
// multiple of 4.
void MultiplyGroups(const QgemmArgs& product, int64_t groups, float* sums);

// Rounds to the microkernel's type, and fills up the row's steps with zeros. It writes whole
// vectors.
void RoundToHalves(const QgemmKernel& kernel, const float* from, int64_t count, int64_t steps,
                   int32_t* words);

// Adds the bias and the addend of a block of one panel to its sums, and clamps and stores them.
// Each column's sums may first be scaled.
void FinishSums(const GemmArgs& block, Rows<const float> sums, const float* scales = nullptr);

}  // namespace tallow::simd
