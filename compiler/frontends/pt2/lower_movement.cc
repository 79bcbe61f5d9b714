// Operators that copy elements into a new arrangement.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Results LowerConcat(AtenCall& call) {
  const List<Expr> tensors = call.tensors("tensors");
  const bool stacks = call.name() == "stack";
  int rank = 0;
  for (const Expr& tensor : tensors) rank = std::max(rank, tensor.rank() + (stacks ? 1 : 0));
  const int axis = call.axis("dim", rank);
  List<Expr> parts;
  for (const Expr& tensor : tensors) {
    const Expr part = Cast(stacks ? Unsqueeze(tensor, axis) : tensor, call.type());
    // PyTorch skips an empty vector, whatever the rank of the others.
    if (part.rank() == rank && part.size(axis) != 0) parts.push_back(part);
  }
  return parts.empty() ? Full(call.builder(), call.shape(), 0, call.type()) : Concat(parts, axis);
}

Results LowerRepeat(AtenCall& call) {
  const Dims times = call.sizes(call.argument_name(1));
  Expr x = WithRank(call.self(), static_cast<int>(times.size()));
  const int skipped = x.rank() - static_cast<int>(times.size());
  for (int axis = x.rank() - 1; axis >= skipped; --axis)
    x = RepeatAxis(x, axis, times[axis - skipped], true);
  return x;
}

Results LowerRepeatInterleave(AtenCall& call) {
  Expr x = call.tensor("self");
  if (x && !call.has("dim")) x = Flatten(x);
  const int axis = x ? call.axis("dim", x.rank()) : 0;
  if (call.get("repeats").kind != Argument::kTensor) {
    call.ignore({"output_size"});
    return RepeatAxis(WithRank(x, 1), axis, call.size("repeats"), false);
  }
  Builder& builder = call.builder();
  Expr counts = Flatten(call.operand("repeats", DType::kInt64));
  if (x) counts = Expand(counts, {x.size(axis)});
  const SymInt total = call.has("output_size")
                           ? call.size("output_size")
                           : builder.Bind(Reduce(ops::kSum, counts, {0}), {0, kUnbounded});
  // A mark where each run ends, summed up, numbers the runs.
  const Expr ends = Apply(ops::kCumSum, counts, ops::AxisAttrs{0});
  const Expr marks = IndexPut(Full(builder, {total + 1}, 0, DType::kInt64), {ends}, Like(ends, 1),
                              0, ops::kCombineAdd);
  const Expr runs = Apply(ops::kCumSum, Slice(marks, 0, 0, total), ops::AxisAttrs{0});
  return x ? Index(x, {runs}, axis) : runs;
}

Results LowerFlip(AtenCall& call) {
  Expr x = call.vector();
  for (const int axis : call.axes("dims", x.rank()))
    x = Slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
  return call.Shaped(x);
}

Results LowerRoll(AtenCall& call) {
  const Dims shifts = call.sizes("shifts");
  List<int> axes = call.axes("dims", call.self().rank());
  Expr x = axes.empty() ? Flatten(call.self()) : call.vector();
  if (axes.empty()) axes = {0};
  for (size_t i = 0; i < axes.size(); ++i) {
    const SymInt size = x.size(axes[i]);
    const SymInt shift = shifts.at(i) % Max(size, 1);
    if (shift == 0) continue;
    x = Concat({Slice(x, axes[i], size - shift, shift), Slice(x, axes[i], 0, size - shift)},
               axes[i]);
  }
  return call.Shaped(x);
}

Results LowerPad(AtenCall& call) {
  const PadMode mode = call.name_has("reflection")    ? PadMode::kReflect
                       : call.name_has("replication") ? PadMode::kReplicate
                                                      : PadModeOf(call.text("mode", "constant"));
  const Expr x = call.self();
  return PadLastAxes(x, call.sizes(call.argument_name(1)), mode,
                     call.has("value") ? call.operand("value", x.type()) : Like(x, 0));
}

Results LowerTriangle(AtenCall& call) {
  return KeepTriangle(call.self(), call.name() == "triu", call.size("diagonal"));
}

