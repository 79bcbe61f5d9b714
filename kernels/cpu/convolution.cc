// Any convolution as matrix products, one for each group. The input under each window is gathered
// into a row, for one block of pixels at a time.
#include "kernels/cpu/convolution.h"

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/convolution.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/gather-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void GatherWindows(const Tensor& input, const ops::Window& window, bool transposed, Channels group,
                   int64_t pixel, int64_t count, Rows<float> rows) {
  const Gatherer<float, float> gatherer = {
      {input.as<float>() + group.first, input.shape.back()}, group.count, 0, transposed};
  gatherer.Fill(window, pixel, count, rows);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(GatherWindows);

Unpacked FirstGroup(const KernelContext& call) {
  const Tensor& weight = call.input(1);
  const int64_t depth = weight.shape.Count(1, weight.rank());
  return {Weights(weight), depth, weight.shape[0] / GroupsOf(call), 1, depth};
}

Blocking BlockingOf(const KernelContext& call, const ops::Window& window) {
  GemmArgs group = GemmArgs::OfLayer(call);
  group.columns /= GroupsOf(call);
  const bool has_enough_groups = GroupsOf(call) >= 4 * int64_t{call.thread_count()};
  return {group, has_enough_groups ? 1 : call.thread_count(), !IsPointwise(window)};
}

bool Accepts(const KernelContext& call) {
  if (call.input(1).count() == 0) return false;
  if (const ops::Window window(call); !IsPointwise(window)) {
    const auto bytes = static_cast<uint64_t>(FirstGroup(call).depth) * sizeof(float);
    if (bytes > UINT32_MAX) return false;
    call.ReserveScratch(call.thread_count() * BlockingOf(call, window).most_rows() * bytes);
  }
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  return PanelLayout(call, GroupsOf(call) * FirstGroup(call).packed_count(), GroupsOf(call));
}

void PackGroups(const KernelContext& call, void* packed) {
  Unpacked matrix = FirstGroup(call);
  for (int64_t group = 0; group < GroupsOf(call); ++group) {
    Pack(call, matrix,
         Weights(packed, PackedType(matrix.data.type)) + group * matrix.packed_count());
    matrix.data = matrix.data + matrix.depth * matrix.columns;
  }
}

Status Run(const KernelContext& call) {
  const ops::Window window(call);
  const Blocking blocking = BlockingOf(call, window);
  const GemmArgs layer = GemmArgs::OfLayer(call);
  const Unpacked weight = FirstGroup(call);
  const int64_t packed_count = weight.packed_count();
  const int64_t groups = GroupsOf(call);
  const int64_t depth = call.input(1).shape.back();
  const int64_t scratch = IsPointwise(window) ? 0 : blocking.most_rows() * weight.depth;
  call.ParallelFor(blocking.count() * groups, [&](int thread, int64_t index) {
    const int64_t group = index % groups;
    GemmArgs product = layer.Block(0, layer.rows, group * weight.columns, weight.columns);
    product.b = layer.b + group * packed_count;
    const int64_t first_row = blocking.ExtentOf(index / groups).first_row;
    GemmArgs block = blocking.Block(product, index / groups);
    block.a = WindowRows(call.input(0), window, call.op == &ops::kTransposedConvolution,
                         {group * depth, depth}, first_row, block.rows,
                         {call.scratch<float>() + thread * scratch, weight.depth});
    Multiply(block);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kConvolution, &ops::kFusedConvolution,
                                          &ops::kTransposedConvolution};

}  // namespace

bool IsPointwise(const ops::Window& window) {
  return std::all_of(window.axes, window.axes + 3, [](const ops::WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
  });
}

void Gather(const Tensor& input, const ops::Window& window, bool transposed, Channels channels,
            int64_t pixel, int64_t count, Rows<float> rows) {
  HWY_DYNAMIC_DISPATCH(GatherWindows)(input, window, transposed, channels, pixel, count, rows);
}

Rows<const float> WindowRows(const Tensor& input, const ops::Window& window, bool transposed,
                             Channels channels, int64_t pixel, int64_t count, Rows<float> scratch) {
  const int64_t stride = input.shape.back();
  if (IsPointwise(window)) return {input.as<float>() + pixel * stride + channels.first, stride};
  Gather(input, window, transposed, channels, pixel, count, scratch);
  return {scratch.data, scratch.stride};
}

const FastKernel kConvolution = {"convolution gemm", kOperators, Accepts, Run, Layout, PackGroups};

}  // namespace tallow::simd
#endif
