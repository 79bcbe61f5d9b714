// The meaning of each operation on sizes, for the executor and the compiler alike.
#pragma once

#include <cstdint>
#include <cstring>

#include "schema/program_generated.h"

namespace tallow {

// Of a size whose op is Constant.
inline int64_t ConstantOf(const schema::Size& size) {
  return static_cast<int64_t>(uint64_t{size.right()} << 32 | size.left());
}

inline int64_t BitsOf(double value) {
  int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(bits));
  return bits;
}

inline double DoubleOf(int64_t bits) {
  double value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

// False on overflow and on division by zero. `op` is neither Constant nor Symbol.
bool ApplySizeOp(schema::SizeOp op, int64_t left, int64_t right, int64_t* result);

// Works out sizes[index] from those before it. A symbol keeps its value. False as for ApplySizeOp.
inline bool EvaluateSize(const schema::Method& method, uint32_t index, int64_t* sizes) {
  const schema::Size& size = *method.sizes()->Get(index);
  if (size.op() == schema::SizeOp::Constant) sizes[index] = ConstantOf(size);
  return size.op() <= schema::SizeOp::Symbol ||
         ApplySizeOp(size.op(), sizes[size.left()], sizes[size.right()], &sizes[index]);
}

}  // namespace tallow
