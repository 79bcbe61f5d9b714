// Convolution, pooling, matrix products and resizing.
#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/algebra.h"
#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler::tflite {
namespace {

// Whether the weight alone is quantized, so that LiteRT rounds the input as it runs.
bool IsHybrid(Call& call) {
  if (IsQuantized(call.tensor(0)) || !IsQuantized(call.tensor(1))) return false;
  if (call.stored(1).type() != DType::kInt8)
    Unsupported("its input is float, and its weights are not int8");
  return call.stored(1).value()->constant.has_value();
}

// Calls the function with the window, after padding that.
Expr Slide(Expr x, Window window, bool is_valid, const std::function<Expr(const Window&)>& apply) {
  for (size_t i = 0; i < window.size() && !is_valid; ++i)
    window[i] = WithSamePadding(window[i], x.shape()[1 + i]);
  const Expr result = apply(window);
  if (!is_valid) RestateAsSame(result, x, window);
  return result;
}

template <typename Options>
Expr Convolve(Call& call, Expr weight, Window window = {}) {
  const auto& options = call.options<Options>();
  const Expr x = call.input();
  const Expr bias = call.input(2);
  window.push_back({weight.size(-3), options.stride_y(), options.dilation_y()});
  window.push_back({weight.size(-2), options.stride_x(), options.dilation_x()});
  call.builder().module().origins.back().rounds_input = IsHybrid(call);
  // The number of channels is the weight's, even if the input's is free.
  const SymInt groups = x.size(-1).is_constant() ? x.size(-1) / weight.size(-1)
                        : weight.size(-1) == 1   ? weight.size(0)
                                                 : 1;
  return Activate(options.activation(),
                  Slide(x, window, options.is_valid() != 0, [&](const Window& padded) {
                    return Convolution(x, weight, bias, groups, padded);
                  }));
}

Results LowerConvolution3D(Call& call) {
  const auto& options = call.options<file::Convolution3D>();
  const Expr weight = MoveAxis(call.input(1), 4, 0);
  return Convolve<file::Convolution3D>(
      call, weight, {{weight.size(1), options.stride_z(), options.dilation_z()}});
}

Results LowerTransposedConvolution(Call& call) {
  const Dims shape = call.sizes(0, {0, kUnbounded});
  const Dims sizes(shape.position(1), shape.position(shape.size() - 1));
  const auto lower = [&](const auto& options, Expr weight, const Window& window) {
    return Activate(options.activation(),
                    ConvolveTransposed(call.input(2), weight, call.input(3), window,
                                       options.is_valid() == 0, sizes));
  };
  if (call.name_has("3D")) {
    const auto& options = call.options<file::Convolution3D>();
    return lower(options, MoveAxis(call.input(1), 3, 0),
                 {{0, options.stride_z(), options.dilation_z()},
                  {0, options.stride_y(), options.dilation_y()},
                  {0, options.stride_x(), options.dilation_x()}});
  }
  const auto& options = call.options<file::Transposed>();
  return lower(options, call.input(1), {{0, options.stride_y()}, {0, options.stride_x()}});
}

Results LowerPool(Call& call) {
  const auto& options = call.options<file::Pooling>();
  const bool is_l2 = call.name_has("L2");
  const Expr x = is_l2 ? call.input() * call.input() : call.input();
  const Window window = {{options.height(), options.stride_y()},
                         {options.width(), options.stride_x()}};
  const bool is_global =
      options.is_valid() != 0 && x.size(1) == options.height() && x.size(2) == options.width();
  const Pooling pooling = {call.name_has("MAX") ? ops::kMaxPool : ops::kAveragePool};
  const Expr result =
      is_global ? AdaptivePool(x, pooling, {1, 1})[0]
                : Slide(x, window, options.is_valid() != 0,
                        [&](const Window& padded) { return Pool(x, pooling, padded)[0]; });
  return Activate(options.activation(), is_l2 ? Apply(ops::kSqrt, result) : result);
}

Expr HybridLinear(Call& call, Expr x, Expr levels, Expr bias) {
  const GroupedLevels weight =
      call.importer().tensors().Matrix(call.scope().graph, call.tensor(1), levels);
  return weight.SuitsIntegerKernels() ? IntegerLinear(x, weight, bias)
                                      : Linear(x, weight.Dequantized(), bias);
}

Results LowerFullyConnected(Call& call) {
  const auto& options = call.options<file::FullyConnected>();
  if (options.weight_format() != 0) Unsupported("its weights are shuffled");
  Expr x = call.input();
  const Expr levels = call.stored(1);
  if (!options.keeps_rank()) x = ReshapeInferring(x, {-1, levels.size(1)});
  const Expr bias = call.has(2) ? Flatten(call.input(2)) : Expr();
  return Activate(options.activation(), IsHybrid(call) ? HybridLinear(call, x, levels, bias)
                                                       : Linear(x, call.input(1), bias));
}

Results LowerBatchMatmul(Call& call) {
  const auto& options = call.options<file::TwoFlags>();
  const Expr x = options.first() ? MatrixTranspose(call.input()) : call.input();
  const Expr levels = call.stored(1);
  if (IsHybrid(call) && Count(levels.shape(), 0, levels.rank() - 2) == 1 &&
      ScaleOf(call.tensor(1))) {
    const Expr matrix = Reshape(levels, {levels.size(-2), levels.size(-1)});
    return HybridLinear(call, WithRank(x, levels.rank()),
                        options.second() ? matrix : Transpose(matrix, 0, 1), {});
  }
  const DType type = ComputeType(x.type());
  return Matmul(Cast(x, type), Cast(call.input(1), type), options.second());
}

Results LowerResize(Call& call) {
  const bool is_nearest = call.name_has("NEAREST");
  const bool aligns = is_nearest ? call.options<file::TwoFlags>().first()
                                 : call.options<file::Bilinear>().aligns_corners();
  const bool has_halves = is_nearest ? call.options<file::TwoFlags>().second()
                                     : call.options<file::Bilinear>().has_half_pixels();
  if (aligns && has_halves) Unsupported("it both aligns corners and has half pixels");
  Sampling sampling = {is_nearest ? Sampling::kNearest : Sampling::kLinear, Sampling::kAsymmetric,
                       Sampling::kDown};
  if (has_halves) sampling.grid = is_nearest ? Sampling::kCentres : Sampling::kHalfPixel;
  if (aligns) sampling = {sampling.filter, Sampling::kCorners, Sampling::kHalfUp};
  sampling.multiplies = true;
  const Dims sizes = call.sizes(1, {1, kUnbounded});
  return Resample(Resample(call.input(), 2, sizes[1], sampling), 1, sizes[0], sampling);
}

}  // namespace

