// Operators that make tensors, tell their shapes or move their elements.
#include "compiler/frontends/onnx/lowering.h"
#include "compiler/ir/elements.h"

namespace tallow::compiler::onnx {
namespace {

constexpr Interval kSizes = {0, kUnbounded};

Results LowerConstant(Call& call) {
  Builder& builder = call.builder();
  for (const char* name : {"value", "sparse_value"}) {
    if (call.has(name) && call.find(name)->tensor != nullptr)
      return call.importer().Constant(*call.find(name)->tensor, builder);
  }
  if (call.has("value_int")) return builder.Integer(call.integer("value_int"));
  if (call.has("value_float")) return builder.Real(call.real("value_float"), DType::kFloat32);
  if (call.has("value_ints")) return TensorOfSizes(builder, call.integers("value_ints"));
  if (!call.has("value_floats")) Unsupported("it holds no numbers");
  const std::vector<double>& reals = call.find("value_floats")->reals;
  return builder.Constant(DType::kFloat32, {static_cast<int64_t>(reals.size())},
                          DataOf(std::vector<float>(reals.begin(), reals.end())));
}

Results LowerConstantOfShape(Call& call) {
  const AttributeProto* value = call.find("value");
  Item item = value != nullptr && value->tensor != nullptr
                  ? call.importer().Constant(*value->tensor, call.builder())
                  : call.builder().Real(0, DType::kFloat32);
  item.tensor = Expand(Reshape(call.builder()(item.tensor), {}), call.sizes(0, kSizes)).value();
  return item;
}

Results LowerRange(Call& call) {
  return Range(call.known(), call.input(), call.input(1), call.input(2));
}

Results LowerEye(Call& call) {
  const Expr x = call.input();
  const Expr rows = Unsqueeze(call.builder().Iota(x.size(0)), 1) + SymInt(call.integer("k"));
  return Cast(rows == call.builder().Iota(x.size(1)),
              call.has("dtype") ? TypeOf(call.integer("dtype")) : x.type());
}

Results LowerShape(Call& call) {
  const Dims shape = call.input().shape();
  const auto rank = static_cast<int64_t>(shape.size());
  const int64_t start = SliceEnd(call.integer("start"), rank).constant();
  const int64_t end = std::max(SliceEnd(call.integer("end", rank), rank).constant(), start);
  return TensorOfSizes(call.builder(), {shape.position(start), shape.position(end)});
}

Results LowerReshape(Call& call) {
  const Expr x = call.input();
  const bool zero_copies = !call.flag("allowzero");
  const bool is_known = call.known().Sizes(call.input(1)).has_value();
  Dims shape = call.sizes(1, {-1, kUnbounded});
  SymInt others = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    SymInt& size = shape[axis];
    if (zero_copies && (size == 0 || (!is_known && axis < x.shape().size())))
      size = size + IsEqual(size, 0) * x.shape()[axis];
    others = others * Max(size, 1);
  }
  if (is_known) return ReshapeInferring(x, shape);
  // Only the run tells which size is the open one.
  for (SymInt& size : shape) size = size + IsLess(size, 0) * (Count(x.shape()) / others + 1);
  return Reshape(x, shape);
}

Results LowerFlatten(Call& call) {
  const Expr x = call.input();
  const int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : WrapAxis(given, x.rank());
  return Reshape(x, {Count(x.shape(), 0, axis), Count(x.shape(), axis)});
}

Results LowerSqueeze(Call& call) {
  const Expr x = call.input();
  const List<int> axes = call.axes(1, x.rank());
  return axes.empty() ? DropOnes(x) : DropAxes(x, axes);
}

Results LowerUnsqueeze(Call& call) {
  Dims shape = call.input().shape();
  List<int> axes = call.axes(1, static_cast<int>(shape.size() + call.sizes("axes", 1).size()));
  std::sort(axes.begin(), axes.end());
  for (const int axis : axes) shape.insert(shape.position(axis), 1);
  return Reshape(call.input(), shape);
}

Results LowerTranspose(Call& call) {
  const Expr x = call.input();
  List<int> order;
  for (const SymInt& axis : call.integers("perm"))
    order.push_back(WrapAxis(axis.constant(), x.rank()));
  for (int axis = call.has("perm") ? 0 : x.rank(); axis > 0; --axis) order.push_back(axis - 1);
  return Permute(x, order);
}

Results LowerConcat(Call& call) {
  List<Expr> parts = call.inputs();
  // An empty part may have any shape.
  const auto is_empty = [](const Expr& x) { return Count(x.shape()) == 0; };
  if (!std::all_of(parts.begin(), parts.end(), is_empty))
    parts.erase(std::remove_if(parts.begin(), parts.end(), is_empty), parts.end());
  return Concat(parts, call.axis(parts[0].rank()));
}

Results LowerSplit(Call& call) {
  const Expr x = call.input();
  const int axis = call.axis(x.rank());
  call.ignore({"num_outputs"});
  Dims lengths = call.has("split") ? call.integers("split") : call.sizes(1, kSizes);
  if (lengths.empty()) {
    const auto count = static_cast<int64_t>(call.output_count());
    const SymInt each = (x.size(axis) + (count - 1)) / count;
    lengths.assign(count, each);
    lengths.back() = x.size(axis) - each * (count - 1);
  }
  return Split(x, axis, lengths);
}

Results LowerSlice(Call& call) {
  Expr x = call.input();
  const Dims starts = call.sizes("starts", 1);
  const Dims ends = call.sizes("ends", 2);
  const List<int> axes = call.axes(3, x.rank());
  const Dims steps = call.sizes(4);
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = axes.empty() ? WrapAxis(static_cast<int64_t>(i), x.rank()) : axes[i];
    const int64_t step = steps.empty() ? 1 : FixedValue(steps[i]);
    // Unlike Python, it starts backwards from the first element when the start lies before that.
    const bool is_before = step < 0 && (starts[i].bounds().max < -x.size(axis).bounds().max);
    x = SliceBetween(x, axis, is_before ? 0 : starts[i], ends[i], step);
  }
  return x;
}

