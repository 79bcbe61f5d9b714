// 2-D convolutions that a matrix product serves badly, as each filter reads few channels: depthwise
// ones, narrow groups and first layers.
#include "kernels/cpu/convolution.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {
namespace {

bool Accepts(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  if (weight.rank != 4 || call.input(0).count() == 0) return false;
  const bool is_shallow = GroupsOf(call) > 1 ? weight.back() <= 16
                                             : (weight.Count(1, 4) <= ops::kMostDirectProducts &&
                                                Best(direct_kernels).beats_im2col) ||
                                                   weight.back() * weight[0] == 1;
  return is_shallow &&
         CanConvolveDirectly(ops::Window(call).axes[2], weight.back(), weight[0] / GroupsOf(call));
}

void PackTaps(const KernelContext& call, void* packed) {
  const Shape& weight = call.input(1).shape;
  const int64_t depth = weight.Count(1, 4);
  TransposeWeights(Weights(call.input(1)), depth, weight[0], depth, static_cast<float*>(packed),
                   weight[0]);
}

Status Run(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  const ops::Window window(call);
  const GemmArgs layer = GemmArgs::OfLayer(call);
  InShares(call, shape.Count(0, 2), 2 * shape.Count(2, 4), [&](int, Share lines) {
    for (int64_t i = lines.first; i < lines.end(); ++i) {
      ConvolveDirectly(layer.Block(i * shape[2], shape[2], 0, layer.columns), window,
                       ImageLines::Of(call.input(0), i / shape[1]), i % shape[1]);
    }
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kConvolution, &ops::kFusedConvolution};

}  // namespace

bool CanConvolveDirectly(const ops::WindowAxis& across, int64_t depth, int64_t group_filters) {
  if (depth == 1 && group_filters == 1) return true;
  if (depth == 0 || (across.stride > 1 && across.stride + across.dilation > 3)) return false;
  const int64_t unit = Best(direct_kernels).filter_unit;
  if (group_filters % unit == 0)
    return across.kernel == 3 || across.kernel == 5 || across.kernel == 7;
  return across.kernel == 3 && unit % group_filters == 0 && depth <= group_filters;
}

void ConvolveDirectly(const GemmArgs& layer, const ops::Window& window, ImageLines input,
                      int64_t y) {
  const DirectKernel& kernel = Best(direct_kernels);
  const auto& [z_axis, y_axis, x_axis] = window.axes;
  const int64_t depth = layer.depth / (y_axis.kernel * x_axis.kernel);
  const int64_t line_size = x_axis.input * input.channels;
  const int64_t top = y * y_axis.stride - y_axis.before;
  const int64_t end =
      std::min(DivideUp(std::max<int64_t>(y_axis.input - top, 0), y_axis.dilation), y_axis.kernel);
  const int64_t first = std::min(DivideUp(std::max<int64_t>(-top, 0), y_axis.dilation), end);
  const int64_t slot = first < end ? (top + first * y_axis.dilation) % input.count : 0;
  const int64_t group_filters = layer.columns / (input.channels / depth);
  const auto convolve = group_filters == 1                        ? kernel.convolve_depthwise
                        : group_filters % kernel.filter_unit == 0 ? kernel.convolve
                                                                  : kernel.convolve_narrow_groups;
  const int64_t before_end = DivideUp(input.count - slot, y_axis.dilation);
  const int64_t next_slot = (slot + before_end * y_axis.dilation) % input.count;
  convolve({layer, x_axis, input.channels, depth, input.data + slot * line_size,
            y_axis.dilation * line_size, before_end, input.data + next_slot * line_size,
            layer.b.floats() + first * x_axis.kernel * depth * layer.columns, end - first});
  Activate(layer.activation, layer.c.data, layer.columns, layer.rows, layer.columns);
}

const FastKernel kDirectConvolution = {"direct",
                                       kOperators,
                                       Accepts,
                                       Run,
                                       [](const KernelContext& call) {
                                         return PackedLayout{call.input(1).count() * kFloatBytes, 0,
                                                             1, true};
                                       },
                                       PackTaps};

}  // namespace tallow::simd