Results LowerChannelShuffle(AtenCall& call) {
  const Expr x = call.self();
  const SymInt groups = call.size("groups");
  return call.Shaped(
      Transpose(Reshape(x, {x.size(0), groups, x.size(1) / groups, Count(x.shape(), 2)}), 1, 2));
}

Results LowerPixelShuffle(AtenCall& call) {
  const Expr x = call.self();
  const SymInt factor = call.size(call.argument_name(1));
  const bool grows = call.name() == "pixel_shuffle";
  const Dims small = grows ? x.shape() : call.shape();
  const size_t rank = small.size();
  const SymInt images = Count(small, 0, rank - 3) * (small.at(rank - 3) / (factor * factor));
  const SymInt& height = small[rank - 2];
  const SymInt& width = small[rank - 1];
  if (grows && rank == 4) {
    // Channels-last, as the convolutions around it are. Elsewhere the permutes become one.
    const SymInt channels = call.shape()[1];
    const Expr parts =
        Reshape(ToChannelsLast(x), {small[0], height, width, channels, factor, factor});
    return ToChannelsFirst(Reshape(Permute(parts, {0, 1, 4, 2, 5, 3}),
                                   {small[0], height * factor, width * factor, channels}),
                           2);
  }
  return call.Shaped(
      grows ? Permute(Reshape(x, {images, factor, factor, height, width}), {0, 3, 1, 4, 2})
            : Permute(Reshape(x, {images, height, factor, width, factor}), {0, 2, 4, 1, 3}));
}

Results LowerResize(AtenCall& call) {
  call.ignore({"size", "the_template"});
  SymInt offset;
  const Expr storage = call.scope()
                           .Ref(call.get("self"))
                           ->ReadStorage(call.builder(), call.scope().symbols, &offset);
  const SymInt start =
      call.scope().symbols.Evaluate(call.scope().Meta(call.get("self")).offset).value - offset;
  const Expr x = Slice(storage, 0, start, storage.size(0) - start);
  const SymInt count = Count(call.shape());
  const Expr kept = Slice(x, 0, 0, Min(count, x.size(0)));
  return call.Shaped(Pad(kept, {0, count - kept.size(0)}, Like(x, 0)));
}

}  // namespace

PadMode PadModeOf(const std::string& name) {
  if (name == "constant") return PadMode::kConstant;
  if (name == "reflect") return PadMode::kReflect;
  return name == "replicate" ? PadMode::kReplicate : PadMode::kCircular;
}

Expr PadLastAxes(Expr x, const Dims& amounts, PadMode mode, Expr fill) {
  List<ops::Padding<SymInt>> padding(x.rank());
  for (size_t i = 0; i < amounts.size() / 2; ++i)
    padding[WrapAxis(-1 - static_cast<int>(i), x.rank())] = {amounts[2 * i], amounts[2 * i + 1]};
  return PadWithMode(x, padding, mode, fill);
}

Lowerings MovementLowerings() {
  constexpr Effect kMoves = Effect::kMoves;
  return {
      {"clone _to_copy prims.convert_element_type", [](AtenCall& c) -> Results { return c.self(); },
       kMoves},
      {"copy",
       [](AtenCall& c) -> Results {
         const Expr source = c.operand("src", c.self().type());
         // The source may have more dimensions, of size 1.
         const Dims shape = BroadcastShape(c.shape(), source.shape());
         return c.Shaped(Expand(source, shape));
       },
       kMoves},
      {"cat concat concatenate stack", LowerConcat, kMoves},
      {"repeat tile", LowerRepeat, kMoves},
      {"repeat_interleave", LowerRepeatInterleave, kMoves},
      {"flip", LowerFlip, kMoves},
      {"roll", LowerRoll, kMoves},
      {"pad constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d "
       "replication_pad2d replication_pad3d",
       LowerPad},
      {"tril triu", LowerTriangle, kMoves},
      {"pixel_shuffle pixel_unshuffle", LowerPixelShuffle, kMoves},
      {"channel_shuffle native_channel_shuffle", LowerChannelShuffle, kMoves},
      {"resize resize_as", LowerResize, kMoves},
  };
}

}  // namespace tallow::compiler
