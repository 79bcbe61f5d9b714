#include "kernels/portable/window.h"

namespace tallow::ops {

Window::Window(const Call& call) {
  const int spatial = call.input(0).rank() - 2;
  for (int i = 0; i < spatial; ++i) {
    const size_t at = 1 + i * kIntsPerWindowAxis;
    axes[3 - spatial + i] = {call.integer(at),          call.integer(at + 1),
                             call.integer(at + 2),      call.integer(at + 3),
                             call.integer(at + 4),      call.input(0).shape[1 + i],
                             call.output().shape[1 + i]};
  }
}

Status CheckWindow(const Call& call) {
  constexpr int64_t kLimit = int64_t{1} << 30;
  const int rank = call.input(0).rank();
  TALLOW_REQUIRE(call, static_cast<int>(call.int_count()) == 1 + (rank - 2) * kIntsPerWindowAxis);
  TALLOW_REQUIRE(call, call.output().rank() == rank);
  for (size_t i = 0; i < call.int_count(); ++i) {
    TALLOW_REQUIRE(call, call.integer(i) > -kLimit && call.integer(i) < kLimit);
  }
  for (const WindowAxis& axis : Window(call).axes) {
    TALLOW_REQUIRE(call, axis.kernel >= 0 && axis.stride > 0 && axis.dilation > 0);
    TALLOW_REQUIRE(call, axis.input < kLimit && axis.output < kLimit && axis.extent() < kLimit);
  }
  return {};
}

Status CheckSliding(const Call& call, const WindowAxis& axis) {
  TALLOW_REQUIRE(call, axis.kernel > 0 && axis.before >= 0 && axis.after >= 0);
  const int64_t room = axis.before + axis.input + axis.after - axis.extent();
  if (room < 0) return TALLOW_REJECT(call, "an input at least as large as its window");
  TALLOW_REQUIRE(call, axis.output == room / axis.stride + 1);
  return {};
}

}  // namespace tallow::ops
