// Convolution and pooling.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr ImageOf(AtenCall& call, const char* name, int spatial) {
  return ToChannelsLast(WithRank(call.promoted(name), spatial + 2));
}

Dims RecordedSizes(const AtenCall& call, int spatial) {
  const Dims shape = call.shape();
  return {shape.position(shape.size() - spatial), shape.end()};
}

Results Restored(AtenCall& call, List<Expr> results, int spatial) {
  const Dims sizes = RecordedSizes(call, spatial);
  // Other nodes are recorded with PyTorch's formulas. A reshape to those would keep permutes apart.
  if (results[0].value()->producer->Has(kHasWindow))
    RestateSizes(results[0], results[0].rank() - 1 - spatial, sizes);
  for (Expr& result : results) result = call.Shaped(ToChannelsFirst(result, spatial));
  return results;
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
  const Expr x = ImageOf(call, "input", spatial);
  const SymInt groups = call.size("groups", 1);
  Window window;
  for (int i = 0; i < spatial; ++i) {
    const SymInt& kernel = weight.size(i + 2);
    const SymInt total =
        is_named && call.text("padding") == "same" ? dilation[i] * (kernel - 1) : padding[i] * 2;
    window.push_back({kernel, stride[i], dilation[i], total / 2,
                      total - total / 2 - (transposed ? extra[i] : 0)});
  }
  weight = ToChannelsLast(transposed ? SwapChannels(weight, groups) : weight);
  const auto convolve = transposed ? TransposedConvolution : Convolution;
  return Restored(call, {convolve(x, weight, call.promoted("bias"), groups, window)}, spatial);
}

int SpatialRank(const AtenCall& call) {
  if (call.name_has("1d")) return 1;
  return call.name_has("2d") ? 2 : 3;
}

Pooling PoolingOf(const AtenCall& call) {
  const bool is_max = call.name_has("max");
  return {is_max ? ops::kMaxPool : ops::kAveragePool, ops::kCountInside, is_max && call.is_read(1)};
}

Results LowerPool(AtenCall& call) {
  const int spatial = SpatialRank(call);
  const Dims kernel = call.sizes("kernel_size", spatial, {});
  const Dims stride = call.sizes("stride", spatial, kernel);
  const Dims padding = call.sizes("padding", spatial, {0});
  const Dims dilation = call.sizes("dilation", spatial, {1});
  Expr x = ImageOf(call, "self", spatial);
  Pooling pooling = PoolingOf(call);
  if (call.name_has("avg")) {
    const bool counts_padding = call.flag("count_include_pad", true);
    const int64_t divisor = call.integer("divisor_override");
    if (divisor < 0) x = -x;
    pooling.divisor = divisor != 0     ? Max(divisor, -SymInt(divisor))
                      : counts_padding ? ops::kCountWithPadding
                                       : ops::kCountInside;
  }
  Window window;
  for (int i = 0; i < spatial; ++i) {
    const ops::SlidingAxis<SymInt> axis = {kernel[i], stride[i], dilation[i], padding[i],
                                           padding[i]};
    window.push_back(call.flag("ceil_mode") ? InCeilMode(axis, x.size(i - spatial - 1)) : axis);
  }
  return Restored(call, Pool(x, pooling, window), spatial);
}

Results LowerAdaptivePool(AtenCall& call) {
  call.ignore({"output_size"});
  const int spatial = SpatialRank(call);
  const Expr x = ImageOf(call, "self", spatial);
  return Restored(call, AdaptivePool(x, PoolingOf(call), RecordedSizes(call, spatial)), spatial);
}

Results LowerUnpool(AtenCall& call) {
  call.ignore({"output_size", "stride", "padding"});
  const Expr x = call.self();
  const size_t leading = x.rank() - SpatialRank(call);
  const Dims planes = {Count(x.shape(), 0, leading), Count(x.shape(), leading)};
  const Expr zeros = Full(call.builder(), {planes[0], Count(call.shape(), leading)}, 0, x.type());
  return call.Shaped(Scatter(zeros, Reshape(call.tensor("indices"), planes), Reshape(x, planes), 1,
                             ops::kReplace));
}

