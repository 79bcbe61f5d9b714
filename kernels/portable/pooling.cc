// On an axis whose kernel size is 0, pooling is adaptive: the windows share out the input.
#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/types.h"
#include "kernels/portable/window.h"

namespace tallow::ops {
namespace {

// The input positions under a window, on one axis.
struct Reach {
  Reach(const WindowAxis& axis, int64_t position) : step(axis.kernel == 0 ? 1 : axis.dilation) {
    if (axis.kernel == 0) {
      begin = position * axis.input / axis.output;
      end = ((position + 1) * axis.input + axis.output - 1) / axis.output;
      padded_length = end - begin;
      return;
    }
    begin = position * axis.stride - axis.before;
    // Padding beyond `before` comes from ceil_mode, and PyTorch does not count it.
    end = std::min(begin + axis.extent(), axis.input + std::min(axis.before, axis.after));
    padded_length = end - begin;
    end = std::min(end, axis.input);
    if (begin < 0) begin += (step - 1 - begin) / step * step;
  }

  int64_t step;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t padded_length = 0;
};

struct Patch {
  Patch(const Window& window, const int64_t position[3])
      : window(window),
        z(window.axes[0], position[0]),
        y(window.axes[1], position[1]),
        x(window.axes[2], position[2]) {}

  template <typename Function>
  void ForEachPixel(const Function& visit) const {
    for (int64_t k = z.begin; k < z.end; k += z.step) {
      for (int64_t j = y.begin; j < y.end; j += y.step) {
        const int64_t line = (k * window.axes[1].input + j) * window.axes[2].input;
        for (int64_t i = x.begin; i < x.end; i += x.step) visit(line + i);
      }
    }
  }

  const Window& window;
  Reach z, y, x;
};

Status CheckPool(const Call& call) {
  TALLOW_TRY(CheckWindow(call));
  for (const WindowAxis& axis : Window(call).axes) {
    if (axis.kernel != 0) TALLOW_TRY(CheckSliding(call, axis));
  }
  const Tensor& input = call.input(0);
  Shape shape = call.output().shape;
  shape[0] = input.shape[0];
  shape[shape.rank - 1] = input.shape.back();
  if (call.output_count() > 1) TALLOW_TRY(call.ExpectOutput(DType::kInt64, shape, 1));
  return call.ExpectOutput(input.type, shape);
}

// Visits each output pixel: its patch, and where it and its image start, in elements.
void ForEachPatch(const Call& call, FunctionRef<void(const Patch&, int64_t, int64_t)> visit) {
  const Window window(call);
  const int64_t channels = call.output().shape.back();
  call.ParallelFor(call.output().count() / channels, [&](int /*thread*/, int64_t pixel) {
    int64_t position[3];
    const int64_t image = window.Locate(pixel, position);
    visit(Patch(window, position), pixel * channels, image * window.input_pixels() * channels);
  });
}

Status RunMaxPool(const Call& call) {
  const int64_t channels = call.output().shape.back();
  return Dispatch<kNumbers>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    ForEachPatch(call, [&](const Patch& patch, int64_t target, int64_t image) {
      T* best = call.output().as<T>() + target;
      int64_t* where = call.output_count() > 1 ? call.output(1).as<int64_t>() + target : nullptr;
      std::fill_n(best, channels, Lowest<T>());
      if (where != nullptr) std::fill_n(where, channels, -1);
      patch.ForEachPixel([&](int64_t pixel) {
        const T* values = call.input(0).as<T>() + image + pixel * channels;
        for (int64_t c = 0; where != nullptr && c < channels; ++c) {
          if (values[c] > best[c] || IsNan(values[c]) || where[c] < 0) where[c] = pixel;
        }
        for (int64_t c = 0; c < channels; ++c) best[c] = Larger(values[c], best[c]);
      });
    });
  });
}

Status RunAveragePool(const Call& call) {
  const int64_t channels = call.output().shape.back();
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    ForEachPatch(call, [&](const Patch& patch, int64_t target, int64_t image) {
      T* sums = call.output().as<T>() + target;
      std::fill_n(sums, channels, zero);
      int64_t count = 0;
      patch.ForEachPixel([&](int64_t pixel) {
        const T* values = call.input(0).as<T>() + image + pixel * channels;
        for (int64_t c = 0; c < channels; ++c) sums[c] += values[c];
        ++count;
      });
      auto divisor = static_cast<T>(call.integer(0) == kCountInside ? count : call.integer(0));
      if (call.integer(0) == kCountWithPadding) {
        divisor = static_cast<T>(patch.z.padded_length * patch.y.padded_length) *
                  static_cast<T>(patch.x.padded_length);
      }
      for (int64_t c = 0; c < channels; ++c) sums[c] /= divisor;
    });
  });
}

}  // namespace

// Ints: 0, then the window. An optional second output has each maximum's pixel within its image.
const Operator kMaxPool = {
    "max_pool", kNumbers, {1, kWindowInts, 0, {1, 2}}, CheckPool, RunMaxPool};

// Ints: the divisor, kCountInside or kCountWithPadding, then the window.
const Operator kAveragePool = {
    "average_pool", kFloats, {1, kWindowInts}, CheckPool, RunAveragePool};

}  // namespace tallow::ops
