#include "runtime/core/tensor.h"

#include "runtime/core/checked.h"

namespace tallow {

const char* TypeName(DType type) {
  static constexpr const char* kNames[kTypeCount] = {"float32", "float64", "float16", "bfloat16",
                                                     "int64",   "int32",   "int16",   "int8",
                                                     "uint8",   "bool"};
  return kNames[static_cast<int>(type)];
}

bool IsValidShape(const Shape& shape, DType type) {
  int64_t bytes = ElementBytes(type);
  for (const int64_t size : shape) {
    if (size < 0 || !CheckedMultiply(bytes, std::max<int64_t>(size, 1), &bytes)) return false;
  }
  return bytes <= kMaxTensorBytes;
}

}  // namespace tallow
