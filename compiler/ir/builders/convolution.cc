#include "compiler/ir/builders/convolution.h"

#include <utility>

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

}  // namespace tallow::compiler