Results LowerExpand(Call& call) {
  return Expand(call.input(), BroadcastShape(call.input().shape(), call.sizes(1, kSizes)));
}

Results LowerPad(Call& call) {
  const Expr x = call.input();
  const Dims pads = call.sizes("pads", 1);
  const List<int> axes = call.axes(3, x.rank());
  List<ops::Padding<SymInt>> amounts(x.rank());
  const size_t count = axes.empty() ? amounts.size() : axes.size();
  if (pads.size() != 2 * count) Unsupported("it needs two pads for each axis");
  for (size_t i = 0; i < count; ++i)
    amounts[axes.empty() ? i : axes[i]] = {pads[i], pads[count + i]};
  const Expr fill = call.has(2) && Count(call.input(2).shape()) != 0 ? Reshape(call.input(2), {})
                                                                     : Like(x, call.real("value"));
  const auto mode =
      static_cast<PadMode>(call.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  return PadWithMode(x, amounts, mode, fill);
}

Results LowerCenterCropPad(Call& call) {
  const Expr x = call.input();
  const Dims sizes = call.sizes(1, kSizes);
  const List<int> axes = call.axes(2, x.rank());
  List<ops::Padding<SymInt>> amounts(x.rank());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t axis = axes.empty() ? i : axes[i];
    const SymInt more = sizes[i] - x.shape()[axis];
    const SymInt before = Max(more, 0) / 2 - Max(-more, 0) / 2;
    amounts[axis] = {before, more - before};
  }
  return PadWithMode(x, amounts, PadMode::kConstant, Like(x, 0));
}

Results LowerBlocks(Call& call) {
  const auto move = call.name() == "DepthToSpace" ? DepthToSpace : SpaceToDepth;
  const bool blocks_are_inner = call.choice("mode", {"DCR", "CRD"}) == 1;
  return ToChannelsFirst(
      move(ToChannelsLast(call.input()), call.integer("blocksize"), blocks_are_inner), 2);
}

Results LowerTriangle(Call& call) {
  return KeepTriangle(call.input(), call.flag("upper", true), call.has(1) ? call.size(1) : 0);
}

}  // namespace

Lowerings MovementLowerings() {
  using C = Call&;
  return {
      {"Identity", [](C c) -> Results { return c.item(0); }},
      {"Constant", LowerConstant},
      {"ConstantOfShape", LowerConstantOfShape},
      {"Range", LowerRange},
      {"EyeLike", LowerEye},
      {"Shape", LowerShape},
      {"Size", [](C c) -> Results { return c.builder().Integer(Count(c.input().shape())); }},
      {"Reshape", LowerReshape},
      {"Flatten", LowerFlatten},
      {"Squeeze", LowerSqueeze},
      {"Unsqueeze", LowerUnsqueeze},
      {"Transpose", LowerTranspose},
      {"Concat", LowerConcat},
      {"Split", LowerSplit},
      {"Slice", LowerSlice},
      {"Expand", LowerExpand},
      {"Tile", [](C c) -> Results { return Tile(c.input(), c.sizes(1, kSizes)); }},
      {"Pad", LowerPad},
      {"CenterCropPad", LowerCenterCropPad},
      {"DepthToSpace SpaceToDepth", LowerBlocks},
      {"Trilu com.microsoft.Trilu", LowerTriangle},
  };
}

}  // namespace tallow::compiler::onnx
