// Operators that make tensors, tell their shapes or move their elements.
#include <numeric>

#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/builders/algebra.h"

namespace tallow::compiler::tflite {
namespace {

constexpr Interval kSizes = {0, kUnbounded};

Results LowerReshape(Call& call) {
  const bool is_given = call.has(1) && call.stored(1).rank() == 1;
  Dims shape =
      is_given ? call.sizes(1, {-1, kUnbounded}) : ListOf(call.options<file::Ints>().values());
  // An older converter's way to write a scalar.
  if (!is_given && shape == Dims{0}) shape.clear();
  return ReshapeInferring(call.input(), shape);
}

Results LowerSqueeze(Call& call) {
  const Expr x = call.input();
  const List<int> given = ListOf<int>(call.options<file::Ints>().values());
  List<int> axes;
  for (const int axis : given) axes.push_back(WrapAxis(axis, x.rank()));
  return given.empty() ? DropOnes(x) : DropAxes(x, axes);
}

Results LowerConcat(Call& call) {
  const auto& options = call.options<file::Axis>();
  const List<Expr> parts = call.inputs();
  return Activate(options.activation(), Concat(parts, WrapAxis(options.axis(), parts[0].rank())));
}

Results LowerUnpack(Call& call) {
  const Expr x = call.input();
  const int axis = WrapAxis(call.options<file::TwoInts>().second(), x.rank());
  List<Expr> parts = Split(x, axis, Dims(call.output_count(), 1));
  for (Expr& part : parts) part = Squeeze(part, axis);
  return parts;
}

Results LowerSplit(Call& call) {
  const Expr x = call.input(1);
  const int axis = call.axes(0, x.rank())[0];
  return Split(x, axis,
               Dims(call.output_count(), x.size(axis) / static_cast<int64_t>(call.output_count())));
}

Results LowerUnevenSplit(Call& call) {
  const Expr x = call.input();
  const int axis = call.axes(2, x.rank())[0];
  Dims lengths = call.sizes(1, kSizes);
  const auto open = std::find(lengths.begin(), lengths.end(), SymInt(-1));
  if (open != lengths.end())
    *open = x.size(axis) - std::accumulate(lengths.begin(), lengths.end(), SymInt(1));
  return Split(x, axis, lengths);
}

Results LowerSlice(Call& call) {
  Expr x = call.input();
  const Dims starts = call.sizes(1, kSizes);
  const Dims lengths = call.sizes(2, {-1, kUnbounded});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const SymInt& length = lengths[axis];
    x = Slice(x, axis, starts[axis],
              length + IsLess(length, 0) * (x.size(axis) - starts[axis] - length));
  }
  return x;
}

Results LowerStridedSlice(Call& call) {
  const auto& options = call.options<file::StridedSlice>();
  Expr x = call.input();
  const Dims starts = call.sizes(1);
  const Dims ends = call.sizes(2);
  const Dims steps = call.sizes(3);
  if (starts.size() > 2 * size_t{kMaxRank}) Unsupported("it has too many dimensions");
  int axis = 0;
  for (size_t i = 0; i < starts.size(); ++i) {
    const auto has = [](int mask, size_t bit) { return (mask >> bit & 1) != 0; };
    if (has(options.ellipsis(), i)) {
      axis = x.rank();
      for (size_t later = i + 1; later < starts.size(); ++later)
        axis -= has(options.new_axes(), later) ? 0 : 1;
    } else if (has(options.new_axes(), i)) {
      x = Unsqueeze(x, axis++);
    } else if (has(options.dropped_axes(), i)) {
      x = Select(x, axis, has(options.open_starts(), i) ? 0 : Wrapped(starts[i], x.shape()[axis]));
    } else {
      const SymInt end = options.ends_are_lengths() ? starts[i] + ends[i] : ends[i];
      x = SliceBetween(x, WrapAxis(axis, x.rank()),
                       has(options.open_starts(), i) ? std::nullopt : std::optional(starts[i]),
                       has(options.open_ends(), i) ? std::nullopt : std::optional(end),
                       FixedValue(steps[i]));
      ++axis;
    }
  }
  return x;
}

Results LowerPad(Call& call) {
  const Expr x = call.input();
  return Pad(x, call.sizes(1, kSizes), call.has(2) ? Reshape(call.input(2), {}) : Like(x, 0));
}

Results LowerMirrorPad(Call& call) {
  Expr x = call.input();
  const Dims pads = call.sizes(1, kSizes);
  List<ops::Padding<SymInt>> amounts;
  for (size_t i = 0; i < x.shape().size(); ++i) amounts.push_back({pads[2 * i], pads[2 * i + 1]});
  if (call.options<file::OneByte>().value() == 0)
    return PadWithMode(x, amounts, PadMode::kReflect, {});
  // The other mode repeats the edge too.
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = amounts[axis];
    if (before == 0 && after == 0) continue;
    x = Concat(
        {Slice(x, axis, before - 1, before, -1), x, Slice(x, axis, x.size(axis) - 1, after, -1)},
        axis);
  }
  return x;
}

