// Operators whose results share their input's memory, and the scatters that undo them.
#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

Expr SliceView(AtenCall& call, Expr x) {
  const int axis = call.axis("dim", x.rank());
  const SymInt start = SliceEnd(call.size("start"), x.size(axis));
  const SymInt end = SliceEnd(call.size("end", x.size(axis)), x.size(axis));
  const SymInt step = call.size("step", 1);
  const SymInt length = (Max(end - start, 0) + step - 1) / step;
  if (call.name() != "slice" || !call.has_shape()) return Slice(x, axis, start, length, step);
  // PyTorch's own formula is the simpler, but takes each size for 2 or more.
  const SymInt recorded = call.shape().at(axis);
  call.builder().Guard(IsEqual(length, recorded),
                       Text("a slice of ", x.size(axis), " has the length ", recorded));
  return Slice(x, axis, start, recorded, step);
}

Expr SelectView(AtenCall& call, Expr x) {
  const int axis = call.axis("dim", x.rank());
  return Select(x, axis, Wrapped(call.size("index"), x.size(axis)));
}

Expr DiagonalView(AtenCall& call, Expr x) {
  return Diagonal(x, call.axis("dim1", x.rank()), call.axis("dim2", x.rank(), 1),
                  call.size("offset"));
}

template <Expr (*kView)(AtenCall&, Expr)>
Results LowerView(AtenCall& call) {
  return kView(call, call.self());
}

template <Expr (*kView)(AtenCall&, Expr)>
Results LowerScatter(AtenCall& call) {
  const Expr x = call.self();
  const Expr view = kView(call, x);
  return WriteThrough(x, view, Expand(call.operand("src", x.type()), view.shape()));
}

Results LowerReshape(AtenCall& call) {
  call.ignore({"size", "sizes", "shape", "stride", "dim", "start_dim", "end_dim", "other"});
  return call.Shaped(call.self());
}

// A dimension that stayed in the trace would go at the size 1, and change the rank.
Results LowerSqueeze(AtenCall& call) {
  const Expr x = call.self();
  const List<int> axes =
      call.has("dim") ? call.axes("dim", x.rank()) : call.axes_or_all("dim", x.rank());
  if (x.rank() == 0) return x;
  const auto ones = std::count_if(axes.begin(), axes.end(), [&](int a) { return x.size(a) == 1; });
  const bool all_others_stay = x.rank() - ones == static_cast<int>(call.shape().size());
  for (const int axis : axes) {
    const SymInt& size = x.size(axis);
    if (!size.is_constant() && (all_others_stay || size.hint() != 1))
      call.builder().Guard(1 - IsEqual(size, 1), Text(size, " != 1, as it goes through squeeze"));
  }
  return call.Shaped(x);
}

Results LowerAsStrided(AtenCall& call) {
  TensorRef& ref = *call.scope().Ref(call.get("self"));
  Symbols& symbols = call.scope().symbols;
  SymInt start;
  const Expr storage = ref.ReadStorage(call.builder(), symbols, &start);
  const SymInt offset = call.size("storage_offset", symbols.Evaluate(ref.meta().offset).value);
  const Expr view = AsStrided(storage, offset - start, call.sizes("size"), call.sizes("stride"));
  if (call.name() == "as_strided") return view;
  const Expr written = WriteThrough(storage, view, call.operand("src", storage.type()));
  return AsStrided(written, symbols.Evaluate(ref.meta().offset).value - start, call.self().shape(),
                   symbols.Shape(ref.meta().strides));
}

Results LowerSplit(AtenCall& call) {
  call.ignore({"split_size", "chunks", "sections"});
  const Expr x = call.self();
  const int axis = call.axis("dim", x.rank());
  const Dims lengths = call.sizes("split_sizes");
  List<Expr> parts;
  SymInt start = 0;
  for (size_t i = 0; i < call.results().size(); ++i) {
    SymInt length = 1;
    if (call.name() != "unbind")
      length = call.has_shape(i) ? call.shape(i).at(axis) : lengths.at(i);
    const Expr part = Slice(x, axis, start, length);
    parts.push_back(call.name() == "unbind" ? Squeeze(part, axis) : part);
    start = start + length;
  }
  call.builder().Guard(IsEqual(start, x.size(axis)), Text(start, " == ", x.size(axis)));
  return parts;
}

Results LowerMoveAxes(AtenCall& call) {
  const Expr x = call.self();
  const List<int> from = call.axes("source", x.rank());
  const List<int> to = call.axes("destination", x.rank());
  if (x.rank() == 0) return x;
  List<int> order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to.at(i)] = from[i];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::count(from.begin(), from.end(), axis) == 0)
      order[std::find(order.begin(), order.end(), -1) - order.begin()] = axis;
  }
  return Permute(x, order);
}