// Each plane has windows of its own, which its samples place.
Results LowerFractionalPool(AtenCall& call) {
  call.ignore({"output_size"});
  Builder& builder = call.builder();
  const int spatial = SpatialRank(call);
  const Expr x = call.promoted("self");
  const Dims kernel = call.sizes("kernel_size", spatial, {});
  const Dims sizes = RecordedSizes(call, spatial);
  const SymInt planes = Count(x.shape(), 0, x.rank() - spatial);
  const Expr samples = Reshape(call.promoted("random_samples"), {planes, spatial});
  Expr corners = Full(builder, {planes, 1}, 0, DType::kInt64);
  Expr taps = builder.Iota(1);
  for (int i = 0; i < spatial; ++i) {
    const SymInt& length = x.size(i - spatial);
    const Expr sample = Slice(samples, 1, spatial == 2 ? 1 - i : i, 1);
    const Expr step = Like(x, length - kernel[i]) / Max(sizes[i] - 1, 1);
    const Expr index = builder.Iota(sizes[i]);
    const Expr starts = Cast((Cast(index, x.type()) + sample) * step, DType::kInt64) -
                        Cast(sample * step, DType::kInt64);
    const Expr placed = Where(index == sizes[i] - 1, Like(index, length - kernel[i]), starts);
    corners = Reshape(Unsqueeze(corners * length, 2) + Unsqueeze(placed, 1),
                      {planes, Count(sizes, 0, i + 1)});
    taps = Flatten(Unsqueeze(taps * length, 1) + builder.Iota(kernel[i]));
  }
  const Expr pixels = Unsqueeze(corners, 2) + taps;
  const Expr flat = Reshape(x, {planes, Count(x.shape(), x.rank() - spatial)});
  const Expr values =
      Reshape(Gather(flat, Reshape(pixels, {planes, Count(pixels.shape(), 1)}), 1), pixels.shape());
  return {call.Shaped(Reduce(ops::kMax, values, {2})),
          call.Shaped(Gather(pixels, ArgExtreme(values, 2, true), 2))};
}

Results LowerTimeFirstConvolution(AtenCall& call) {
  const Expr x = Unsqueeze(Transpose(call.promoted("self"), 0, 1), 1);
  const Expr weight = Unsqueeze(Permute(call.promoted("weight"), {2, 0, 1}), 1);
  const SymInt padding = call.size("pad");
  return Transpose(Squeeze(Convolution(x, weight, call.promoted("bias"), 1,
                                       {{weight.size(2), 1, 1, padding, padding}}),
                           1),
                   0, 1);
}

// For each of the kernel's taps and each window, its pixel in the padded image.
struct Columns {
  Columns(AtenCall& call, const SymInt& height, const SymInt& width)
      : padding(call.sizes("padding", 2, {})) {
    const Dims kernel = call.sizes("kernel_size", 2, {});
    const Dims dilation = call.sizes("dilation", 2, {});
    const Dims stride = call.sizes("stride", 2, {});
    padded = {height + padding[0] * 2, width + padding[1] * 2};
    const auto along = [&](int i) {
      const SymInt windows = (padded[i] - dilation[i] * (kernel[i] - 1) - 1) / stride[i] + 1;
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
  const Expr padded = PadLastAxes(x, {padding[1], padding[1], padding[0], padding[0]},
                                  PadMode::kConstant, Like(x, 0));
  return call.Shaped(
      Index(Reshape(padded, {Count(x.shape(), 0, x.rank() - 2), Count(columns.padded)}),
            {columns.pixels}, 1));
}

Results LowerColumnsToImage(AtenCall& call) {
  const Dims size = call.sizes("output_size", 2, {});
  const Columns columns(call, size[0], size[1]);
  const SymInt planes = Count(call.shape(), 0, call.shape().size() - 2);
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
      {"max_unpool2d max_unpool3d", LowerUnpool},
      {"fractional_max_pool2d fractional_max_pool3d", LowerFractionalPool},
      {"conv_tbc", LowerTimeFirstConvolution},
      {"im2col", LowerImageToColumns},
      {"col2im", LowerColumnsToImage},
  };
}

}  // namespace tallow::compiler
