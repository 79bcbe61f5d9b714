// Convolution and pooling. Tallow's are channels-last, so each is wrapped in permutes that the
// layout pass cancels.
#include <cmath>

#include "compiler/import/lowering.h"

namespace tallow::compiler {
namespace {

// Converts between PyTorch's tensors and Tallow's, which always have a batch and at least two
// spatial dimensions.
class Image {
 public:
  Image(AtenCall& call, int spatial, Expr input) : call_(call), spatial_(spatial) {
    x = ToChannelsLast(WithRank(input, spatial + 2));
    const Dims shape = call.shape();
    output_sizes.assign(shape.end() - std::min<ptrdiff_t>(spatial, shape.size()), shape.end());
    if (spatial == 1) ints = {0, 1, 1, 1, 0, 0};
  }

  Expr ToChannelsLast(Expr tensor) const {
    const Expr moved = MoveAxis(tensor, 1, spatial_ + 1);
    return spatial_ == 1 ? Unsqueeze(moved, 1) : moved;
  }

  const Size& input_size(int i) const { return x.size(i - spatial_ - 1); }

  void AddAxis(const Size& kernel, const Size& stride, const Size& dilation, const Size& before,
               const Size& after) {
    ints.insert(ints.end(), {kernel, stride, dilation, before, after});
  }

  Results Emit(const Operator& op, List<Expr> inputs, const Size& channels,
               List<double> floats = {}, bool with_indices = false) {
    Dims shape = {x.size(0)};
    if (spatial_ == 1) shape.emplace_back(1);
    shape.insert(shape.end(), output_sizes.begin(), output_sizes.end());
    shape.push_back(channels);
    std::vector<TensorType> types = {{x.type(), shape}};
    if (with_indices) types.push_back({DType::kInt64, shape});
    inputs.insert(inputs.begin(), x);
    List<Expr> results = call_.builder().EmitAll(op, inputs, types, {ints, std::move(floats)});
    for (Expr& result : results) result = Restore(result);
    return results;
  }

  Expr Restore(Expr result) const {
    return call_.Shaped(MoveAxis(spatial_ == 1 ? Squeeze(result, 1) : result, spatial_ + 1, 1));
  }

  Expr x;
  Dims output_sizes;
  Dims ints = {0};

