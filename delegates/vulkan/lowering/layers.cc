// Linear layers, matrix products and convolutions, in floats and in integers.
#include <cmath>
#include <numeric>

#include "delegates/vulkan/lowering/families.h"
#include "delegates/vulkan/lowering/probe.h"
#include "delegates/vulkan/lowering/product.h"
#include "kernels/portable/dynamic_linear.h"
#include "kernels/portable/quantization.h"

namespace tallow::vulkan {
namespace {

using ops::Decode;
using ops::DynamicLinear;

constexpr DType kFloat = DType::kFloat32;
// Of probes: no whole number of any tile, and a depth of several steps.
constexpr int64_t kProbeRows = 70;
constexpr int64_t kProbeColumns = 68;
constexpr int64_t kProbeDepth = 160;

GemmArgs ArgsOf(Lowering& l) {
  GemmArgs args;
  args.input = l.Input(0);
  args.weight = l.Input(1);
  args.bias = l.WholeInput(2);
  args.residual = l.Input(kResidual);
  args.result = l.Result();
  args.columns = args.result_pitch = l.call().output().shape.back();
  args.rows = l.call().output().count() / args.columns;
  args.depth = args.channels = args.filter_size = args.input_pitch = args.weight_pitch =
      l.call().input(0).shape.back();
  if (l.call().op->Has(kIsLayer)) args.epilogue = Decode<ops::LayerAttrs>(l.call()).epilogue;
  return args;
}

// Adds a float or static int8 layer's inputs, as far as the real one has them.
void ProbeLayer(const KernelContext& real, Probe& probe, const Shape& input, const Shape& weight,
                const Shape& result) {
  const bool is_static = real.op->Has(kIsQuantizedLayer);
  const double most = is_static ? INT8_MAX : 2;
  const double most_weight =
      is_static ? most : 1 / std::sqrt(static_cast<double>(weight.Count(1, weight.rank)));
  probe.AddInput(is_static ? DType::kInt8 : kFloat, input, -most, most);
  probe.AddInput(real.input(1).type, weight, -most_weight, most_weight);
  if (is_static) {
    using Layer = ops::QuantizedLayer;
    auto* rows = static_cast<int32_t*>(
        probe.AddInput(DType::kInt32, {Layer::kRowCount, weight[0]}, 1, 30000));
    std::fill_n(rows + Layer::kShift * weight[0], weight[0], 25);
  } else if (real.input_count() > 2) {
    probe.AddInput(kFloat, {weight[0]});
  }
  if (real.input_count() > kResidual)
    probe.AddInput(real.input(kResidual).type, result, -most, most);
  probe.SetResult(real.output().type, result);
}

// Those activations that magnify rounding are tried where they do not.
void Tame(ops::Epilogue& epilogue, const KernelContext& real) {
  const auto activation = static_cast<ops::ElementOp>(epilogue.activation);
  if (real.op->Has(kIsFused) &&
      (activation == ops::ElementOp::kSqrt || activation == ops::ElementOp::kRsqrt))
    epilogue.bounds = {0.5, 4};
}

void ProbeLinear(const KernelContext& real, Probe& probe) {
  auto attrs = Decode<ops::LayerAttrs>(real);
  Tame(attrs.epilogue, real);
  probe.SetOperator(*real.op, attrs);
  ProbeLayer(real, probe, {kProbeRows, kProbeDepth}, {kProbeColumns, kProbeDepth},
             {kProbeRows, kProbeColumns});
}

void ProbeMatmul(const KernelContext& real, Probe& probe) {
  probe.AddInput(kFloat, {2, kProbeRows, kProbeDepth});
  probe.AddInput(kFloat,
                 Decode<ops::MatmulAttrs>(real).b_is_transposed
                     ? Shape{1, kProbeColumns, kProbeDepth}
                     : Shape{1, kProbeDepth, kProbeColumns},
                 -0.1, 0.1);
  probe.SetResult(kFloat, {2, kProbeRows, kProbeColumns});
}

void ProbeDynamicLinear(const KernelContext& real, Probe& probe) {
  probe.AddInput(kFloat, {kProbeRows, kProbeDepth});
  if (DynamicLinear(real).has_nibbles) {
    probe.AddInput(DType::kUInt8, {kProbeColumns, kProbeDepth / 2}, 0, UINT8_MAX);
    probe.AddInput(DType::kBFloat16, {kProbeColumns, kProbeDepth / DynamicLinear::kNibbleGroup},
                   -0.02, 0.02);
  } else {
    probe.AddInput(DType::kInt8, {kProbeColumns, kProbeDepth}, -INT8_MAX, INT8_MAX);
    probe.AddInput(kFloat, {kProbeColumns}, 0, 1e-3);
  }
  probe.AddInput(kFloat, {kProbeColumns});
  if (real.input_count() > DynamicLinear::kAddend)
    probe.AddInput(kFloat, {kProbeRows, kProbeColumns});
  probe.SetResult(kFloat, {kProbeRows, kProbeColumns});
  probe.tolerance = 1e-2;  // a number may round to the next level
}

bool IsDepthwise(const KernelContext& call) {
  return call.input(1).shape.back() == 1 && Decode<ops::ConvolutionAttrs>(call).groups > 1;
}

template <typename Attrs>
void ProbeConvolutionWith(const KernelContext& real, Probe& probe, Attrs attrs) {
  const bool is_depthwise = IsDepthwise(real);
  const int64_t multiplier = real.input(1).shape[0] > attrs.groups ? 2 : 1;
  attrs.groups = is_depthwise ? 12 : std::min<int64_t>(attrs.groups, 2);
  const int64_t channels = is_depthwise ? 1 : 12;
  Shape input = {2};
  Shape weight = {attrs.groups * (is_depthwise ? multiplier : 36)};
  Shape result = {2};
  for (int i = 0; i < attrs.window.size(); ++i) {
    ops::SlidingAxis<>& axis = attrs.window[i];
    Shrink(axis);
    input.Append(5 + i % 2);
    weight.Append(axis.kernel);
    result.Append(real.op == &ops::kTransposedConvolution ? axis.TransposedOutputSize(input.back())
                                                          : axis.OutputSize(input.back()));
  }
  input.Append(attrs.groups * channels);
  weight.Append(channels);
  result.Append(weight[0]);
  probe.SetOperator(*real.op, attrs);
  ProbeLayer(real, probe, input, weight, result);
}

void ProbeConvolution(const KernelContext& real, Probe& probe) {
  if (real.op->Has(kIsQuantizedLayer))
    return ProbeConvolutionWith(real, probe, Decode<ops::QuantizedLayerAttrs>(real));
  auto attrs = Decode<ops::LayerAttrs>(real);
  Tame(attrs.epilogue, real);
  ProbeConvolutionWith(real, probe, attrs);
}

// The output positions that leave one remainder by a transposed convolution's stride meet only some
// taps. Makes the axis that of those positions and taps.
void TakePhase(const ops::WindowAxis& whole, int64_t phase, int axis, GemmArgs& args) {
  const int64_t common = std::gcd(whole.stride, whole.dilation);
  const int64_t step = whole.stride / common;
  int64_t tap = 0;
  while (tap < step && (phase + whole.before - tap * whole.dilation) % whole.stride != 0) ++tap;
  const bool has_taps = tap < std::min(step, whole.kernel);
  args.axes[axis] = {CeilDivide(whole.output - phase, whole.stride),
                     whole.input,
                     1,
                     has_taps ? (phase + whole.before - tap * whole.dilation) / whole.stride : 0,
                     -whole.dilation / common,
                     has_taps ? CeilDivide(whole.kernel - tap, step) : 0};
  args.first_tap += has_taps ? tap * args.tap_pitches[axis] : 0;
  args.tap_pitches[axis] *= std::min(step, whole.kernel);
  args.first_pixel += phase * args.pixel_pitches[axis];
  args.pixel_pitches[axis] *= std::min(whole.stride, whole.output);
}

void RunEachPhase(Lowering& l, const ops::Window& window, const GemmArgs& whole,
                  const Tiling& tiling) {
  const int64_t images = l.call().output().shape[0];
  const int64_t per_tap = l.call().input(1).shape.back();
  const auto phases = [&](int axis) {
    return std::min(window.axes[2 - axis].stride, window.axes[2 - axis].output);
  };
  for (int64_t i = 0; i < phases(0) * phases(1) * phases(2); ++i) {
    GemmArgs args = whole;
    args.rows = images;
    args.depth = per_tap;
    int64_t rest = i;
    for (int axis = 0; axis < 3; rest /= phases(axis++)) {
      TakePhase(window.axes[2 - axis], rest % phases(axis), axis, args);
      args.rows *= args.axes[axis].extent;
      args.depth *= args.axes[axis].taps;
    }
    args.Run(l, tiling);
  }
}

// Gives the rows in int8, and their scales. The layers that share an input share these.
std::pair<Ref, Ref> RoundRows(Lowering& l, const DynamicLinear& layer, bool fours) {
  const int64_t id = l.call().input_ids[0];
  Ref& bytes = l.Shared({-1, id, layer.group()});
  Ref& scales = l.Shared({-2, id, layer.group()});
  if (bytes) return {bytes, scales};
  const int64_t padded = layer.groups() * layer.group();
  bytes = l.Temporary(DType::kInt8, layer.rows * padded);
  scales = l.Temporary(kFloat, layer.rows * layer.groups());
  l.Split({padded > 0 ? layer.rows : 0}, [&](const Box& box) {
    const auto reach = [&](const Ref& ref, int64_t pitch) {
      return Reach{ref, box.first[0] * pitch, box.end[0] * pitch};
    };
    Launch launch = {l.ForTeams("round_rows"), Words().Add(fours, layer.has_nibbles),
                     Words().Add(box.first[0], box.end[0], layer.depth, layer.groups())};
    launch.operands[0] = reach(l.Input(0), layer.depth);
    launch.operands[kResultSlot] = reach(bytes, padded);
    launch.operands[kExtraSlot] = reach(scales, layer.groups());
    launch.groups = CeilDivide(box.size(0) * padded / 8, kThreads);
    return launch;
  });
  return {bytes, scales};
}

}  // namespace

const char* WhyNotLayer(const KernelContext& call) {
  constexpr double kMostPhases = 1024;
  const Operator& op = *call.op;
  if (!op.Has(kIsQuantizedLayer) && call.input(0).type != kFloat)
    return "the GPU has it only for float32";
  if (&op == &ops::kMatmul && call.output().rank() > 2 + GemmArgs::kBatchRank)
    return "it has over 6 dimensions";
  ops::Epilogue epilogue =
      op.Has(kIsLayer) ? Decode<ops::LayerAttrs>(call).epilogue : ops::Epilogue();
  if (&op == &ops::kDynamicLinear) {
    const DynamicLinear layer(call);
    if (layer.rounding.span != 0) return "it rounds all of its input to one scale";
    epilogue = layer.epilogue;
  }
  if (epilogue.activation > static_cast<int>(ops::ElementOp::kHardSwish))
    return "the GPU's layers lack its activation";
  if (&op != &ops::kTransposedConvolution) return nullptr;
  double phases = 1;
  for (const ops::WindowAxis& axis : ops::Window(call).axes)
    phases *= static_cast<double>(axis.stride);
  if (call.input(1).count() == 0) return "it has no weights";
  return phases > kMostPhases ? "its strides multiply to over 1,024" : nullptr;
}

void LowerLinear(Lowering& l) {
  const Lowering::Tried tried(l, ProbeLinear);
  const GemmArgs args = ArgsOf(l);
  args.Run(l, args.TileFloats(l));
}

void LowerMatmul(Lowering& l) {
  const KernelContext& call = l.call();
  const Lowering::Tried tried(l, ProbeMatmul);
  GemmArgs args = ArgsOf(l);
  const int rank = call.output().rank();
  args.rows = call.output().shape[rank - 2];
  if (!Decode<ops::MatmulAttrs>(call).b_is_transposed) {
    args.weight_pitch = 1;
    args.depth_pitch = args.columns;
    args.filter_size = (args.depth - 1) * args.columns + 1;
  }
  const Tensor* operands[] = {&call.input(0), &call.input(1), &call.output()};
  for (int i = 0, axis = rank - 3; axis >= 0; ++i, --axis) {
    args.batch[i] = call.output().shape[axis];
    for (int k = 0; k < 3; ++k) {
      const Shape& shape = operands[k]->shape;
      args.batch_strides[k][i] = shape[axis] == 1 ? 0 : shape.Count(axis + 1, rank);
    }
  }
  args.Run(l, args.TileFloats(l));
}

void LowerConvolution(Lowering& l) {
  const KernelContext& call = l.call();
  const Lowering::Tried tried(l, ProbeConvolution);
  const bool is_static = call.op->Has(kIsQuantizedLayer);
  const bool is_transposed = call.op == &ops::kTransposedConvolution;
  const Shape& weight = call.input(1).shape;
  const int64_t groups = Decode<ops::ConvolutionAttrs>(call).groups;
  const ops::Window window(call);
  GemmArgs args = ArgsOf(l);
  args.depth = args.filter_size = args.weight_pitch = weight.Count(1, weight.rank);
  args.has_window = is_transposed || IsDepthwise(call);
  args.pixel_pitches[0] = 1;
  for (int i = 0; i < 3; ++i) {
    const ops::WindowAxis& axis = window.axes[2 - i];
    args.has_window |= !axis.IsPointwise();
    args.axes[i] = {axis.output, axis.input, axis.stride, -axis.before, axis.dilation, axis.kernel};
    args.tap_pitches[i] = i == 0 ? weight.back() : args.tap_pitches[i - 1] * args.axes[i - 1].taps;
    args.pixel_pitches[i + 1] = args.pixel_pitches[i] * axis.output;
  }
  if (is_static) {
    const auto attrs = Decode<ops::QuantizedLayerAttrs>(call);
    args.input_zero_point = attrs.input_zero_point;
    args.residual_term = attrs.residual;
    args.range = attrs.range;
  }
  if (IsDepthwise(call)) {
    args.multiplier = weight[0] / groups;
  } else {
    args.batch[0] = groups;
    args.channels = args.batch_strides[GemmArgs::kInput][0] = weight.back();
    args.columns = args.batch_strides[GemmArgs::kResult][0] = weight[0] / groups;
    args.batch_strides[GemmArgs::kWeight][0] = args.columns * args.weight_pitch;
  }
  const Tiling tiling = IsDepthwise(call) ? args.TileDepthwise(l)
                        : is_static       ? args.TileBytes(l)
                                          : args.TileFloats(l);
  is_transposed ? RunEachPhase(l, window, args, tiling) : args.Run(l, tiling);
}

void LowerDynamicLinear(Lowering& l) {
  const Lowering::Tried tried(l, ProbeDynamicLinear);
  const DynamicLinear layer(l.call());
  GemmArgs args = ArgsOf(l);
  std::tie(args.input, args.row_scales) =
      RoundRows(l, layer, l.Chooses(layer.depth % 4 == 0 && args.input.IsAligned()));
  args.bias = l.WholeInput(DynamicLinear::kBias);
  args.residual = l.Input(DynamicLinear::kAddend);
  args.weight_scales = l.WholeInput(DynamicLinear::kScales);
  args.epilogue = layer.epilogue;
  args.scale_groups = layer.groups();
  args.group_size = layer.group();
  args.channels = args.input_pitch = layer.groups() * layer.group();
  if (layer.has_nibbles) {
    args.depth = args.input_pitch;
    args.filter_size = args.weight_pitch = args.depth / 2;
    if (!args.weight.IsAligned()) RefuseAsUnfit("some 4-bit weights are not aligned");
  }
  args.Run(l, args.TileBytes(l));
}

}  // namespace tallow::vulkan