Expr ConvolveTransposed(Expr x, Expr weight, Expr bias, Window window, bool is_same,
                        const Dims& sizes) {
  for (size_t i = 0; i < window.size(); ++i) {
    auto& axis = window[i];
    axis.kernel = weight.shape()[1 + i];
    if (is_same) axis.before = WithSamePadding(axis, sizes[i]).before;
    axis.after = axis.TransposedOutputSize(x.shape()[1 + i]) - sizes[i];
  }
  return TransposedConvolution(x, weight, bias, 1, window);
}

Lowerings LayerLowerings() {
  using C = Call&;
  return {
      {"CONV_2D", [](C c) -> Results { return Convolve<file::Convolution>(c, c.input(1)); }},
      {"DEPTHWISE_CONV_2D",
       [](C c) -> Results { return Convolve<file::Depthwise>(c, Transpose(c.input(1), 0, 3)); }},
      {"CONV_3D", LowerConvolution3D},
      {"TRANSPOSE_CONV CONV_3D_TRANSPOSE", LowerTransposedConvolution},
      {"AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", LowerPool},
      {"FULLY_CONNECTED", LowerFullyConnected},
      {"BATCH_MATMUL", LowerBatchMatmul},
      {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", LowerResize},
  };
}

}  // namespace tallow::compiler::tflite
