// The two products of attention in bfloat16, for one block of keys at a time.
#pragma once

#include "kernels/cpu/qgemm.h"

namespace tallow::simd {

class HalfProducts {
 public:
  // The most of each in a block, and the widths of a key and of a value.
  struct Sizes {
    int64_t queries;
    int64_t keys;
    int64_t key_width;
    int64_t value_width;
  };

  // Without scratch, it only tells how much it needs.
  HalfProducts(const QgemmKernel& kernel, Sizes sizes, float* scratch);
  int64_t scratch_floats() const { return end_; }

  void Pack(Rows<const float> keys, Rows<const float> values, int64_t count);
  // For the first `columns` keys.
  void Score(Rows<const float> queries, int64_t rows, int64_t columns, float scale,
             Rows<float> scores) const;
  // The weights are for all keys. The addend may be the result, or empty.
  void AddValues(Rows<const float> weights, int64_t rows, Rows<const float> addend,
                 Rows<float> result) const;

 private:
  // Rounds the rows, multiplies them by each panel, and finishes the product's block.
  void Multiply(const GemmArgs& product, const int32_t* panels, float scale) const;

  const QgemmKernel& kernel_;
  Sizes sizes_;
  int32_t* scratch_;
  int64_t count_ = 0;  // of the packed keys
  int64_t stride_;     // of the rounded rows, which come first in the scratch
  int64_t keys_;
  int64_t values_;
  int64_t sums_;
  int64_t end_;
};

}  // namespace tallow::simd