Results LowerReverse(Call& call) {
  Expr x = call.input();
  for (const int axis : call.axes(1, x.rank())) x = Flip(x, axis);
  return x;
}

// From [batch, rows, block, columns, block, channels] to [block, block, batch, rows, columns,
// channels].
List<int> BlocksFirst(int count) {
  List<int> order;
  for (int i = 0; i < count; ++i) order.push_back(2 * i + 2);
  order.push_back(0);
  for (int i = 0; i <= count; ++i) order.push_back(2 * i + 1);
  return order;
}

Results LowerSpaceToBatch(Call& call) {
  const Dims blocks = call.sizes(1, {1, kUnbounded});
  Dims padding = call.sizes(2, kSizes);
  padding.insert(padding.begin(), 2, 0);
  padding.resize(2 * call.input().shape().size(), 0);
  const Expr x = Pad(call.input(), padding, Like(call.input(), 0));
  Dims split = {x.size(0)};
  Dims shape = WithSize(x.shape(), 0, x.size(0) * Count(blocks));
  for (size_t i = 0; i < blocks.size(); ++i)
    split.insert(split.end(), {shape[1 + i] = shape[1 + i] / blocks[i], blocks[i]});
  split.push_back(Count(x.shape(), 1 + blocks.size()));
  return Reshape(Permute(Reshape(x, split), BlocksFirst(static_cast<int>(blocks.size()))), shape);
}

Results LowerBatchToSpace(Call& call) {
  const Dims blocks = call.sizes(1, {1, kUnbounded});
  const Dims crops = call.sizes(2, kSizes);
  Expr x = call.input();
  Dims shape = WithSize(x.shape(), 0, x.size(0) / Count(blocks));
  Dims split = blocks;
  split.insert(split.end(), shape.begin(), shape.position(1 + blocks.size()));
  split.push_back(Count(shape, 1 + blocks.size()));
  const int count = static_cast<int>(blocks.size());
  for (int i = 0; i < count; ++i) shape[1 + i] = shape[1 + i] * blocks[i];
  x = Reshape(x, split);
  x = Reshape(Permute(x, Inverse(BlocksFirst(count))), shape);
  for (size_t i = 0; i < blocks.size(); ++i)
    x = Slice(x, static_cast<int>(1 + i), crops[2 * i],
              shape[1 + i] - crops[2 * i] - crops[2 * i + 1]);
  return x;
}

