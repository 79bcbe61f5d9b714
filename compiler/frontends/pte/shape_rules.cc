#include "compiler/frontends/pte/operators.h"
#include "compiler/ir/builders/convolution.h"
#include "compiler/ir/builders/movement.h"

namespace tallow::compiler::pte {
namespace {

List<int> AxesOf(const Operands& operands, int rank) {
  List<int> axes;
  for (const SymInt& axis : operands.sizes("dim")) axes.push_back(WrapAxis(FixedValue(axis), rank));
  return axes;
}

}  // namespace

List<Dims> LikeFirst(const Operands& operands, size_t count) {
  return List<Dims>(count, operands.first().shape());
}

List<Dims> LikeIndex(const Operands& operands, size_t /*count*/) {
  return {operands["index"].value.shape()};
}

// Along one axis, there are k elements, one for each index, or else half.
List<Dims> PickedShapes(const Operands& operands, size_t count) {
  const Expr x = operands.first();
  if (x.rank() == 0) return LikeFirst(operands, count);
  const int axis = AxesOf(operands, x.rank())[0];
  const SymInt length = operands.has("k")       ? operands.sizes("k")[0]
                        : operands.has("index") ? Count(operands["index"].value.shape())
                                                : x.size(axis) / 2;
  return List<Dims>(count, WithSize(x.shape(), axis, length));
}

List<Dims> ShuffledShape(const Operands& operands, size_t /*count*/) {
  Dims shape = operands.first().shape();
  const bool grows = operands.has("upscale_factor");
  const SymInt factor = operands.integer(grows ? "upscale_factor" : "downscale_factor");
  const size_t channels = shape.size() - 3;
  shape[channels] = grows ? shape[channels] / (factor * factor) : shape[channels] * factor * factor;
  for (size_t axis = channels + 1; axis < shape.size(); ++axis)
    shape[axis] = grows ? shape[axis] * factor : shape[axis] / factor;
  return {shape};
}

List<Dims> GivenSize(const Operands& operands, size_t /*count*/) {
  return {operands.sizes("size")};
}

List<Dims> ViewShape(const Operands& operands, size_t /*count*/) {
  return {ReshapeInferring(operands.first(), operands.sizes("size")).shape()};
}

List<Dims> ExpandedShape(const Operands& operands, size_t /*count*/) {
  Dims shape = operands.sizes("size");
  const Expr x = WithRank(operands.first(), static_cast<int>(shape.size()));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shape[axis] == -1 ? x.shape()[axis] : shape[axis];
  return {shape};
}

List<Dims> UnsqueezedShape(const Operands& operands, size_t /*count*/) {
  return {Unsqueeze(operands.first(), AxesOf(operands, operands.first().rank() + 1)[0]).shape()};
}

List<Dims> SqueezedShape(const Operands& operands, size_t /*count*/) {
  const Expr x = operands.first();
  List<int> axes = AxesOf(operands, x.rank());
  axes.erase(std::remove_if(axes.begin(), axes.end(),
                            [&](int axis) { return x.rank() == 0 || x.size(axis) != 1; }),
             axes.end());
  return {DropAxes(x, axes).shape()};
}

List<Dims> ReducedShape(const Operands& operands, size_t count) {
  const Expr x = operands.first();
  const List<int> axes = AxesOf(operands, x.rank());
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes.empty() && std::count(axes.begin(), axes.end(), axis) == 0) {
      shape.push_back(x.size(axis));
    } else if (operands.sizes("keepdim") == Dims{1}) {
      shape.emplace_back(1);
    }
  }
  return List<Dims>(count, shape);
}

List<Dims> RangeShape(const Operands& operands, size_t /*count*/) {
  const Expr end = operands["end"].value;
  const auto given = [&](const char* name, int fallback) {
    return operands.has(name) ? operands[name].value : Like(end, fallback);
  };
  List<Expr> all = {given("start", 0), end, given("step", 1)};
  const bool is_real =
      std::any_of(all.begin(), all.end(), [](const Expr& x) { return IsFloat(x.type()); });
  for (Expr& x : all) x = Cast(x, is_real ? DType::kFloat64 : DType::kInt64);
  return {Range(operands.known, all[0], all[1], all[2]).shape()};
}

List<Dims> WindowShape(const Operands& operands, size_t count) {
  Dims shape = operands.first().shape();
  const bool is_transposed = operands.sizes("transposed") == Dims{1};
  Dims kernel = operands.sizes("kernel_size");
  if (kernel.size() == 1) kernel.push_back(SymInt(kernel[0]));
  if (operands.has("weight")) {
    const Dims& weight = operands["weight"].value.shape();
    kernel.assign(weight.position(2), weight.end());
    shape[1] = is_transposed ? weight[1] * operands.integer("groups") : weight[0];
  }
  for (size_t i = 0; i < kernel.size(); ++i) {
    const auto setting = [&](const char* name, const SymInt& fallback) {
      const Dims given = operands.sizes(name);
      return given.empty() ? fallback : given[std::min(i, given.size() - 1)];
    };
    ops::SlidingAxis<SymInt> axis = {kernel[i], setting("stride", kernel[i]),
                                     setting("dilation", 1), setting("padding", 0),
                                     setting("padding", 0)};
    SymInt& size = shape[shape.size() - kernel.size() + i];
    if (operands.sizes("ceil_mode") == Dims{1}) axis = InCeilMode(axis, size);
    size = is_transposed ? axis.TransposedOutputSize(size) + setting("output_padding", 0)
                         : axis.OutputSize(size);
  }
  return List<Dims>(count, shape);
}

List<Dims> ResizedShape(const Operands& operands, size_t /*count*/) {
  Dims shape = operands.first().shape();
  const Dims sizes = operands.sizes("output_size");
  for (size_t i = 0; i < 2; ++i) {
    SymInt& size = shape[shape.size() - 2 + i];
    if (!sizes.empty()) {
      size = sizes[i];
      continue;
    }
    const Expr factor = operands["scale_factors"].items[i].value;
    size = operands.known.Read(Cast(factor * size, DType::kInt64), {0, kUnbounded})[0];
  }
  return {shape};
}

List<Dims> SplitShapes(const Operands& operands, size_t count) {
  const Expr x = operands.first();
  const int axis = AxesOf(operands, x.rank())[0];
  Dims lengths = operands.sizes("split_sizes");
  if (operands.has("split_size")) {
    lengths.assign(count, operands.sizes("split_size")[0]);
    lengths.back() = x.size(axis) - lengths[0] * static_cast<int64_t>(count - 1);
  }
  List<Dims> shapes;
  for (const SymInt& length : lengths) shapes.push_back(WithSize(x.shape(), axis, length));
  return shapes;
}

// The result, and two statistics.
List<Dims> NormShapes(const Operands& operands, size_t /*count*/) {
  Dims shape = operands.first().shape();
  for (size_t i = 0; i < operands.sizes("normalized_shape").size(); ++i)
    shape[shape.size() - 1 - i] = 1;
  if (operands.has("group")) shape = {shape[0], operands.integer("group")};
  return {operands.first().shape(), shape, shape};
}

}  // namespace tallow::compiler::pte
