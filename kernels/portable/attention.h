// The operands of attention, as the portable and the SIMD kernel see them.
#pragma once

#include <cstdint>

#include "kernels/ops/attention.h"
#include "runtime/executor/operator.h"

namespace tallow::ops {

// A tensor seen as [batch, heads, rows, width]. Strides are in elements, and 0 where a size is 1.
struct Heads {
  Heads() = default;
  Heads(const Tensor& tensor, bool rows_first);
  Heads(const Tensor& base, const AttentionView<>& view);

  template <typename T>
  T* Row(int64_t batch, int64_t head, int64_t row) const {
    return static_cast<T*>(data) + batch * strides[0] + head * strides[1] + row * strides[2];
  }
  int64_t heads() const { return shape[1]; }
  int64_t rows() const { return shape[2]; }
  int64_t width() const { return shape[3]; }

  void* data = nullptr;
  Shape shape;
  int64_t strides[4] = {};
};

struct AttentionOperands {
  // The call must have passed its shape function.
  explicit AttentionOperands(const KernelContext& call);

  // How many keys a query sees.
  int64_t Visible(int64_t row) const {
    const int64_t keys = causal ? std::min(row + 1, key.rows()) : key.rows();
    return last_keys == nullptr ? keys : std::clamp<int64_t>(last_keys[row], -1, keys - 1) + 1;
  }
  // The keys that take part, seen or not. PyTorch weighs the value of a hidden key with 0, so NaN
  // or infinity in it reaches every query. A cache's keys beyond the last that is seen are never
  // read.
  int64_t Reach() const;
  // Several query heads may share one head of keys or values.
  int64_t SharedHead(const Heads& operand, int64_t head) const {
    return head / (query.heads() / operand.heads());
  }

  Heads query, key, value, result, mask, keep;
  const int64_t* last_keys = nullptr;
  bool has_mask = false;
  bool mask_is_bool = false;
  bool has_keep = false;
  bool causal = false;
  bool masked_rows_are_nan = false;
  bool hides_by_adding = false;
  bool may_round = false;
  bool may_score_in_bytes = false;
  double scale = 1;

 protected:
  AttentionOperands() = default;
};

}  // namespace tallow::ops