Results LowerUpdateSlice(Call& call) {
  const Expr x = call.input();
  const Expr update = call.input(1);
  const Expr starts = Cast(call.stored(2), DType::kInt64);
  // Only the axes from the first to the last that it does not cover need indices.
  int first = 0;
  int end = x.rank();
  while (first < end && update.size(first) == x.size(first)) ++first;
  while (first < end && update.size(end - 1) == x.size(end - 1)) --end;
  List<Expr> places;
  for (int axis = first; axis < end; ++axis) {
    const Expr start = ClampTo(Select(starts, 0, axis), Like(starts, 0),
                               Like(starts, x.size(axis) - update.size(axis)));
    places.push_back(
        AlongAxis(call.builder().Iota(update.size(axis)) + start, axis - first, end - first));
  }
  return places.empty() ? update : IndexPut(x, places, update, first);
}

Results LowerDiagonal(Call& call) {
  const Expr diagonal = call.input(call.input_count() - 1);
  const Expr rest = call.has(1) ? call.input() : Like(diagonal, 0);
  const SymInt rows = call.has(1) ? rest.size(-2) : diagonal.size(-1);
  const Expr is_on =
      IdentityMatrix(call.builder(), rows, call.has(1) ? rest.size(-1) : rows, DType::kBool);
  return Where(is_on, Unsqueeze(WithLength(diagonal, diagonal.rank() - 1, rows), diagonal.rank()),
               rest);
}

}  // namespace

Lowerings MovementLowerings() {
  using C = Call&;
  return {
      {"SHAPE", [](C c) -> Results { return TensorOfSizes(c.builder(), c.stored(0).shape()); }},
      {"RANK", [](C c) -> Results { return c.builder().Integer(c.stored(0).rank()); }},
      {"BROADCAST_ARGS",
       [](C c) -> Results {
         return TensorOfSizes(c.builder(), BroadcastShape(c.sizes(0, kSizes), c.sizes(1, kSizes)));
       }},
      {"FILL", [](C c) -> Results { return Expand(c.input(1), c.sizes(0, kSizes)); }},
      {"ZEROS_LIKE",
       [](C c) -> Results { return Full(c.builder(), c.input().shape(), 0, c.input().type()); }},
      {"RANGE", [](C c) -> Results { return Range(c.known(), c.input(), c.input(1), c.input(2)); }},
      {"RESHAPE", LowerReshape},
      {"SQUEEZE", LowerSqueeze},
      {"EXPAND_DIMS",
       [](C c) -> Results { return Unsqueeze(c.input(), c.axes(1, c.stored(0).rank() + 1)[0]); }},
      {"TRANSPOSE",
       [](C c) -> Results { return Permute(c.input(), c.axes(1, c.stored(0).rank())); }},
      {"BROADCAST_TO", [](C c) -> Results { return Expand(c.input(), c.sizes(1, kSizes)); }},
      {"TILE", [](C c) -> Results { return Tile(c.input(), c.sizes(1, kSizes)); }},
      {"CONCATENATION", LowerConcat},
      {"PACK",
       [](C c) -> Results {
         return Stack(c.inputs(),
                      WrapAxis(c.options<file::TwoInts>().second(), c.stored(0).rank() + 1));
       }},
      {"UNPACK", LowerUnpack},
      {"SPLIT", LowerSplit},
      {"SPLIT_V", LowerUnevenSplit},
      {"SLICE", LowerSlice},
      {"STRIDED_SLICE", LowerStridedSlice},
      {"DYNAMIC_UPDATE_SLICE", LowerUpdateSlice},
      {"PAD PADV2", LowerPad},
      {"MIRROR_PAD", LowerMirrorPad},
      {"REVERSE_V2", LowerReverse},
      {"DEPTH_TO_SPACE",
       [](C c) -> Results { return DepthToSpace(c.input(), c.options<file::TwoInts>().first()); }},
      {"SPACE_TO_DEPTH",
       [](C c) -> Results { return SpaceToDepth(c.input(), c.options<file::TwoInts>().first()); }},
      {"SPACE_TO_BATCH_ND", LowerSpaceToBatch},
      {"BATCH_TO_SPACE_ND", LowerBatchToSpace},
      {"MATRIX_DIAG MATRIX_SET_DIAG", LowerDiagonal},
  };
}

}  // namespace tallow::compiler::tflite
