// For the shaders of shaders/strided.glsl.
#pragma once

#include <array>

#include "delegates/vulkan/lowering/lowering.h"

namespace tallow::vulkan {

// Strides are in elements, and may be 0 or negative.
struct Strided {
  static Strided Contiguous(const Ref& ref, const Shape& shape);
  // To a shape of this rank.
  static Strided Broadcast(const Ref& ref, const Shape& shape, int rank);
  Strided From(int axis, int64_t position) const {
    return {ref.Plus(position * strides[axis]), strides};
  }

  Ref ref;
  std::array<int64_t, kMaxRank> strides = {};
};

// A thread for each point of a shape. Its axes are merged where all operands allow it, and listed
// from the innermost out.
class Points {
 public:
  Points(const Shape& shape, const Strided& result, std::vector<Strided> inputs);

  // Whether a point can be four neighbours, which each input has too, or repeats one for.
  bool HasFours() const;
  void TakeFours();
  // For a copy: the most bytes that a point can be.
  int WidestUnit() const;
  void TakeUnit(int bytes);

  // Fills in the box and its operands. The launch's own parameters follow those.
  void Run(Lowering& lowering, const Launch& launch) const;

 private:
  Shape shape_;
  std::vector<Strided> operands_;  // the result, and then the inputs
  int width_ = 1;
};

// The two do not overlap.
void Copy(Lowering& lowering, const Shape& shape, const Strided& to, const Strided& from);
void Copy(Lowering& lowering, int64_t count, const Ref& to, const Ref& from);

}  // namespace tallow::vulkan
