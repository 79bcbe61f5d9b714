// A depthwise convolution with a plain one before it, a pointwise one after it, or both. They go
// line by line, so the wide tensors between them never leave the cache.
#include "kernels/portable/convolution_stack.h"

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "runtime/core/memory.h"

namespace tallow::simd {
namespace {

class Stack {
 public:
  explicit Stack(const KernelContext& call)
      : layers_(call),
        middle_(GroupsOf(layers_[0]) == 1 ? 1 : 0),
        starts_directly_(kDirectConvolution.accepts(layers_[0])) {
    for (int i = 0; i < layers_.count(); ++i) {
      starts_[i + 1] = starts_[i] + RoundUp(KernelOf(i).layout(layers_[i]).bytes, kDataAlignment);
      if (call.packed != nullptr)
        layers_[i].packed = static_cast<const uint8_t*>(call.packed) + starts_[i];
    }
    const KernelContext& depthwise = layers_[middle_];
    const auto line = [](const Tensor& tensor) { return tensor.shape.Count(2, 4); };
    const int64_t depth = layers_[0].input(1).shape.Count(1, 4);
    ring_ = middle_ > 0 ? WholeLines(depthwise.input(0).shape[2] * depth) : 0;
    line_ = ring_ +
            (middle_ > 0 ? WholeLines(depthwise.input(1).shape[1] * line(depthwise.input(0))) : 0);
    scratch_ = line_ + WholeLines(line(depthwise.output()));
  }

  static bool Fits(const KernelContext& call) {
    // Small enough that the scratch's size cannot overflow.
    constexpr int64_t kLimit = int64_t{1} << 16;
    const ops::StackLayers layers(call);
    const int middle = GroupsOf(layers[0]) == 1 ? 1 : 0;
    for (int i = 0; i < layers.count(); ++i) {
      const KernelContext& layer = layers[i];
      if (layer.input(1).count() == 0 || layer.input(0).count() == 0) return false;
      if (layer.input(1).shape.Count(1, 4) > kLimit || layer.output().shape[2] > kLimit)
        return false;
      if (i != middle && GroupsOf(layer) != 1) return false;
      if (i > middle && (i > middle + 1 || !IsPointwise(ops::Window(layer)))) return false;
    }
    const ops::WindowAxis down = ops::Window(layers[middle]).axes[1];
    return kDirectConvolution.accepts(layers[middle]) && down.dilation == 1 &&
           GroupsOf(layers[middle]) < kLimit;
  }

  PackedLayout layout() const {
    return {starts_[layers_.count()], middle_ + (starts_directly_ ? 2 : 0),
            static_cast<size_t>(layers_.count()), true};
  }
  int64_t scratch() const { return scratch_; }

  void Pack(uint8_t* packed) const {
    for (int i = 0; i < layers_.count(); ++i) KernelOf(i).pack(layers_[i], packed + starts_[i]);
  }

  // The share is of the output's lines, in all images.
  void Run(Share lines, float* scratch) const {
    const KernelContext& depthwise = layers_[middle_];
    const ops::Window window(depthwise);
    const ops::WindowAxis& down = window.axes[1];
    const int64_t width = window.axes[2].output;
    const int64_t line_size = depthwise.input(0).shape.Count(2, 4);
    const bool projects = middle_ + 1 < layers_.count();
    int64_t next = 0;  // the first line that the ring has not had, in all images
    for (int64_t index = lines.first; index < lines.end(); ++index) {
      const int64_t first = index / down.output * down.input;
      const int64_t top = index % down.output * down.stride - down.before;
      ImageLines input = {scratch + ring_, down.kernel, depthwise.input(0).shape[3]};
      if (middle_ == 0) input = ImageLines::Of(depthwise.input(0), index / down.output);
      next = std::max(next, first + std::max<int64_t>(top, 0));
      for (; middle_ > 0 && next < first + std::min(top + down.kernel, down.input); ++next) {
        Expand(next, scratch, scratch + ring_ + (next - first) % down.kernel * line_size);
      }
      GemmArgs line = LineOf(depthwise, index, width);
      if (projects) line.c.data = scratch + line_;
      ConvolveDirectly(line, window, input, index % down.output);
      if (!projects) continue;
      GemmArgs projection = LineOf(layers_[middle_ + 1], index, width);
      projection.a = {line.c.data, line.c.stride};
      Multiply(projection);
    }
  }

 private:
  const FastKernel& KernelOf(int layer) const {
    return layer == middle_ || (layer == 0 && starts_directly_) ? kDirectConvolution : kConvolution;
  }

  static GemmArgs LineOf(const KernelContext& layer, int64_t index, int64_t width) {
    const GemmArgs whole = GemmArgs::OfLayer(layer);
    return whole.Block(index * width, width, 0, whole.columns);
  }

  void Expand(int64_t index, float* gathered, float* result) const {
    const ops::Window window(layers_[0]);
    const int64_t width = window.axes[2].output;
    GemmArgs product = LineOf(layers_[0], index, width);
    product.c.data = result;
    const Tensor& input = layers_[0].input(0);
    if (starts_directly_) {
      const int64_t height = window.axes[1].output;
      return ConvolveDirectly(product, window, ImageLines::Of(input, index / height),
                              index % height);
    }
    product.a = WindowRows(input, window, false, {0, input.shape[3]}, index * width, width,
                           {gathered, product.depth});
    Multiply(product);
  }

  ops::StackLayers layers_;
  int middle_;  // the depthwise layer
  bool starts_directly_;
  uint64_t starts_[ops::StackLayers::kMost + 1] = {};  // of the packed weights
  // In one thread's scratch, in floats. The gathered windows come first.
  int64_t ring_;
  int64_t line_;
  int64_t scratch_;
};

bool Accepts(const KernelContext& call) {
  if (!Stack::Fits(call)) return false;
  call.ReserveScratch(call.thread_count() * Stack(call).scratch() * sizeof(float));
  return true;
}

Status Run(const KernelContext& call) {
  const Stack stack(call);
  const int64_t lines = call.output().shape.Count(0, 2);
  // Neighbours both compute the lines between them, so each thread gets one share.
  const int64_t parts = std::min<int64_t>(call.thread_count(), lines);
  call.ParallelFor(parts, [&](int thread, int64_t part) {
    stack.Run(Share(lines, parts, part), call.scratch<float>() + thread * stack.scratch());
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kConvolutionStack};

}  // namespace

const FastKernel kConvolutionStack = {
    "line by line",
    kOperators,
    Accepts,
    Run,
    [](const KernelContext& call) { return Stack(call).layout(); },
    [](const KernelContext& call, void* packed) {
      Stack(call).Pack(static_cast<uint8_t*>(packed));
    }};

}  // namespace tallow::simd
