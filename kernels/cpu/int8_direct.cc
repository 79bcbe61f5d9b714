// Quantized convolutions whose filters each read few channels. Dot products gain nothing on those,
// so a few lines at a time become float32, for the direct microkernel. Its sums are then exact.
//
// The groups go in slices, whose packed weights are their scales, their biases, and then
// [tap, channel, filter].
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"
#include "kernels/portable/quantization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_direct.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void WidenLine(Rows<const int8_t> pixels, int64_t count, int64_t channels, int32_t zero_point,
               float* to) {
  if (pixels.stride == channels) channels *= std::exchange(count, 1);
  for (const int8_t* from = pixels.data; count > 0;
       --count, from += pixels.stride, to += channels) {
    ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      const int64_t rest = std::is_same_v<decltype(lanes), WholeVector> ? kLanes : channels - c;
      lanes.Store(StepsOf(from + c, rest, zero_point), to + c);
    });
  }
}

// Some filters of some pixels, which begin at the output's element `at`. If those are all filters,
// the scales are repeated for each pixel.
void FinishLine(const Tensor& output, const ops::QuantizedLayer& layer, const float* sums,
                const float* scales, int64_t count, int64_t filters, int64_t at) {
  const int64_t stride = layer.filters;
  if (stride == filters) filters *= std::exchange(count, 1);
  const Rounder rounder(layer.attrs.range);
  const V ratio = Splat(ops::RatioOf(layer.attrs.residual.ratio));
  const int32_t zero_point = layer.attrs.residual.zero_point;
  const int8_t* residual = layer.residual;
  const Tensor own = output;  // the stores below could otherwise change it
  for (; count > 0; --count, at += stride, sums += filters) {
    if (own.type == DType::kFloat32) {
      ForEachVector(filters, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        lanes.Store(hn::Mul(lanes.Load(sums + i), lanes.Load(scales + i)),
                    own.as<float>() + at + i);
      });
      continue;
    }
    // The sums and the scales go on for a vector.
    rounder.StoreRun(filters, own.as<int8_t>() + at, [&](int64_t i, int64_t rest) TALLOW_LAMBDA {
      const V value = hn::Mul(WholeVector::Load(sums + i), WholeVector::Load(scales + i));
      return residual == nullptr
                 ? value
                 : hn::MulAdd(StepsOf(residual + at + i, rest, zero_point), ratio, value);
    });
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(WidenLine);
HWY_EXPORT(FinishLine);

struct Slicing {
  explicit Slicing(const KernelContext& call)
      : layer(call),
        depth(call.input(1).shape.back()),
        group_filters(layer.filters / layer.attrs.groups) {
    // Whole cache lines of int8, and as many as let the lines under a window stay in the L1 cache.
    constexpr int64_t kRingFloats = 5000;
    const auto& [z_axis, y_axis, x_axis] = layer.window.axes;
    ring_lines = std::min(y_axis.extent(), y_axis.input);
    const int64_t channels =
        std::max<int64_t>(kRingFloats / (y_axis.kernel * x_axis.input) / 64, 1) * 64;
    groups = std::min(DivideUp(channels, depth * 16) * 16, layer.attrs.groups);
    if (layer.attrs.groups < groups * 3 / 2) groups = layer.attrs.groups;
    ring = WholeLines(ring_lines * x_axis.input * groups * depth);
    line = WholeLines(x_axis.output * groups * group_filters + 16);
    scratch = ring + 2 * line;
  }

  // Calls visit(first group, groups, where its packed weights begin).
  template <typename Function>
  void ForEach(const Function& visit) const {
    for (int64_t first = 0; first < layer.attrs.groups; first += groups)
      visit(first, std::min(groups, layer.attrs.groups - first),
            first * group_filters * (layer.depth + 2));
  }

  ops::QuantizedLayer layer;
  int64_t depth;  // the channels of a group
  int64_t group_filters;
  int64_t groups;  // of a whole slice
  int64_t ring_lines;
  // In floats, for each thread. A line of sums and one of scales follow the ring.
  int64_t ring;
  int64_t line;
  int64_t scratch;
};

bool Accepts(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  if (weight.rank != 4 || call.input(0).count() == 0 || weight.Count() == 0) return false;
  const ops::QuantizedLayer layer(call);
  if (layer.depth * UINT8_MAX * -INT8_MIN > 1 << 24) return false;
  const int64_t group_filters = weight[0] / layer.attrs.groups;
  const bool is_depthwise = weight.back() * group_filters == 1;
  // NEON multiplies bytes without widening them first, and half of its panel is only 8 filters.
  const bool is_arm = HasAll(Cpu(), kArm64);
  const bool has_dots = HasDotProduct() || is_arm;
  const bool is_shallow = is_depthwise || layer.attrs.groups > 1
                              ? weight.back() <= (is_arm     ? 7
                                                  : has_dots ? 8
                                                             : 16)
                              : !has_dots && layer.depth <= ops::kMostDirectProducts;
  if (!is_shallow || !CanConvolveDirectly(layer.window.axes[2], weight.back(), group_filters))
    return false;
  call.ReserveScratch(call.thread_count() * Slicing(call).scratch * kFloatBytes);
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Slicing slicing(call);
  return {slicing.layer.filters * (slicing.layer.depth + 2) * kFloatBytes,
          slicing.groups * slicing.group_filters, 2};
}

void PackSlices(const KernelContext& call, void* packed) {
  const Slicing slicing(call);
  const ops::QuantizedLayer& layer = slicing.layer;
  slicing.ForEach([&](int64_t first_group, int64_t groups, int64_t start) {
    const int64_t filters = groups * slicing.group_filters;
    for (int64_t i = 0; i < filters; ++i) {
      const int64_t filter = first_group * slicing.group_filters + i;

      float* to = static_cast<float*>(packed) + start + i;
      to[0] = layer.Scale(filter);
      to[filters] = static_cast<float>(layer.Parameter(ops::QuantizedLayer::kBias, filter));
      for (int64_t k = 0; k < layer.depth; ++k)
        to[(k + 2) * filters] = call.input(1).as<int8_t>()[filter * layer.depth + k];
    }
  });
}

// The share is of the output's lines, in all images.
void ConvolveLines(const KernelContext& call, const Slicing& slicing, Share lines, float* scratch) {
  const ops::QuantizedLayer& layer = slicing.layer;
  const ops::WindowAxis& down = layer.window.axes[1];
  const ops::WindowAxis& across = layer.window.axes[2];
  const int64_t stride = call.input(0).shape.back();
  const auto widen = HWY_DYNAMIC_POINTER(WidenLine);
  const auto finish = HWY_DYNAMIC_POINTER(FinishLine);
  slicing.ForEach([&](int64_t first_group, int64_t groups, int64_t start) {
    const int64_t channels = groups * slicing.depth;
    GemmArgs line = GemmArgs::OfSizes(across.output, groups * slicing.group_filters, layer.depth);
    const float* packed = static_cast<const float*>(call.packed) + start;
    float* scales = scratch + slicing.ring + slicing.line;
    for (int64_t x = 0; x < (line.columns == layer.filters ? line.rows : 1); ++x)
      std::copy_n(packed, line.columns, scales + x * line.columns);
    line.bias = packed + line.columns;
    line.b = line.bias + line.columns;
    line.c = {scratch + slicing.ring, line.columns};
    int64_t next = 0;  // the first line that the ring has not had, in all images
    for (int64_t index = lines.first; index < lines.end() && !call.IsCancelled(); ++index) {
      const int64_t first = index / down.output * down.input;
      const int64_t top = index % down.output * down.stride - down.before;
      for (next = std::max(next, first + std::clamp<int64_t>(top, 0, down.input));
           next < first + std::min(top + down.extent(), down.input); ++next) {
        widen({call.input(0).as<int8_t>() + next * across.input * stride +
                   first_group * slicing.depth,
               stride},
              across.input, channels, layer.attrs.input_zero_point,
              scratch + (next - first) % slicing.ring_lines * across.input * channels);
      }
      ConvolveDirectly(line, layer.window, {scratch, slicing.ring_lines, channels},
                       index % down.output);
      finish(call.output(), layer, line.c.data, scales, line.rows, line.columns,
             index * across.output * layer.filters + first_group * slicing.group_filters);
    }
  });
}

Status Run(const KernelContext& call) {
  const Slicing slicing(call);
  const int64_t lines = call.output().shape.Count(0, 2);
  // Neighbours both widen the lines between them, so each thread gets one share.
  const int64_t parts = std::clamp<int64_t>(call.output().count() / 4096, 1,
                                            std::min<int64_t>(call.thread_count(), lines));
  call.ParallelFor(parts, [&](int thread, int64_t part) {
    ConvolveLines(call, slicing, Share(lines, parts, part),
                  call.scratch<float>() + thread * slicing.scratch);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution};

}  // namespace

const FastKernel kInt8Direct = {"int8 direct",
                                kOperators,
                                Accepts,
                                Run,
                                Layout,
                                PackSlices,
                                SetOf(DType::kInt8) | SetOf(DType::kFloat32)};

}  // namespace tallow::simd
#endif
