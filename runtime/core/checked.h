// Arithmetic that gives false where it would overflow. It is plain C++, as some compilers for
// firmware have no built-in for this.
#pragma once

#include <cstdint>

namespace tallow {

inline bool CheckedAdd(int64_t a, int64_t b, int64_t* sum) {
  if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) return false;
  *sum = a + b;
  return true;
}

inline bool CheckedMultiply(int64_t a, int64_t b, int64_t* product) {
  const auto wrapped = static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  const bool both_are_small = a == static_cast<int32_t>(a) && b == static_cast<int32_t>(b);
  if (!both_are_small && a != 0 && (a == -1 ? b == INT64_MIN : wrapped / a != b)) return false;
  *product = wrapped;
  return true;
}

}  // namespace tallow
