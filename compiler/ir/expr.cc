// The array operations that builder.h declares.
#include <cmath>
#include <numeric>

#include "compiler/ir/builder.h"
#include "compiler/ir/failure.h"

namespace tallow::compiler {
namespace {

Expr Widened(const Operator& op, Expr x) {
  return Contains(op.types, x.type()) ? x : Cast(x, ComputeType(x.type()));
}

List<int> Identity(int rank) {
  List<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims PickedShape(Expr x, const List<Expr>& indices, int axis) {
  Ensure(axis + indices.size() <= x.shape().size(), "indices fit their tensor");
  Dims positions;
  for (const Expr& index : indices) positions = BroadcastShape(positions, index.shape());
  Dims shape(x.shape().begin(), x.shape().position(axis));
  shape.insert(shape.end(), positions.begin(), positions.end());
  shape.insert(shape.end(), x.shape().position(axis + indices.size()), x.shape().end());
  return shape;
}

List<Expr> WithIndices(List<Expr> inputs, const List<Expr>& indices) {
  for (const Expr& index : indices) inputs.push_back(Cast(index, DType::kInt64));
  return inputs;
}

}  // namespace

DType ComputeType(DType type) {
  if (type == DType::kFloat64 || type == DType::kInt64) return type;
  return IsFloat(type) ? DType::kFloat32 : DType::kInt32;
}

Dims WithSize(Dims shape, int axis, const SymInt& size) {
  shape.at(axis) = size;
  return shape;
}

Dims BroadcastShape(const Dims& a, const Dims& b) {
  Dims shape = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    SymInt& size = shape[shape.size() - shorter.size() + i];
    size = SymInt::Broadcast(size, shorter[i]);
  }
  return shape;
}

List<int> Inverse(const List<int>& order) {
  List<int> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse.at(order[i]) = static_cast<int>(i);
  return inverse;
}

List<int> OrderOf(const Node& permute) {
  const auto order = Decode<ops::PermuteAttrs>(permute).order;
  return {order.begin(), order.end()};
}

Expr Cast(Expr x, DType type) {
  return x.type() == type ? x : x.builder().Emit(ops::kCast, {x}, type, x.shape());
}

Expr Reshape(Expr x, const Dims& shape) {
  return x.shape() == shape ? x : x.builder().Emit(ops::kReshape, {x}, x.type(), shape);
}

Expr Permute(Expr x, const List<int>& order) {
  if (order == Identity(x.rank())) return x;
  Ensure(order.size() == x.shape().size(), "an order has each dimension");
  ops::PermuteAttrs attrs;
  for (const int axis : order) attrs.order.Append(axis);
  return x.builder().Emit(ops::kPermute, {x}, x.type(), attrs.ResultShape(x.shape()), attrs);
}

Expr Expand(Expr x, const Dims& shape) {
  const Expr ranked = WithRank(x, static_cast<int>(shape.size()));
  return ranked.shape() == shape ? ranked
                                 : x.builder().Emit(ops::kExpand, {ranked}, x.type(), shape);
}

Expr Slice(Expr x, int axis, const SymInt& start, const SymInt& length, const SymInt& step) {
  if (start == 0 && step == 1 && length == x.size(axis)) return x;
  return x.builder().Emit(ops::kSlice, {x}, x.type(), WithSize(x.shape(), axis, length),
                          ops::SliceAttrs<SymInt>{axis, start, step});
}

Expr Concat(const List<Expr>& parts, int axis) {
  const Expr first = parts.at(0);
  if (parts.size() == 1) return first;
  SymInt length = 0;
  for (const Expr& part : parts) length = length + part.size(axis);
  return first.builder().Emit(ops::kConcat, parts, first.type(),
                              WithSize(first.shape(), axis, length), ops::AxisAttrs{axis});
}

Expr Pad(Expr x, const Dims& padding, Expr fill) {
  ops::PadAttrs<SymInt> attrs;
  for (size_t i = 0; i < x.shape().size(); ++i)
    attrs.padding.Append({padding[2 * i], padding[2 * i + 1]});
  const Dims shape = attrs.ResultShape(x.shape());
  if (shape == x.shape()) return x;
  return x.builder().Emit(ops::kPad, {x, fill}, x.type(), shape, attrs);
}

Expr Unsqueeze(Expr x, int axis) {
  Ensure(axis >= 0 && axis <= x.rank(), "a new axis is in range");
  Dims shape = x.shape();
  shape.insert(shape.position(axis), 1);
  return Reshape(x, shape);
}

Expr Squeeze(Expr x, int axis) {
  Ensure(axis >= 0 && axis < x.rank(), "an axis is in range");
  Dims shape = x.shape();
  shape.erase_at(axis);
  return Reshape(x, shape);
}

Expr Flatten(Expr x) { return Reshape(x, {Count(x.shape())}); }

Expr WithRank(Expr x, int rank) {
  Dims shape = x.shape();
  shape.insert(shape.begin(), std::max(rank - x.rank(), 0), 1);
  return Reshape(x, shape);
}

Expr AlongAxis(Expr vector, int axis, int rank) {
  return Reshape(vector, WithSize(Dims(rank, 1), axis, Count(vector.shape())));
}

Expr Transpose(Expr x, int a, int b) {
  if (a == b) return x;
  List<int> order = Identity(x.rank());
  std::swap(order.at(a), order.at(b));
  return Permute(x, order);
}

Expr MoveAxis(Expr x, int from, int to) {
  if (from == to) return x;
  Ensure(std::min(from, to) >= 0 && std::max(from, to) < x.rank(), "an axis is in range");
  List<int> order = Identity(x.rank());
  order.erase_at(from);
  order.insert(order.position(to), from);
  return Permute(x, order);
}

Expr Select(Expr x, int axis, const SymInt& index) {
  return Squeeze(Slice(x, axis, index, 1), axis);
}

Expr SliceScatter(Expr x, Expr part, int axis, const SymInt& start, const SymInt& step) {
  return x.builder().Emit(ops::kSliceScatter, {x, part}, x.type(), x.shape(),
                          ops::SliceAttrs<SymInt>{axis, start, step});
}

Expr Index(Expr x, const List<Expr>& indices, int axis, bool wrap) {
  return x.builder().Emit(ops::kIndex, WithIndices({x}, indices), x.type(),
                          PickedShape(x, indices, axis), ops::IndexAttrs{axis, wrap});
}

Expr IndexPut(Expr x, const List<Expr>& indices, Expr updates, int axis, ops::Combine combine,
              bool wrap) {
  const DType type = combine == ops::kReplace ? x.type() : ComputeType(x.type());
  const Expr full = Expand(Cast(updates, type), PickedShape(x, indices, axis));
  return Cast(x.builder().Emit(ops::kIndexPut, WithIndices({Cast(x, type), full}, indices), type,
                               x.shape(), ops::IndexPutAttrs{{axis, wrap}, combine}),
              x.type());
}

Expr Gather(Expr x, Expr index, int axis) {
  return x.builder().Emit(ops::kGather, WithIndices({x}, {index}), x.type(), index.shape(),
                          ops::AxisAttrs{axis});
}

Expr Apply(const Operator& op, Expr x, Attributes attributes) {
  const Expr wide = Widened(op, x);
  return Cast(x.builder().Emit(op, {wide}, wide.type(), x.shape(), std::move(attributes)),
              x.type());
}

Expr Apply(const Operator& op, Expr a, Expr b) {
  const Expr wide = Widened(op, a);
  return Cast(a.builder().Emit(op, {wide, Widened(op, b)}, wide.type(),
                               BroadcastShape(a.shape(), b.shape())),
              a.type());
}

Expr Compare(const Operator& op, Expr a, Expr b) {
  return a.builder().Emit(op, {Widened(op, a), Widened(op, b)}, DType::kBool,
                          BroadcastShape(a.shape(), b.shape()));
}

Expr Reduce(const Operator& op, Expr x, List<int> axes) {
  std::sort(axes.begin(), axes.end());
  Expr result = Widened(op, x);
  for (size_t i = 0; i < axes.size();) {
    ops::ReduceAttrs run = {axes[i], axes[i]};
    for (; i < axes.size() && axes[i] == run.end; ++i) ++run.end;
    result = x.builder().Emit(op, {result}, result.type(), run.ResultShape(result.shape()), run);
  }
  return Cast(result, x.type());
}

Expr Where(Expr condition, Expr a, Expr b) {
  const Dims shape = BroadcastShape(condition.shape(), BroadcastShape(a.shape(), b.shape()));
  return a.builder().Emit(ops::kWhere, {Cast(condition, DType::kBool), a, b}, a.type(), shape);
}

Expr Not(Expr condition) {
  const Expr truth = Cast(condition, DType::kBool);
  return Apply(ops::kBitwiseXor, truth, Like(truth, 1));
}

Expr Clamp(Expr x, double min, double max) { return Apply(ops::kClamp, x, ops::Bounds{min, max}); }

Expr Matmul(Expr a, Expr b, bool b_transposed) {
  const int rank = std::max(a.rank(), b.rank());
  Ensure(std::min(a.rank(), b.rank()) >= 2, "matrices have two dimensions");
  Dims shape = BroadcastShape({a.shape().begin(), a.shape().position(a.rank() - 2)},
                              {b.shape().begin(), b.shape().position(b.rank() - 2)});
  shape.push_back(a.size(-2));
  shape.push_back(b.size(b_transposed ? -2 : -1));
  return a.builder().Emit(ops::kMatmul, {WithRank(a, rank), WithRank(b, rank)}, a.type(), shape,
                          ops::MatmulAttrs{b_transposed});
}

Expr Linear(Expr x, Expr weight, Expr bias) {
  return x.builder().Emit(ops::kLinear, {x, weight, bias}, x.type(),
                          WithSize(x.shape(), x.rank() - 1, weight.size(0)),
                          ops::LayerAttrs<SymInt>());
}

Expr Quantize(Expr x, Scale scale, int64_t min, int64_t max) {
  if (!ops::IsInt8(min) || !ops::IsInt8(max)) Unsupported("its levels do not fit a byte");
  const ops::Int8Range range = {scale.zero_point, static_cast<int>(min), static_cast<int>(max)};
  return x.builder().Emit(ops::kQuantize, {x}, DType::kInt8, x.shape(),
                          ops::QuantizeAttrs{range, scale.scale});
}

Expr Dequantize(Expr q, Scale scale) {
  return q.builder().Emit(ops::kDequantize, {q}, DType::kFloat32, q.shape(),
                          ops::DequantizeAttrs{scale.zero_point, scale.scale});
}

}  // namespace tallow::compiler
