// With a stride, only some taps of a transposed convolution reach any one output. The outputs that
// share their taps form a phase, and a phase is a plain convolution with those taps in reverse.
#include <cstring>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"

namespace tallow::simd {
namespace {

int64_t PhaseCount(const ops::Window& window) {
  return window.axes[0].stride * window.axes[1].stride * window.axes[2].stride;
}

struct Phase {
  Phase(const ops::Window& whole, int64_t index) : whole(whole), window(whole) {
    for (int i = 2; i >= 0; index /= whole.axes[i--].stride) {
      const ops::WindowAxis& axis = whole.axes[i];
      first_tap[i] = index % axis.stride;
      first_output[i] = ((first_tap[i] - axis.before) % axis.stride + axis.stride) % axis.stride;
      const int64_t taps = DivideUp(axis.kernel - first_tap[i], axis.stride);
      const int64_t before =
          taps - 1 - (first_output[i] + axis.before - first_tap[i]) / axis.stride;
      window.axes[i] = {{taps, 1, 1, before, 0},
                        axis.input,
                        DivideUp(axis.output - first_output[i], axis.stride)};
    }
  }

  int64_t taps() const {
    return window.axes[0].kernel * window.axes[1].kernel * window.axes[2].kernel;
  }

  // These two go from a number in the phase to that in the whole convolution.
  int64_t WholeTap(int64_t tap) const {
    int64_t result = 0;
    for (int64_t i = 2, step = 1; i >= 0;
         step *= whole.axes[i].kernel, tap /= window.axes[i--].kernel) {
      const int64_t reversed = window.axes[i].kernel - 1 - tap % window.axes[i].kernel;
      result += (first_tap[i] + reversed * whole.axes[i].stride) * step;
    }
    return result;
  }

  int64_t WholePixel(int64_t pixel) const {
    int64_t position[3];
    int64_t result = window.Locate(pixel, position);
    for (int i = 0; i < 3; ++i)
      result = result * whole.axes[i].output + first_output[i] + position[i] * whole.axes[i].stride;
    return result;
  }

  // Without its output and its weights.
  GemmArgs ArgsOf(const KernelContext& call) const {
    GemmArgs product = GemmArgs::OfLayer(call);
    product.rows = call.output().shape[0] * window.output_pixels();
    product.depth = taps() * call.input(0).shape.back();
    product.c = {};
    return product;
  }

  const ops::Window& whole;
  ops::Window window;
  int64_t first_tap[3] = {};
  int64_t first_output[3] = {};
};

// A block's gathered windows, and then its results.
int64_t ScratchPerThread(const GemmArgs& product, const Blocking& blocking) {
  return WholeLines(blocking.most_rows() * (product.depth + product.columns));
}

bool Accepts(const KernelContext& call) {
  const ops::Window window(call);
  if (GroupsOf(call) != 1 || call.input(1).count() == 0 || call.input(0).count() == 0) return false;
  for (const ops::WindowAxis& axis : window.axes) {
    if (axis.dilation != 1 || axis.kernel < axis.stride) return false;
  }
  for (int64_t index = 0; index < PhaseCount(window); ++index) {
    const GemmArgs product = Phase(window, index).ArgsOf(call);
    if (product.rows == 0) continue;
    const Blocking blocking(product, call.thread_count(), true);
    call.ReserveScratch(call.thread_count() * ScratchPerThread(product, blocking) * sizeof(float));
  }
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  const auto [z, y, x] = ops::Window(call).axes;
  return PanelLayout(call, PackedWidth(weight[0]) * weight.Count(1, weight.rank),
                     ((z.stride - 1) * y.kernel + y.stride - 1) * x.kernel + x.stride - 1);
}

void PackPhases(const KernelContext& call, void* memory) {
  const ops::Window window(call);
  const Shape& weight = call.input(1).shape;
  const int64_t channels = weight.back();
  Weights packed = {memory, PackedType(call.input(1).type)};
  for (int64_t index = 0; index < PhaseCount(window); ++index) {
    const Phase phase(window, index);
    for (int64_t tap = 0; tap < phase.taps(); ++tap) {
      PackRows({Weights(call.input(1)) + phase.WholeTap(tap) * channels, channels, weight[0], 1,
                weight.Count(1, weight.rank)},
               tap * channels, phase.taps() * channels, packed);
    }
    packed = packed + phase.taps() * channels * PackedWidth(weight[0]);
  }
}

void RunPhase(const KernelContext& call, const Phase& phase, const GemmArgs& product) {
  const Blocking blocking(product, call.thread_count(), true);
  call.ParallelFor(blocking.count(), [&](int thread, int64_t index) {
    const Blocking::Extent extent = blocking.ExtentOf(index);
    const int64_t first_row = extent.first_row;
    GemmArgs block = blocking.Block(product, index);
    float* rows = call.scratch<float>() + thread * ScratchPerThread(product, blocking);
    Gather(call.input(0), phase.window, false, {0, call.input(0).shape.back()}, first_row,
           block.rows, {rows, block.depth});
    block.a = {rows, block.depth};
    block.c = {rows + block.rows * block.depth, block.columns};
    Multiply(block);
    float* output = call.output().as<float>() + extent.first_column;
    const ops::WindowAxis& across = phase.whole.axes[2];
    for (int64_t row = 0, pixel = 0, x = first_row % phase.window.axes[2].output; row < block.rows;
         ++row, ++x) {
      if (x == phase.window.axes[2].output) x = 0;
      pixel = row == 0 || x == 0 ? phase.WholePixel(first_row + row) : pixel + across.stride;
      std::memcpy(output + pixel * product.columns, block.c.At(row, 0).data,
                  block.columns * sizeof(float));
    }
  });
}

Status Run(const KernelContext& call) {
  const ops::Window window(call);
  Weights packed = Weights::PackedFor(call);
  for (int64_t index = 0; index < PhaseCount(window); ++index) {
    const Phase phase(window, index);
    GemmArgs product = phase.ArgsOf(call);
    product.b = packed;
    packed = packed + product.depth * PackedWidth(product.columns);
    if (product.rows > 0) RunPhase(call, phase, product);
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kTransposedConvolution};

}  // namespace

const FastKernel kTransposedConvolution = {"gemm by phase", kOperators, Accepts, Run,
                                           Layout,          PackPhases};

}  // namespace tallow::simd