 private:
  AtenCall& call_;
  int spatial_;
};

// From [in, out / groups, kernel...] to [out, in / groups, kernel...].
Expr SwapChannels(Expr weight, const Size& groups) {
  const Size inputs = weight.size(0) / groups;
  const Expr grouped = Reshape(weight, {groups, inputs, weight.size(1), Count(weight.shape(), 2)});
  return Reshape(Transpose(grouped, 1, 2),
                 WithSize(WithSize(weight.shape(), 0, groups * weight.size(1)), 1, inputs));
}

Results LowerConvolution(AtenCall& call) {
  call.ignore({"benchmark", "deterministic", "allow_tf32"});
  Expr weight = call.promoted("weight");
  const int spatial = weight.rank() - 2;
  const bool transposed = call.flag("transposed", call.name_has("transpose"));
  const bool is_named = call.has("padding") && call.get("padding").kind == Argument::kText;
  const Dims stride = call.sizes("stride", spatial, {1});
  const Dims dilation = call.sizes("dilation", spatial, {1});
  const Dims padding = is_named ? Dims(spatial, 0) : call.sizes("padding", spatial, {0});
  const Dims extra = call.sizes("output_padding", spatial, {0});
  Image image(call, spatial, call.promoted("input"));
  image.ints[0] = call.size("groups", 1);
  for (int i = 0; i < spatial; ++i) {
    const Size& kernel = weight.size(i + 2);
    const Size total =
        is_named && call.text("padding") == "same" ? dilation[i] * (kernel - 1) : padding[i] * 2;
    image.AddAxis(kernel, stride[i], dilation[i], total / 2,
                  total - total / 2 - (transposed ? extra[i] : 0));
  }
  if (transposed) weight = SwapChannels(weight, image.ints[0]);
  return image.Emit(transposed ? ops::kTransposedConvolution : ops::kConvolution,
                    {image.ToChannelsLast(weight), call.promoted("bias")}, weight.size(0),
                    {-HUGE_VAL, HUGE_VAL});
}

int SpatialRank(const AtenCall& call) {
  if (call.name_has("1d")) return 1;
  return call.name_has("2d") ? 2 : 3;
}

Results EmitPool(AtenCall& call, Image& image) {
  const bool is_max = call.name_has("max");
  return image.Emit(is_max ? ops::kMaxPool : ops::kAveragePool, {}, image.x.size(-1), {},
                    is_max && call.is_read(1));
}

Results LowerPool(AtenCall& call) {
  const int spatial = SpatialRank(call);
  const Dims kernel = call.sizes("kernel_size", spatial, {});
  const Dims stride = call.sizes("stride", spatial, kernel);
  const Dims padding = call.sizes("padding", spatial, {0});
  const Dims dilation = call.sizes("dilation", spatial, {1});
  Image image(call, spatial, call.promoted("self"));
  if (call.name_has("avg")) {
    const bool counts_padding = call.flag("count_include_pad", true);
    const int64_t divisor = call.integer("divisor_override");
    if (divisor < 0) image.x = -image.x;
    image.ints[0] = divisor != 0     ? Max(divisor, -Size(divisor))
                    : counts_padding ? ops::kCountWithPadding
                                     : ops::kCountInside;
  }
  for (int i = 0; i < spatial; ++i) {
    const Size reach =
        (image.output_sizes.at(i) - 1) * stride[i] + (kernel[i] - 1) * dilation[i] + 1;
    const Size needed = reach - padding[i] - image.input_size(i);
    image.AddAxis(kernel[i], stride[i], dilation[i], padding[i],
                  call.flag("ceil_mode") ? Max(needed, padding[i]) : padding[i]);
  }
  return EmitPool(call, image);
}

Results LowerAdaptivePool(AtenCall& call) {
  call.ignore({"output_size"});
  const int spatial = SpatialRank(call);
  Image image(call, spatial, call.promoted("self"));
  if (call.name_has("avg") && Count(image.output_sizes) == 1) {
    List<int> axes;
    for (int axis = 1; axis < image.x.rank() - 1; ++axis) axes.push_back(axis);
    return image.Restore(Reduce(ops::kMean, image.x, axes));
  }
  for (int i = 0; i < spatial; ++i) {
    const Size& output = image.output_sizes.at(i);
    const bool is_even =
        output != 0 && image.input_size(i) != 0 && image.input_size(i) % output == 0;
    const Size kernel = is_even ? image.input_size(i) / output : 0;
    image.AddAxis(kernel, is_even ? kernel : 1, 1, 0, 0);
  }
  return EmitPool(call, image);
}

// For each of the kernel's taps and each window, its pixel in the padded image.
struct Columns {
  Columns(AtenCall& call, const Size& height, const Size& width)
      : padding(call.sizes("padding", 2, {})) {
    const Dims kernel = call.sizes("kernel_size", 2, {});
    const Dims dilation = call.sizes("dilation", 2, {});
    const Dims stride = call.sizes("stride", 2, {});
    padded = {height + padding[0] * 2, width + padding[1] * 2};
    const auto along = [&](int i) {
      const Size windows = (padded[i] - dilation[i] * (kernel[i] - 1) - 1) / stride[i] + 1;
      return AlongAxis(call.builder().Iota(kernel[i]) * dilation[i], i, 4) +
             AlongAxis(call.builder().Iota(windows) * stride[i], i + 2, 4);
    };
    const Expr rows = along(0);
    pixels = Flatten(rows * padded[1] + along(1));
  }

  Dims padding;
  Dims padded;
  Expr pixels;
};

Results LowerImageToColumns(AtenCall& call) {
  const Expr x = call.self();
  const Columns columns(call, x.size(-2), x.size(-1));
  const Dims& padding = columns.padding;
  const Expr padded =
      PadWithMode(x, {padding[1], padding[1], padding[0], padding[0]}, "constant", Like(x, 0));
  return call.Shaped(
      Index(Reshape(padded, {Count(x.shape(), 0, x.rank() - 2), Count(columns.padded)}),
            {columns.pixels}, 1));
}

Results LowerColumnsToImage(AtenCall& call) {
  const Dims size = call.sizes("output_size", 2, {});
  const Columns columns(call, size[0], size[1]);
  const Size planes = Count(call.shape(), 0, call.shape().size() - 2);
  const Expr x = Reshape(call.promoted("self"), {planes, columns.pixels.size(0)});
  const Expr sums = IndexPut(Full(call.builder(), {planes, Count(columns.padded)}, 0, x.type()),
                             {columns.pixels}, x, 1, ops::kCombineAdd);
  const Expr padded = Reshape(sums, {planes, columns.padded[0], columns.padded[1]});
  return call.Shaped(
      Slice(Slice(padded, 1, columns.padding[0], size[0]), 2, columns.padding[1], size[1]));
}

}  // namespace

Lowerings ConvolutionLowerings() {
  return {
      {"convolution _convolution conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
       "conv_transpose3d",
       LowerConvolution},
      {"max_pool1d max_pool2d max_pool3d max_pool1d_with_indices max_pool2d_with_indices "
       "max_pool3d_with_indices avg_pool1d avg_pool2d avg_pool3d",
       LowerPool},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d _adaptive_avg_pool2d "
       "_adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
       LowerAdaptivePool},
      {"im2col", LowerImageToColumns},
      {"col2im", LowerColumnsToImage},
  };
}

}  // namespace tallow::compiler
