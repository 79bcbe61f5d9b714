// Iteration over strided and broadcast operands. It knows no types, and calls out for each row.
#pragma once

#include <cstdint>
#include <initializer_list>

#include "runtime/core/span.h"
#include "runtime/core/tensor.h"

namespace tallow::ops {

struct Strided {
  uint8_t* data = nullptr;
  int64_t strides[kMaxRank] = {};  // in bytes
};

Strided Contiguous(const Tensor& tensor);

// The tensor as seen with `rank` dimensions, repeated along those that it lacks or has size 1 in.
Strided Broadcast(const Tensor& tensor, int rank);

inline constexpr int kMaxOperands = 4;

struct Row {
  template <typename T>
  T* start(int operand) const {
    return reinterpret_cast<T*>(data[operand]);
  }
  template <typename T>
  T& at(int operand, int64_t index) const {
    return *reinterpret_cast<T*>(data[operand] + index * steps[operand]);
  }

  uint8_t* data[kMaxOperands];
  int64_t steps[kMaxOperands];  // in bytes
  int64_t count;
};

// Visits each index of the shape once, in order, in rows that are as long as the strides allow.
void ForEachRow(const Shape& shape, std::initializer_list<Strided> operands,
                FunctionRef<void(const Row&)> visit);

void CopyStrided(const Shape& shape, const Strided& to, const Strided& from, int element_bytes);

// Writes `count` copies of an element.
void RepeatElement(const void* element, int element_bytes, int64_t count, void* to);

// Does nothing when the two are the same memory.
void CopyContents(const Tensor& to, const Tensor& from);

}  // namespace tallow::ops
