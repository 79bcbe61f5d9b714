// On an axis whose kernel size is 0, pooling is adaptive: the windows share out the input.
#include "kernels/portable/pooling.h"

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/types.h"

namespace tallow::ops {
namespace {

constexpr TypeSet kPooled = kNumbers | SetOf(DType::kInt8);

Status CheckPlainPool(const KernelContext& call) {
  PoolAttrs<> attrs;
  TALLOW_REQUIRE(call, DecodeExactly(call, &attrs));
  return CheckPool(call, attrs);
}

Status RunMaxPool(const KernelContext& call) {
  const int64_t channels = call.output().shape.back();
  return Dispatch<kPooled>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    ForEachPatch(call, [&](int, const Patch& patch, int64_t target, int64_t image) {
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

Status RunAveragePool(const KernelContext& call) {
  const int64_t rule = Decode<PoolAttrs>(call).divisor;
  const int64_t channels = call.output().shape.back();
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    using T = decltype(zero);
    ForEachPatch(call, [&](int, const Patch& patch, int64_t target, int64_t image) {
      constexpr int64_t kBlock = 32;
      for (int64_t first = 0; first < channels; first += kBlock) {
        const int64_t width = std::min(kBlock, channels - first);
        Accumulator<T> sums[kBlock] = {};
        int64_t count = 0;
        patch.ForEachPixel([&](int64_t pixel) {
          const T* values = call.input(0).as<T>() + image + pixel * channels + first;
          for (int64_t c = 0; c < width; ++c) sums[c] += values[c];
          ++count;
        });
        const T divisor = patch.Divisor<T>(rule, count);
        T* output = call.output().as<T>() + target + first;
        for (int64_t c = 0; c < width; ++c) output[c] = static_cast<T>(sums[c]) / divisor;
      }
    });
  });
}

}  // namespace

Status CheckPool(const KernelContext& call, const PoolAttrs<>& attrs) {
  TALLOW_TRY(CheckWindow(call, attrs.divisor, attrs.window));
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

void ForEachPatch(const KernelContext& call, PatchVisitor visit) {
  const Window window(call);
  const int64_t channels = call.output().shape.back();
  call.ParallelFor(call.output().count() / channels, [&](int thread, int64_t pixel) {
    int64_t position[3];
    const int64_t image = window.Locate(pixel, position);
    visit(thread, Patch(window, position), pixel * channels,
          image * window.input_pixels() * channels);
  });
}

// An optional second output has each maximum's pixel within its image.
const Operator kMaxPool =
    Define<PoolAttrs<>>("max_pool", kPooled, {1, {1, 2}}, CheckPlainPool, RunMaxPool,
                        kHasWindow | kIsSmooth | kKeepsQuantization);
const Operator kAveragePool =
    Define<PoolAttrs<>>("average_pool", kFloats, {1}, CheckPlainPool, RunAveragePool,
                        kHasWindow | kIsSmooth | kHasInt8Form);

}  // namespace tallow::ops
