#include "compiler/ir/builders/convolution.h"

#include <utility>

#include "compiler/ir/builders/resampling.h"

namespace tallow::compiler {

namespace {

ops::WindowAttrs<SymInt> WindowOf(Expr x, const Window& window) {
  if (x.rank() < 4 || x.rank() > 5 || window.size() + 2 > x.shape().size())
    Unsupported("it needs 1 to 3 spatial dimensions");
  ops::WindowAttrs<SymInt> attrs;
  while (attrs.size() + window.size() + 2 < x.shape().size()) attrs.Append();
  for (const auto& axis : window) attrs.Append(axis);
  return attrs;
}

Dims SlidShape(Expr x, const ops::WindowAttrs<SymInt>& window, bool transposed) {
  Dims shape = x.shape();
  for (int i = 0; i < window.size(); ++i) {
    SymInt& size = shape[1 + i];
    size = transposed ? window[i].TransposedOutputSize(size) : window[i].OutputSize(size);
  }
  return shape;
}

Expr Convolve(const Operator& op, Expr x, Expr weight, Expr bias, const SymInt& groups,
              const Window& window) {
  const ops::LayerAttrs<SymInt> attrs = {{groups, WindowOf(x, window)}};
  const Dims shape = SlidShape(x, attrs.window, &op == &ops::kTransposedConvolution);
  return x.builder().Emit(op, {x, weight, bias}, x.type(),
                          WithSize(shape, x.rank() - 1, weight.size(0)), attrs);
}

List<Expr> EmitPool(Expr x, const Pooling& pooling, const ops::WindowAttrs<SymInt>& window,
                    const Dims& shape) {
  std::vector<TensorType> types = {{x.type(), shape}};
  if (pooling.with_indices) types.push_back({DType::kInt64, shape});
  return x.builder().EmitAll(pooling.op, {x}, types,
                             Encode(pooling.op, ops::PoolAttrs<SymInt>{pooling.divisor, window}));
}

}  // namespace

Expr ToChannelsLast(Expr x) {
  const Expr moved = MoveAxis(x, 1, x.rank() - 1);
  return x.rank() == 3 ? Unsqueeze(moved, 1) : moved;
}

Expr ToChannelsFirst(Expr x, int spatial_rank) {
  return MoveAxis(spatial_rank == 1 ? Squeeze(x, 1) : x, spatial_rank + 1, 1);
}

Expr SwapChannels(Expr weight, const SymInt& groups) {
  const SymInt inputs = weight.size(0) / groups;
  const Expr grouped = Reshape(weight, {groups, inputs, weight.size(1), Count(weight.shape(), 2)});
  return Reshape(Transpose(grouped, 1, 2),
                 WithSize(WithSize(weight.shape(), 0, groups * weight.size(1)), 1, inputs));
}

ops::SlidingAxis<SymInt> InCeilMode(ops::SlidingAxis<SymInt> axis, const SymInt& input) {
  const SymInt room = axis.before + input + axis.after - axis.extent();
  const SymInt steps =
      Min((room + axis.stride - 1) / axis.stride, (axis.before + input - 1) / axis.stride);
  axis.after = Max(steps * axis.stride + axis.extent() - axis.before - input, axis.after);
  return axis;
}

Expr Convolution(Expr x, Expr weight, Expr bias, const SymInt& groups, const Window& window) {
  return Convolve(ops::kConvolution, x, weight, bias, groups, window);
}

Expr TransposedConvolution(Expr x, Expr weight, Expr bias, const SymInt& groups,
                           const Window& window) {
  return Convolve(ops::kTransposedConvolution, x, weight, bias, groups, window);
}

List<Expr> Pool(Expr x, const Pooling& pooling, const Window& window) {
  const ops::WindowAttrs<SymInt> attrs = WindowOf(x, window);
  return EmitPool(x, pooling, attrs, SlidShape(x, attrs, false));
}

List<Expr> AdaptivePool(Expr x, const Pooling& pooling, const Dims& sizes) {
  if (&pooling.op == &ops::kAveragePool && Count(sizes) == 1) {
    List<int> axes;
    for (int axis = 1; axis < x.rank() - 1; ++axis) axes.push_back(axis);
    return {Reduce(ops::kMean, x, axes)};
  }
  Dims shape = x.shape();
  Window window;
  for (const SymInt& output : sizes) {
    const SymInt input =
        std::exchange(shape[shape.size() - 1 - sizes.size() + window.size()], output);
    const bool is_even = output != 0 && input != 0 && input % output == 0;
    window.push_back({is_even ? input / output : 0, is_even ? input / output : 1});
  }
  return EmitPool(x, pooling, WindowOf(x, window), shape);
}

ops::SlidingAxis<SymInt> WithSamePadding(ops::SlidingAxis<SymInt> axis, const SymInt& input,
                                         bool favours_end) {
  const SymInt total = Max(axis.extent() - 1 - (input - 1) % axis.stride, 0);
  axis.before = favours_end ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
  return axis;
}

void RestateAsSame(Expr result, Expr x, const Window& window) {
  const int first = x.rank() - 1 - static_cast<int>(window.size());
  Dims sizes;
  for (const auto& axis : window)
    sizes.push_back((x.size(first + static_cast<int>(sizes.size())) + axis.stride - 1) /
                    axis.stride);
  RestateSizes(result, first, sizes);
}

// Gathers each window's samples, which a pointwise convolution then weighs.
Expr DeformableConvolution(Expr x, Expr weight, Expr bias, const SymInt& groups,
                           const Window& window, const Deformation& deformation) {
  Builder& builder = x.builder();
  const Dims sizes = {deformation.offsets.size(2), deformation.offsets.size(3)};
  const SymInt& parts = deformation.groups;
  const SymInt images = x.size(0) * parts;
  const SymInt taps = weight.size(2) * weight.size(3);
  const SymInt pixels = Count(sizes);
  // Points are ordered [pixel, tap].
  const auto points = [&](Expr by_tap) {
    return Reshape(Transpose(Reshape(by_tap, {images, taps, pixels}), 1, 2),
                   {images, pixels * taps});
  };
  const Expr offsets = Reshape(deformation.offsets, {images, taps, 2, pixels});
  const auto places = [&](int axis) {
    const Expr corner =
        AlongAxis(builder.Iota(sizes[axis]) * window[axis].stride - window[axis].before, axis, 4);
    const Expr tap =
        AlongAxis(builder.Iota(weight.size(2 + axis)) * window[axis].dilation, 2 + axis, 4);
    const Expr plain = Expand(corner + tap, {sizes[0], sizes[1], weight.size(2), weight.size(3)});
    return Cast(Flatten(plain), x.type()) + points(Select(offsets, 2, axis));
  };
  const Expr mask = deformation.mask ? points(deformation.mask) : Expr();
  const Expr planes = ToChannelsLast(Reshape(x, {images, x.size(1) / parts, x.size(2), x.size(3)}));
  const Expr rows = places(0);
  const Expr samples = SamplePixels(planes, rows, places(1), mask);
  const Expr by_pixel =
      Permute(Reshape(samples, {x.size(0), parts, pixels * taps, planes.size(3)}), {0, 2, 1, 3});
  const Expr by_group =
      Transpose(Reshape(by_pixel, {x.size(0) * pixels, taps, groups, weight.size(1)}), 1, 2);
  const Expr filters =
      Reshape(ToChannelsLast(weight), {weight.size(0), 1, 1, taps * weight.size(1)});
  const Expr windows = Reshape(by_group, {x.size(0), sizes[0], sizes[1], taps * x.size(1)});
  return ToChannelsFirst(Convolution(windows, filters, bias, groups, Window(2)), 2);
}

}  // namespace tallow::compiler
