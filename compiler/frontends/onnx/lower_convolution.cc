// Convolution and pooling.
#include "compiler/frontends/onnx/lowering.h"

namespace tallow::compiler::onnx {
namespace {

enum AutoPad : uint8_t { kExplicit, kValid, kSameUpper, kSameLower };

AutoPad AutoPadOf(Call& call) {
  if (call.text("auto_pad").empty()) return kExplicit;
  return static_cast<AutoPad>(
      call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

Dims SpatialSizes(Expr x) { return {x.shape().position(2), x.shape().end()}; }

// As the attributes give it, with no regard to auto_pad.
Window GivenWindow(Call& call, const Dims& kernel) {
  const size_t count = kernel.size();
  const Dims strides = call.integers("strides", Dims(count, 1));
  const Dims dilations = call.integers("dilations", Dims(count, 1));
  const Dims pads = call.integers("pads", Dims(2 * count, 0));
  Window window;
  for (size_t i = 0; i < count; ++i)
    window.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  return window;
}

Results LowerConvolution(Call& call) {
  Expr result = Convolve(call, call.input(), call.input(1), call.input(2));
  if (call.has(3)) result = result + call.input(3);
  if (!call.has("activation")) return result;
  const AttributeProto* given = call.find("activation_params");
  const auto parameter = [&](size_t i) {
    return given != nullptr && i < given->reals.size() ? std::optional(given->reals[i])
                                                       : std::nullopt;
  };
  return Activate(call.text("activation"), result, parameter(0), parameter(1));
}

Results LowerTransposedConvolution(Call& call) {
  const Expr x = call.input();
  const Expr weight = call.input(1);
  call.ignore({"kernel_shape"});
  Window window = GivenWindow(call, SpatialSizes(weight));
  const Dims extra = call.integers("output_padding", Dims(window.size(), 0));
  const Dims wanted = call.integers("output_shape");
  const AutoPad mode = AutoPadOf(call);
  for (size_t i = 0; i < window.size(); ++i) {
    auto& axis = window[i];
    const SymInt& input = x.shape()[2 + i];
    if (mode == kValid) axis.before = axis.after = 0;
    if (!wanted.empty() || mode >= kSameUpper) {
      const SymInt size =
          wanted.empty() ? input * axis.stride : wanted[wanted.size() - window.size() + i];
      const SymInt total = (input - 1) * axis.stride + axis.extent() + extra[i] - size;
      const SymInt cut = Max(total, 0);
      axis.before = mode == kSameUpper ? cut / 2 : cut - cut / 2;
      axis.after = (wanted.empty() ? cut : total) - axis.before;
    }
    axis.after = axis.after - extra[i];
  }
  const SymInt groups = call.integer("group", 1);
  return ToChannelsFirst(
      TransposedConvolution(ToChannelsLast(x), ToChannelsLast(SwapChannels(weight, groups)),
                            call.input(2), groups, window),
      x.rank() - 2);
}

Results LowerCausalConvolution(Call& call) {
  const Expr x = call.input();
  const ops::SlidingAxis<SymInt> axis = {call.input(1).size(2), 1, call.integer("dilation", 1)};
  const SymInt history = axis.extent() - 1;
  const Expr all =
      call.has(3) ? Concat({call.input(3), x}, 2) : Pad(x, {0, 0, 0, 0, history, 0}, Like(x, 0));
  const Expr bias = call.input(2);
  const Expr result =
      x.size(2) == 0
          ? x
          : ToChannelsFirst(Convolution(ToChannelsLast(all), ToChannelsLast(call.input(1)), bias,
                                        x.size(1), {axis}),
                            1);
  const bool activates = call.choice("activation", {"none", "silu", "swish"}) != 0;
  return {activates ? Apply(ops::kSilu, result) : result, Slice(all, 2, x.size(2), history)};
}

Results LowerDeformableConvolution(Call& call) {
  const Expr weight = call.input(1);
  return DeformableConvolution(call.input(), weight, call.input(3), call.integer("group", 1),
                               WindowOf(call, call.input(), SpatialSizes(weight)),
                               {call.input(2), call.input(4), call.integer("offset_group", 1)});
}

List<Expr> Pooled(Call& call, Expr x, Pooling pooling) {
  const Window given = WindowOf(call, x, call.integers("kernel_shape"));
  Window window = given;
  const bool is_same = AutoPadOf(call) >= kSameUpper;
  const bool rounds_up = call.flag("ceil_mode") && !is_same;
  for (size_t i = 0; rounds_up && i < window.size(); ++i)
    window[i] = InCeilMode(window[i], x.shape()[2 + i]);
  // The kernel counts as much padding after an axis as before it, and a dilation's gaps too.
  const auto is_uneven = [](const auto& axis) {
    return axis.before != axis.after || axis.dilation != 1;
  };
  if (pooling.divisor == ops::kCountWithPadding &&
      std::any_of(given.begin(), given.end(), is_uneven)) {
    Dims padding(4, 0);
    for (size_t i = 0; i < window.size(); ++i) {
      padding.insert(padding.end(), {std::exchange(window[i].before, 0), given[i].after});
      window[i].after = window[i].after - given[i].after;
    }
    x = Pad(x, padding, Like(x, 0));
    pooling.divisor = ops::kCountInside;
    List<Expr> results = Pool(ToChannelsLast(x), pooling, window);
    return {ToChannelsFirst(results[0], x.rank() - 2)};
  }
  const Expr image = ToChannelsLast(x);
  List<Expr> results = Pool(image, pooling, window);
  if (is_same) RestateAsSame(results[0], image, window);
  for (Expr& result : results) result = ToChannelsFirst(result, x.rank() - 2);
  return results;
}

Results LowerMaxPool(Call& call) {
  const Expr x = call.input();
  // The integer passes find these steps, and take them away again.
  const std::optional<Scale> bytes = AsInt8Scale(x.type(), 1, x.type() == DType::kUInt8 ? 128 : 0);
  List<Expr> results = Pooled(call, bytes ? DequantizeBytes(x, *bytes) : x,
                              {ops::kMaxPool, ops::kCountInside, call.wants(1)});
  const int least = x.type() == DType::kUInt8 ? 0 : INT8_MIN;
  if (bytes) results[0] = QuantizeBytes(results[0], x.type(), *bytes, least, least + UINT8_MAX);
  const bool is_column_major = call.flag("storage_order");
  if (!call.wants(1)) return results;
  Expr pixel = results[1];
  if (is_column_major) {
    Expr rest = std::exchange(pixel, Like(pixel, 0));
    for (int axis = x.rank() - 1; axis >= 2; --axis) {
      pixel = pixel * x.size(axis) + rest % x.size(axis);
      rest = rest / x.size(axis);
    }
  }
  const Dims planes = WithSize(WithSize(Dims(x.rank(), 1), 0, x.size(0)), 1, x.size(1));
  return {results[0],
          Reshape(call.builder().Iota(Count(planes)), planes) * Count(x.shape(), 2) + pixel};
}

Results LowerLpPool(Call& call) {
  const auto power = static_cast<double>(call.integer("p", 2));
  const Expr powers = Apply(ops::kPower, Apply(ops::kAbs, call.input()), Like(call.input(), power));
  const Expr sums = call.name_has("Global") ? GlobalPool(ops::kSum, powers)
                                            : Pooled(call, powers, {ops::kAveragePool, 1})[0];
  return Apply(ops::kPower, sums, Like(sums, 1 / power));
}

Results LowerUnpool(Call& call) {
  const Expr x = call.input();
  Dims shape = x.shape();
  const Window window = GivenWindow(call, call.integers("kernel_shape"));
  for (size_t i = 0; i < window.size(); ++i)
    shape[2 + i] = window[i].TransposedOutputSize(shape[2 + i]);
  if (call.has(2)) shape = call.sizes(2, {0, kUnbounded});
  const Expr zeros = Full(call.builder(), {Count(shape)}, 0, x.type());
  return Reshape(IndexPut(zeros, {Flatten(call.input(1))}, Flatten(x), 0), shape);
}

Results LowerColumnsToImage(Call& call) {
  const Dims sizes = call.sizes(1, {0, kUnbounded});
  const Window window = GivenWindow(call, call.sizes(2, {1, kUnbounded}));
  Builder& builder = call.builder();
  // For each of the kernel's taps and each window, its pixel in the padded image.
  Expr pixels = Reshape(builder.Integer(0), {1, 1});
  Dims shape;
  for (size_t i = 0; i < window.size(); ++i) {
    const auto& axis = window[i];
    shape.push_back(axis.before + sizes[i] + axis.after);
    const Expr own = AlongAxis(builder.Iota(axis.kernel) * axis.dilation, 1, 4) +
                     builder.Iota(axis.OutputSize(sizes[i])) * axis.stride;
    pixels = Reshape(pixels, {pixels.size(0), 1, pixels.size(1), 1}) * shape.back() + own;
    pixels = Reshape(pixels, {Count(pixels.shape(), 0, 2), Count(pixels.shape(), 2)});
  }
  const Expr x = call.input();
  const Dims planes = {x.size(0), x.size(1) / pixels.size(0), Count(shape)};
  const Expr sums =
      IndexPut(Full(builder, planes, 0, x.type()), {Flatten(pixels)},
               Reshape(x, WithSize(planes, 2, Count(pixels.shape()))), 2, ops::kCombineAdd);
  shape.insert(shape.begin(), {planes[0], planes[1]});
  Expr image = Reshape(sums, shape);
  for (size_t i = 0; i < window.size(); ++i)
    image = Slice(image, static_cast<int>(2 + i), window[i].before, sizes[i]);
  return image;
}

}  // namespace

Window WindowOf(Call& call, Expr x, const Dims& kernel) {
  call.ignore({"kernel_shape"});
  Window window = GivenWindow(call, kernel);
  const AutoPad mode = AutoPadOf(call);
  for (size_t i = 0; i < window.size(); ++i) {
    if (mode == kValid) window[i].before = window[i].after = 0;
    if (mode >= kSameUpper)
      window[i] = WithSamePadding(window[i], x.shape()[2 + i], mode == kSameUpper);
  }
  return window;
}

Expr Convolve(Call& call, Expr x, Expr weight, Expr bias) {
  const Window window = WindowOf(call, x, SpatialSizes(weight));
  const Expr image = ToChannelsLast(x);
  const Expr result =
      Convolution(image, ToChannelsLast(weight), bias, call.integer("group", 1), window);
  if (AutoPadOf(call) >= kSameUpper) RestateAsSame(result, image, window);
  return ToChannelsFirst(result, x.rank() - 2);
}

Expr AveragePool(Call& call, Expr x) {
  const bool counts_padding = call.flag("count_include_pad");
  // Without dilations, PyTorch's exports settle it.
  const Dims dilations = call.integers("dilations", {});
  if (counts_padding && call.flag("ceil_mode") && Count(dilations) != 1)
    Unsupported(
        "with dilations, ceil_mode and count_include_pad, ONNX and ONNX Runtime divide by "
        "different counts");
  return Pooled(
      call, x, {ops::kAveragePool, counts_padding ? ops::kCountWithPadding : ops::kCountInside})[0];
}

Expr GlobalPool(const Operator& op, Expr x) {
  List<int> axes;
  for (int axis = 2; axis < x.rank(); ++axis) axes.push_back(axis);
  return Reduce(op, x, axes);
}

Lowerings ConvolutionLowerings() {
  using C = Call&;
  return {
      {"Conv com.microsoft.FusedConv", LowerConvolution},
      {"ConvTranspose", LowerTransposedConvolution},
      {"CausalConvWithState", LowerCausalConvolution},
      {"DeformConv", LowerDeformableConvolution},
      {"MaxPool", LowerMaxPool},
      {"AveragePool", [](C c) -> Results { return AveragePool(c, c.input()); }},
      {"LpPool GlobalLpPool", LowerLpPool},
      {"GlobalAveragePool", [](C c) -> Results { return GlobalPool(ops::kMean, c.input()); }},
      {"GlobalMaxPool", [](C c) -> Results { return GlobalPool(ops::kMax, c.input()); }},
      {"MaxUnpool", LowerUnpool},
      {"Col2Im", LowerColumnsToImage},
  };
}

}  // namespace tallow::compiler::onnx