Results LowerGrid(AtenCall& call) {
  List<Expr> parts = call.tensors("tensors");
  const int count = static_cast<int>(parts.size());
  const bool swaps = call.text("indexing") == "xy" && count > 1;
  for (int i = 0; i < count; ++i) {
    if (call.name() == "meshgrid")
      parts[i] = AlongAxis(parts[i], swaps && i < 2 ? 1 - i : i, count);
    parts[i] = Expand(parts[i], call.shape(i));
  }
  return parts;
}

Results LowerDropout(AtenCall& call) {
  const double chance = call.real("p");
  if (call.flag("train", true) && chance != 0) throw TrainingMode("it drops values at random");
  if (call.name() != "native_dropout") return call.self();
  return {call.self(), Full(call.builder(), call.shape(1), 1, DType::kBool)};
}

}  // namespace

Lowerings ViewLowerings() {
  constexpr Effect kViews = Effect::kViews;
  return {
      {"alias detach lift_fresh positive resolve_conj resolve_neg real conj _conj",
       [](AtenCall& c) -> Results { return c.self(); }, kViews},
      {"view _unsafe_view view_as _reshape_alias unflatten unsqueeze", LowerReshape, kViews},
      {"squeeze", LowerSqueeze, kViews},
      {"reshape reshape_as flatten ravel contiguous", LowerReshape, Effect::kMayView},
      {"to type_as",
       [](AtenCall& c) -> Results {
         c.ignore({"copy", "other"});
         return c.self();
       },
       Effect::kMayView},
      {"dropout feature_dropout alpha_dropout feature_alpha_dropout", LowerDropout, kViews},
      {"native_dropout", LowerDropout},
      {"view.dtype",
       [](AtenCall& c) -> Results {
         return c.builder().Emit(ops::kBitcast, {c.self()}, c.type(), c.shape());
       },
       kViews},
      {"permute",
       [](AtenCall& c) -> Results { return Permute(c.self(), c.axes("dims", c.self().rank())); },
       kViews},
      {"transpose swapaxes swapdims",
       [](AtenCall& c) -> Results {
         const Expr x = c.self();
         return Transpose(x, c.axis(c.argument_name(1), x.rank()),
                          c.axis(c.argument_name(2), x.rank()));
       },
       kViews},
      {"t mT mH adjoint matrix_H",
       [](AtenCall& c) -> Results {
         const Expr x = c.self();
         return x.rank() < 2 ? x : Transpose(x, x.rank() - 2, x.rank() - 1);
       },
       kViews},
      {"numpy_T",
       [](AtenCall& c) -> Results {
         List<int> order;
         for (int axis = c.self().rank() - 1; axis >= 0; --axis) order.push_back(axis);
         return Permute(c.self(), order);
       },
       kViews},
      {"movedim moveaxis", LowerMoveAxes, kViews},
      {"expand expand_as broadcast_to",
       [](AtenCall& c) -> Results {
         c.ignore({"size", "other", "implicit"});
         return Expand(c.self(), c.shape());
       },
       kViews},
      {"meshgrid broadcast_tensors", LowerGrid, kViews},
      {"slice", LowerView<SliceView>, kViews},
      {"select", LowerView<SelectView>, kViews},
      {"diagonal", LowerView<DiagonalView>, kViews},
      {"slice_scatter", LowerScatter<SliceView>, Effect::kMoves},
      {"select_scatter", LowerScatter<SelectView>, Effect::kMoves},
      {"diagonal_scatter", LowerScatter<DiagonalView>, Effect::kMoves},
      {"narrow.default",
       [](AtenCall& c) -> Results {
         const Expr x = c.self();
         const int axis = c.axis("dim", x.rank());
         return Slice(x, axis, Wrapped(c.size("start"), x.size(axis)), c.size("length"));
       },
       kViews},
      {"unfold",
       [](AtenCall& c) -> Results {
         const Expr x = c.vector();
         const Expr windows =
             Unfold(x, c.axis("dimension", x.rank()), c.size("size"), c.size("step"));
         return c.self().rank() == 0 ? Slice(Flatten(x), 0, 0, c.size("size")) : windows;
       },
       kViews},
      {"as_strided", LowerAsStrided, kViews},
      {"as_strided_scatter", LowerAsStrided, Effect::kMoves},
      {"split split_with_sizes unsafe_split unsafe_split_with_sizes chunk unsafe_chunk unbind "
       "tensor_split.sections",
       LowerSplit, kViews},
  };
}

}  // namespace tallow::compiler
