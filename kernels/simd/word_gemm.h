// Matrix products whose 32-bit lanes each hold two or four narrow numbers along the depth, which
// one instruction multiplies and sums.
//
// The left operand is rows of such words. The right is packed into panels of WordPanelWidth()
// columns, the last filled up with zeros.
#pragma once

#include <cstdint>

#include "kernels/simd/gemm.h"

namespace tallow::simd {

enum class Words : uint8_t {
  kBytePairs,    // int16 pairs, by int8 weights
  kShortPairs,   // int16 pairs, by int16 weights
  kByteQuads,    // int8 quads, by int8 weights, with the CPU's dot product
  kNibblePairs,  // int8 quads, by 4-bit weights, summed in int16 pairs
  kNibbleQuads,  // the same, with the CPU's dot product
  kHalfPairs,    // bfloat16 pairs, by bfloat16 weights, summed in float32
};

// Whether the CPU has VNNI or Arm's dot product, and whether it has a fast AVX-512 BF16. The
// instruction set of the oldest x86 CPUs emulates both, so that any machine can test that code.
bool HasDotProduct();
bool HasHalfProduct();

inline Words WordsForBytes() { return HasDotProduct() ? Words::kByteQuads : Words::kBytePairs; }

constexpr int64_t NumbersPerWord(Words words) {
  return words == Words::kBytePairs || words == Words::kShortPairs || words == Words::kHalfPairs
             ? 2
             : 4;
}

// What packing adds to each weight, as x86 multiplies signed by unsigned bytes. A row's sum must
// start at minus this times the sum of its numbers.
constexpr int32_t WeightOffset(Words words) {
#if defined(__x86_64__) || defined(__i386__)
  if (words == Words::kByteQuads) return 128;
#endif
  return words == Words::kNibblePairs || words == Words::kNibbleQuads ? 8 : 0;
}

int64_t WordPanelWidth();

// The depth is whole words or, for nibbles, whole groups.
int64_t PanelBytes(Words words, int64_t depth);

// Some weights of one column. For nibbles, each group of 32 has a scale, as the bits of a bfloat16.
struct PanelRun {
  static constexpr int64_t kMost = 256;
  int16_t weights[kMost];
  uint16_t scales[kMost / 32];
};

// Fills a run, which is given zeroed, with `count` weights from `first` on.
using RunSource = FunctionRef<void(int64_t column, int64_t first, int64_t count, PanelRun& run)>;
void PackPanel(Words words, int64_t depth, uint8_t* panel, RunSource source);

// From a row of `depth` weights for each of the first columns.
template <typename T>
void PackPanel(Words words, const T* weights, int64_t columns, int64_t depth, int64_t packed_depth,
               uint8_t* panel) {
  PackPanel(words, packed_depth, panel,
            [&](int64_t column, int64_t first, int64_t count, PanelRun& run) {
              if (column < columns && first < depth)
                std::copy_n(weights + column * depth + first, std::min(count, depth - first),
                            run.weights);
            });
}

// Of a group of numbers in a row.
struct GroupFacts {
  int32_t start;  // of its sums, as the word that they are kept in
  float scale;
};

// Some rows by one panel.
struct WordProduct {
  Words words;
  Rows<const int32_t> a;
  int64_t rows;
  int64_t steps;  // the words in a row, or in a group
  const uint8_t* panel;
  const uint8_t* next_panel;          // is fetched into the cache meanwhile
  Rows<const GroupFacts> facts = {};  // may be empty where each start is 0 and nothing is scaled
};

// For kByteQuads: the start of each row, which undoes the weights' offset.
void FindStarts(const WordProduct& product, GroupFacts* facts);

// Gives rows of WordPanelWidth() sums: int32, or float32 for kHalfPairs.
void MultiplyWords(const WordProduct& product, void* sums);

// The same, but it adds up several groups' sums, each times its scales. A group's steps must be a
// multiple of 4.
void MultiplyGroups(const WordProduct& product, int64_t groups, float* sums);

// Adds the bias and the addend of a block of one panel to its sums, and clamps and stores them.
void FinishSums(const Product& block, const float* sums);

}  // namespace tallow::simd
