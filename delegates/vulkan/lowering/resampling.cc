// Pooling and resizing.
#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "delegates/vulkan/lowering/sliding.h"
#include "kernels/portable/resize.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/window.h"

namespace tallow::vulkan {
namespace {

ops::QuantizedPoolAttrs<> PoolAttrsOf(const KernelContext& call) {
  if (call.op == &ops::kQuantizedAveragePool) return ops::Decode<ops::QuantizedPoolAttrs>(call);
  return {ops::Decode<ops::PoolAttrs>(call)};
}

void ProbePool(const KernelContext& real, Probe& probe) {
  auto attrs = PoolAttrsOf(real);
  attrs.pool.window = {{{{3, 2, 1, 1, 1}, {0}}, 2}};
  if (real.op == &ops::kQuantizedAveragePool) {
    probe.SetOperator(*real.op, attrs);
  } else {
    probe.SetOperator(*real.op, attrs.pool);
  }
  probe.AddInput(real.input(0).type, {2, 7, 9, 12}, -100, 100);
  probe.SetResult(real.input(0).type, {2, 4, 5, 12});
}

void ProbeResize(const KernelContext& /*real*/, Probe& probe) {
  probe.SetOperator(ops::kResize, ops::ResizeAttrs<>{1, ops::kBicubic});
  probe.AddInput(DType::kFloat32, {3, 7, 12});
  probe.SetResult(DType::kFloat32, {3, 16, 12});
}

// As shaders/resize.comp reads it.
struct Tap {
  int32_t source = -1;
  float weight = 0;
};

}  // namespace

const char* WhyNotPool(const KernelContext& call) {
  if (call.input(0).type != DType::kFloat32 && call.input(0).type != DType::kInt8)
    return "the GPU has it only for float32 and int8";
  double volume = 1;
  for (const ops::WindowAxis& axis : ops::Window(call).axes) {
    volume *= static_cast<double>(axis.kernel != 0 ? axis.extent() : axis.input);
    if (axis.kernel == 0 && (axis.input + 1) * (axis.output + 1) > INT32_MAX) volume = HUGE_VAL;
  }
  return volume > 1 << 24 ? "its window is too large for one thread of the GPU" : nullptr;
}

void LowerPool(Lowering& l) {
  const KernelContext& call = l.call();
  const Lowering::Tried tried(l, ProbePool);
  const auto attrs = PoolAttrsOf(call);
  const ops::Window window(call);
  const int64_t channels = call.output().shape.back();
  const bool fours = l.Chooses(channels % 4 == 0 && l.Input(0).IsAligned());
  Slidings axes;
  double taps = 1;
  for (int i = 0; i < 3; ++i) {
    const ops::WindowAxis& axis = window.axes[2 - i];
    axes[i] = axis.kernel != 0 ? Sliding{axis.output,  axis.input,    axis.stride,
                                         -axis.before, axis.dilation, axis.kernel}
                               : Sliding{axis.output, axis.input, 0, 0, 1, axis.input};
    taps *= static_cast<double>(axis.kernel != 0 ? axis.kernel : axis.input / axis.output + 1);
  }
  l.Split({call.output().count() / channels}, [&](const Box& box) {
    Launch launch = {"pool", Words().Add(fours, call.op != &ops::kMaxPool)};
    const auto add = [&](int64_t ops::WindowAxis::* member, int64_t fourth) {
      launch.params.Add(window.axes[2].*member, window.axes[1].*member, window.axes[0].*member,
                        fourth);
    };
    add(&ops::WindowAxis::input, channels);
    add(&ops::WindowAxis::output, box.first[0]);
    add(&ops::WindowAxis::kernel, box.size(0));
    add(&ops::WindowAxis::stride, attrs.pool.divisor);
    add(&ops::WindowAxis::dilation, attrs.input.zero_point);
    add(&ops::WindowAxis::before, attrs.input.ratio);
    add(&ops::WindowAxis::after, 0);
    launch.params.Add(attrs.range.zero_point, attrs.range.min, attrs.range.max);
    const auto [first, last] = PixelsRead(axes, box.first[0], box.last(0));
    launch.operands[0] = {l.Input(0), first * channels, (last + 1) * channels};
    launch.operands[kResultSlot] = {l.Result(), box.first[0] * channels, box.end[0] * channels};
    launch.groups = CeilDivide(box.size(0) * channels / (fours ? 4 : 1), kThreads);
    launch.operations = 8 * taps * static_cast<double>(box.size(0) * channels);
    return launch;
  });
}

// The weights are the CPU's own, so that ties fall alike.
void LowerResize(Lowering& l) {
  const KernelContext& call = l.call();
  const Lowering::Tried tried(l, ProbeResize);
  const ops::Lanes lanes(call.input(0).shape, ops::AxisOf(call));
  const Ref input = l.Input(0);
  const Ref result = l.Result();
  std::vector<float> weights(lanes.length + ops::kCubicTaps);
  ops::Resampler<float> resampler(call, weights.data());
  const int64_t length = resampler.output;
  int64_t taps = 1;
  for (int64_t position = 0; position < length; ++position) {
    resampler.Aim(position);
    taps = std::max(taps, resampler.count);
    if (taps * length * int64_t{sizeof(Tap)} > l.capabilities().binding_bytes)
      RefuseAsUnfit("a resize has more weights than a binding may hold");
  }
  std::vector<Tap> all(length * taps);
  for (int64_t position = 0; position < length; ++position) {
    resampler.Aim(position);
    for (int64_t k = 0; k < resampler.count; ++k)
      all[position * taps + k] = {static_cast<int32_t>(resampler.Source(k)), weights[k]};
  }
  const Ref table = l.Table(DType::kInt64, BytesOf(all.data(), all.size()));
  const bool fours = l.Chooses(lanes.inner % 4 == 0 && input.IsAligned());
  const int64_t step = fours ? 4 : 1;
  l.Split({lanes.inner / step, length, lanes.outer}, [&](const Box& box) {
    int64_t lowest = lanes.length - 1;
    int64_t highest = 0;
    for (int64_t i = box.first[1] * taps; i < box.end[1] * taps; ++i) {
      if (all[i].source < 0) continue;
      lowest = std::min<int64_t>(lowest, all[i].source);
      highest = std::max<int64_t>(highest, all[i].source);
    }
    const auto reach = [&](const Ref& ref, int64_t own_length, int64_t first, int64_t last) {
      return Reach{ref, (box.first[2] * own_length + first) * lanes.inner + box.first[0] * step,
                   (box.last(2) * own_length + last) * lanes.inner + box.end[0] * step};
    };
    Launch launch = {"resize", Words().Add(fours)};
    launch.params.Add(box.first[0], box.first[1], box.first[2], lanes.inner, box.size(0),
                      box.size(1), box.size(2), taps, lanes.length, length);
    launch.operands[0] = reach(input, lanes.length, lowest, highest);
    launch.operands[1] = {table, box.first[1] * taps, box.end[1] * taps};
    launch.operands[kResultSlot] = reach(result, length, box.first[1], box.last(1));
    launch.groups = CeilDivide(box.Count(), kThreads);
    launch.operations = 8 * static_cast<double>(box.Count() * step * taps);
    return launch;
  });
}

}  // namespace tallow::vulkan
