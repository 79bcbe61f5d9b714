// Element types, shapes and the tensor view that kernels work on.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace tallow {

// The numbers are stored in files and are part of the C ABI.
enum class DType : uint8_t {
  kFloat32,
  kFloat64,
  kFloat16,
  kBFloat16,
  kInt64,
  kInt32,
  kInt16,
  kInt8,
  kUInt8,
  kBool,
};
inline constexpr int kTypeCount = 10;

const char* TypeName(DType type);

constexpr int ElementBytes(DType type) {
  constexpr uint8_t kBytes[kTypeCount] = {4, 8, 2, 2, 8, 4, 2, 1, 1, 1};
  return kBytes[static_cast<int>(type)];
}

constexpr bool IsFloat(DType type) { return type <= DType::kBFloat16; }

constexpr bool IsHalf(DType type) { return type == DType::kFloat16 || type == DType::kBFloat16; }

using TypeSet = uint32_t;
constexpr TypeSet SetOf(DType type) { return TypeSet{1} << static_cast<int>(type); }
constexpr bool Contains(TypeSet set, DType type) { return (set & SetOf(type)) != 0; }
inline constexpr TypeSet kAnyType = (TypeSet{1} << kTypeCount) - 1;

// Firmware may define TALLOW_TYPES as a TypeSet, to leave out the code for all other types.
#ifndef TALLOW_TYPES
#define TALLOW_TYPES kAnyType
#endif
inline constexpr TypeSet kBuiltTypes = TALLOW_TYPES;

// A bundle defines TALLOW_FIRMWARE, which leaves out delegates, growing arenas and packed weights.
#ifdef TALLOW_FIRMWARE
inline constexpr bool kIsFirmware = true;
#else
inline constexpr bool kIsFirmware = false;
#endif

inline constexpr int kMaxRank = 8;

// Small enough that sums and small multiples of sizes cannot overflow.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << (sizeof(void*) == 8 ? 46 : 30);

// XNNPACK's kernels read up to this many bytes past the end of a tensor.
inline constexpr size_t kTensorPadding = 16;

struct Shape {
  Shape() = default;
  Shape(std::initializer_list<int64_t> list) {
    for (const int64_t size : list) Append(size);
  }

  int64_t operator[](int dimension) const { return sizes[dimension]; }
  int64_t& operator[](int dimension) { return sizes[dimension]; }
  const int64_t* begin() const { return sizes; }
  const int64_t* end() const { return sizes + rank; }
  int64_t back() const { return sizes[rank - 1]; }
  void Append(int64_t size) { sizes[rank++] = size; }

  // The product of the sizes of the dimensions [first, last).
  int64_t Count(int first, int last) const {
    int64_t count = 1;
    for (int i = first; i < last; ++i) count *= sizes[i];
    return count;
  }
  int64_t Count() const { return Count(0, rank); }

  bool operator==(const Shape& other) const {
    return rank == other.rank && std::equal(begin(), end(), other.begin());
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

  int rank = 0;
  int64_t sizes[kMaxRank] = {};
};

// Whether no size is negative and no product of sizes passes kMaxTensorBytes. Kernels rely on it.
bool IsValidShape(const Shape& shape, DType type);

// A view of contiguous elements.
struct Tensor {
  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
  int rank() const { return shape.rank; }
  int64_t count() const { return shape.Count(); }
  size_t bytes() const { return static_cast<size_t>(count() * ElementBytes(type)); }

  void* data = nullptr;
  DType type = DType::kFloat32;
  Shape shape;
};

}  // namespace tallow
