#include "kernels/portable/strided.h"

#include <cstring>

#include "kernels/portable/types.h"

namespace tallow::ops {

Strided Contiguous(const Tensor& tensor) {
  Strided result = {tensor.as<uint8_t>()};
  int64_t stride = ElementBytes(tensor.type);
  for (int i = tensor.rank() - 1; i >= 0; --i) {
    result.strides[i] = stride;
    stride *= tensor.shape[i];
  }
  return result;
}

Strided Broadcast(const Tensor& tensor, int rank) {
  const Strided own = Contiguous(tensor);
  Strided result = {own.data};
  for (int i = 0; i < tensor.rank(); ++i) {
    result.strides[rank - tensor.rank() + i] = tensor.shape[i] == 1 ? 0 : own.strides[i];
  }
  return result;
}

void ForEachRow(const Shape& shape, std::initializer_list<Strided> operands,
                FunctionRef<void(const Row&)> visit) {
  if (shape.Count() == 0) return;
  const Strided* operand = operands.begin();
  const size_t operand_count = operands.size();

  // The loops from the inside out, with neighbours merged where every operand allows it.
  int64_t sizes[kMaxRank] = {1};
  int64_t strides[kMaxRank][kMaxOperands] = {};
  int loops = 0;
  for (int dimension = shape.rank - 1; dimension >= 0; --dimension) {
    if (shape[dimension] == 1) continue;
    bool merges = loops > 0;
    for (size_t k = 0; merges && k < operand_count; ++k) {
      merges = operand[k].strides[dimension] == strides[loops - 1][k] * sizes[loops - 1];
    }
    if (merges) {
      sizes[loops - 1] *= shape[dimension];
      continue;
    }
    for (size_t k = 0; k < operand_count; ++k) strides[loops][k] = operand[k].strides[dimension];
    sizes[loops++] = shape[dimension];
  }

  Row row = {};
  row.count = sizes[0];
  for (size_t k = 0; k < operand_count; ++k) {
    row.data[k] = operand[k].data;
    row.steps[k] = strides[0][k];
  }
  int64_t position[kMaxRank] = {};
  for (;;) {
    visit(row);
    int loop = 1;
    for (; loop < loops && position[loop] == sizes[loop] - 1; ++loop) {
      for (size_t k = 0; k < operand_count; ++k) row.data[k] -= position[loop] * strides[loop][k];
      position[loop] = 0;
    }
    if (loop >= loops) return;
    ++position[loop];
    for (size_t k = 0; k < operand_count; ++k) row.data[k] += strides[loop][k];
  }
}

void CopyStrided(const Shape& shape, const Strided& to, const Strided& from, int element_bytes) {
  DispatchWidth(element_bytes, [&](auto zero) {
    constexpr int64_t kWidth = sizeof(zero);
    ForEachRow(shape, {to, from}, [](const Row& shared) {
      const Row row = shared;  // the stores below could otherwise change it
      if (row.steps[0] == kWidth && row.steps[1] == kWidth) {
        std::memmove(row.data[0], row.data[1], static_cast<size_t>(row.count * kWidth));
        return;
      }
      // By bytes, as a caller's strided data need not be aligned.
      for (int64_t i = 0; i < row.count; ++i) {
        std::memmove(&row.at<uint8_t>(0, i), &row.at<uint8_t>(1, i), kWidth);
      }
    });
  });
}

void RepeatElement(const void* element, int element_bytes, int64_t count, void* to) {
  DispatchWidth(element_bytes, [&](auto value) {
    constexpr int64_t kWidth = sizeof(value);
    // A fixed number of them becomes a few vector stores.
    constexpr int64_t kAtOnce = kIsFirmware ? 1 : 64 / kWidth;
    std::memcpy(&value, element, kWidth);
    auto* at = static_cast<uint8_t*>(to);
    int64_t left = count;
    for (; left >= kAtOnce; left -= kAtOnce, at += kAtOnce * kWidth) {
      for (int64_t i = 0; i < kAtOnce; ++i) std::memcpy(at + i * kWidth, &value, kWidth);
    }
    for (int64_t i = 0; i < left; ++i) std::memcpy(at + i * kWidth, &value, kWidth);
  });
}

void CopyContents(const Tensor& to, const Tensor& from) {
  if (to.data != from.data && to.count() > 0) std::memmove(to.data, from.data, to.bytes());
}

}  // namespace tallow::ops
