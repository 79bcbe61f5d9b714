#include "kernels/operators.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

template <typename T>
T IntersectionOverUnion(const T* a, const T* b) {
  const T width = std::max<T>(0, std::min(a[2], b[2]) - std::max(a[0], b[0]));
  const T height = std::max<T>(0, std::min(a[3], b[3]) - std::max(a[1], b[1]));
  const T both = width * height;
  return both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both);
}

Status CheckSuppressBoxes(const KernelContext& call) {
  const Tensor& boxes = call.input(0);
  TALLOW_REQUIRE(call, boxes.rank() == 2 && boxes.shape[1] == 4);
  TALLOW_REQUIRE(call, call.input_count() == 1 || (call.input(1).type == DType::kInt64 &&
                                                   call.input(1).shape == Shape{boxes.shape[0]}));
  return call.ExpectOutput(DType::kBool, {boxes.shape[0]});
}

Status RunSuppressBoxes(const KernelContext& call) {
  const int64_t count = call.output().count();
  uint8_t* keep = call.output().as<uint8_t>();
  std::fill_n(keep, count, 1);
  const int64_t* groups = call.input_count() > 1 ? call.input(1).as<int64_t>() : nullptr;
  const double most_overlap = Decode<SuppressBoxesAttrs>(call).most_overlap;
  return Dispatch<kFloats>(call.input(0).type, [&](auto zero) {
    const auto* boxes = call.input(0).as<decltype(zero)>();
    for (int64_t i = 0; i < count && !call.IsCancelled(); ++i) {
      for (int64_t j = i + 1; keep[i] != 0 && j < count; ++j) {
        if (groups != nullptr && groups[j] != groups[j - 1]) break;
        if (keep[j] == 0) continue;
        if (IntersectionOverUnion(boxes + 4 * i, boxes + 4 * j) > most_overlap) keep[j] = 0;
      }
    }
  });
}

}  // namespace

// Which boxes survive non-maximum suppression, given the best first. With a second input, each run
// of equal numbers in it is a group, whose boxes meet no others.
const Operator kSuppressBoxes = Define<SuppressBoxesAttrs>("suppress_boxes", kFloats, {{1, 2}},
                                                           CheckSuppressBoxes, RunSuppressBoxes);

}  // namespace tallow::ops
