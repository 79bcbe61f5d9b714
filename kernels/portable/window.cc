#include "kernels/portable/window.h"

namespace tallow::ops {

Window::Window(const KernelContext& call) {
  // A pool has its window in the same place.
  const WindowAttrs<> window = Decode<ConvolutionAttrs>(call).window;
  for (int i = 0; i < window.size(); ++i) {
    axes[3 - window.size() + i] = {window[i], call.input(0).shape[1 + i],
                                   call.output().shape[1 + i]};
  }
}

Status CheckWindow(const KernelContext& call, int64_t groups_or_divisor,
                   const WindowAttrs<>& window) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  const int rank = call.input(0).rank();
  const auto is_small = [](int64_t number) { return number > -kLimit && number < kLimit; };
  TALLOW_REQUIRE(call, window.size() == rank - 2 && call.output().rank() == rank);
  TALLOW_REQUIRE(call, is_small(groups_or_divisor));
  for (const WindowAxis& axis : Window(call).axes) {
    for (const int64_t number : {axis.kernel, axis.stride, axis.dilation, axis.before, axis.after})
      TALLOW_REQUIRE(call, is_small(number));
    TALLOW_REQUIRE(call, axis.kernel >= 0 && axis.stride > 0 && axis.dilation > 0);
    TALLOW_REQUIRE(call, axis.input < kLimit && axis.output < kLimit && axis.extent() < kLimit);
  }
  return {};
}

Status CheckSliding(const KernelContext& call, const WindowAxis& axis) {
  TALLOW_REQUIRE(call, axis.kernel > 0 && axis.before >= 0 && axis.after >= 0);
  if (axis.before + axis.input + axis.after < axis.extent())
    return TALLOW_REJECT(call, "an input at least as large as its window");
  TALLOW_REQUIRE(call, axis.output == axis.OutputSize(axis.input));
  return {};
}

}  // namespace tallow::ops
