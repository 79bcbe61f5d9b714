// Attention's scores in int8, for one block of keys at a time. Each query and key has a scale.
#pragma once

#include "kernels/cpu/qgemm.h"

namespace tallow::simd {

class ByteScores {
 public:
  // The sizes are the most in a block. Without scratch, it only tells how much it needs.
  ByteScores(const QgemmKernel& kernel, int64_t queries, int64_t keys, int64_t width,
             float* scratch);
  int64_t scratch_floats() const { return end_; }

  void Pack(Rows<const float> keys, int64_t count);
  // For the first `columns` keys. It writes whole vectors. It gives false, and no scores, if
  // the operands are not finite, or so large that their rounding would change a weight by much.
  bool Score(Rows<const float> queries, int64_t rows, int64_t columns, float scale,
             Rows<float> scores) const;

 private:
  const QgemmKernel& kernel_;
  int32_t* scratch_;
  float largest_key_scale_ = 0;
  int64_t width_;
  int64_t steps_;
  int64_t stride_;  // of the rounded rows, which come first in the scratch
  int64_t panels_;
  int64_t key_scales_;
  int64_t params_;
  int64_t sums_;
  int64_t end_;
};

}  // namespace tallow::simd
