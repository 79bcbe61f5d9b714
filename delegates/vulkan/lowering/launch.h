// One shader's work on part of a node, before its operands are bound.
#pragma once

#include <cstring>

#include "delegates/vulkan/lowering/failure.h"
#include "delegates/vulkan/lowering/plan.h"

namespace tallow::vulkan {

// 16 bytes that are only moved, as in shaders/types.glsl.
inline constexpr auto kQuad = static_cast<DType>(kTypeCount);
constexpr int SizeOf(DType type) { return type == kQuad ? 16 : ElementBytes(type); }
// The type in which to move this many bytes at a time: 1, 2, 4, 8 or 16.
constexpr DType UnitType(int bytes) {
  return bytes == 1   ? DType::kUInt8
         : bytes == 2 ? DType::kInt16
         : bytes == 4 ? DType::kInt32
         : bytes == 8 ? DType::kInt64
                      : kQuad;
}

constexpr int64_t CeilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

// The least power of 2 that reaches the number, within these bounds.
constexpr int PowerOf2(int64_t number, int least, int most) {
  while (least < number && least < most) least *= 2;
  return least;
}

// Where a tensor begins on the device. By default, it is absent.
struct Ref {
  explicit operator bool() const { return block >= 0; }
  Ref As(DType other) const { return {block, offset, other}; }
  Ref Plus(int64_t elements) const { return {block, offset + elements * SizeOf(type), type}; }
  bool IsAligned(int64_t elements = 4) const { return offset % (elements * SizeOf(type)) == 0; }

  int block = -1;
  int64_t offset = 0;  // in bytes
  DType type = DType::kFloat32;
};

// The elements of a tensor that a launch may touch.
struct Reach {
  int64_t bytes() const { return ref ? std::max<int64_t>(end - first, 0) * SizeOf(ref.type) : 0; }

  Ref ref;
  int64_t first = 0;
  int64_t end = 0;
};

// The members of a shader's uniform block, or its constants, in their order.
class Words {
 public:
  template <typename... Numbers>
  Words& Add(Numbers... numbers) {
    (AddOne(numbers), ...);
    return *this;
  }
  Words& Add(const Words& more) {
    words_.insert(words_.end(), more.words_.begin(), more.words_.end());
    return *this;
  }
  // Up to where a vector may begin.
  Words& Align() {
    words_.resize(CeilDivide(static_cast<int64_t>(words_.size()), 4) * 4);
    return *this;
  }
  const std::vector<uint32_t>& words() const { return words_; }

 private:
  template <typename T>
  void AddOne(T number) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto single = static_cast<float>(number);
      std::memcpy(&words_.emplace_back(), &single, sizeof(single));
    } else if constexpr (std::is_same_v<T, uint32_t>) {
      words_.push_back(number);
    } else {
      const auto wide = static_cast<int64_t>(number);
      if (wide < INT32_MIN || wide > INT32_MAX) RefuseAsUnfit("a size does not fit in 32 bits");
      words_.push_back(static_cast<uint32_t>(wide));
    }
  }

  std::vector<uint32_t> words_;
};

struct Launch {
  std::string shader;
  Words constants = {};  // from number 2 on
  Words params = {};     // after the header
  Reach operands[kSlotCount] = {};
  int64_t groups = 0;
  double operations = 0;
  // That it reads and writes, where that is far less than it may touch.
  int64_t bytes = -1;
};

// A part of a node's work, along each of some axes.
struct Box {
  int64_t size(int axis) const { return end[axis] - first[axis]; }
  int64_t last(int axis) const { return end[axis] - 1; }
  int64_t Count() const {
    int64_t count = 1;
    for (int i = 0; i < first.rank; ++i) count *= size(i);
    return count;
  }

  Shape first;
  Shape end;
};

}  // namespace tallow::vulkan
