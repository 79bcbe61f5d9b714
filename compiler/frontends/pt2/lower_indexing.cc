// Operators that take positions, or masks, from tensors.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

bool IsMask(Expr index) { return index.type() == DType::kBool || index.type() == DType::kUInt8; }

// NumPy's advanced indexing, as indices for neighbouring dimensions of a permuted tensor.
struct Advanced {
  Advanced(Expr x, const List<Expr>& list) {
    List<int> others;
    int dimension = 0;
    for (const Expr& index : list) {
      if (!index) {
        others.push_back(dimension++);
        continue;
      }
      for (const Expr& part : IsMask(index) ? TruePositions(index) : std::vector{index}) {
        indices.push_back(part);
        order.push_back(dimension++);
      }
    }
    if (indices.empty()) Unsupported("it has no index");
    while (dimension < x.rank()) others.push_back(dimension++);
    const bool adjacent = order.back() - order.front() + 1 == static_cast<int>(order.size());
    axis = adjacent ? order.front() : 0;
    order.insert(order.end(), others.begin(), others.end());
    if (adjacent) std::sort(order.begin(), order.end());
  }

  List<Expr> indices;
  List<int> order;
  int axis = 0;
};

Results LowerIndex(AtenCall& call) {
  const Expr x = call.self();
  const Advanced advanced(x, call.tensors("indices"));
  return Index(Permute(x, advanced.order), advanced.indices, advanced.axis, true);
}

Results LowerIndexPut(AtenCall& call) {
  call.ignore({"unsafe"});
  const Expr x = call.self();
  const List<Expr> list = call.tensors("indices");
  const bool accumulate = call.flag("accumulate");
  Expr values = call.operand("values", x.type());
  while (values.rank() > 0 && values.size(0) == 1) values = Squeeze(values, 0);
  if (list.size() == 1 && list[0] && IsMask(list[0]) && values.rank() == 0) {
    // One value for all needs no count, and so no new stage.
    Dims shape = list[0].shape();
    shape.resize(x.rank(), 1);
    return Where(Reshape(list[0], shape), accumulate ? x + values : values, x);
  }
  const Advanced advanced(x, list);
  return Permute(IndexPut(Permute(x, advanced.order), advanced.indices, values, advanced.axis,
                          accumulate ? ops::kCombineAdd : ops::kReplace, true),
                 Inverse(advanced.order));
}

ops::Combine CombineOf(const std::string& name) {
  if (name == "add" || name == "sum" || name == "mean") return ops::kCombineAdd;
  if (name == "multiply" || name == "prod") return ops::kCombineMultiply;
  if (name == "amax") return ops::kCombineMax;
  if (name == "amin") return ops::kCombineMin;
  if (!name.empty()) Unsupported("the reduction '" + name + "' is not supported");
  return ops::kReplace;
}

using Put = std::function<Expr(Expr into, Expr updates, ops::Combine combine)>;

// The reductions that scatter and index_reduce share.
Expr PutWithReduction(AtenCall& call, Expr x, Expr updates, const Put& put) {
  const std::string reduction = call.text("reduce", call.name_has("add") ? "add" : "");
  const ops::Combine combine = CombineOf(reduction);
  const bool include_self = call.flag("include_self", true);
  if (combine == ops::kReplace) return put(x, updates, combine);
  x = Cast(x, ComputeType(x.type()));
  updates = Cast(updates, x.type());
  if (!include_self) {
    // For max and min, any one of the updates serves as a start.
    const Expr start =
        combine >= ops::kCombineMax ? updates : Like(x, combine == ops::kCombineAdd ? 0 : 1);
    x = put(x, start, ops::kReplace);
  }
  const Expr result = put(x, updates, combine);
  if (reduction != "mean") return result;
  const Expr counts = put(Full(x.builder(), x.shape(), include_self ? 1 : 0, x.type()), Like(x, 1),
                          ops::kCombineAdd);
  return Apply(IsFloat(x.type()) ? ops::kDivide : ops::kFloorDivide, result,
               Apply(ops::kMaximum, counts, Like(x, 1)));
}

Results LowerIndexUpdate(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank());
  const Expr index = Flatten(call.tensor("index"));
  Expr updates = call.operand(call.has("value") ? "value" : "source", x.type());
  if (call.has("alpha")) updates = updates * call.operand("alpha", x.type());
  return call.Shaped(
      PutWithReduction(call, x, updates, [&](Expr into, Expr values, ops::Combine combine) {
        return IndexPut(into, {index}, values, axis, combine, call.name() == "index_fill");
      }));
}

Results LowerScatter(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank());
  const Expr index = WithRank(call.operand("index", DType::kInt64), 1);
  Expr updates = call.operand(call.has("value") ? "value" : "src", x.type());
  call.ignore({"reduce", "include_self"});
  if (Count(index.shape()) == 0) return call.self();
  for (int i = 0; i < updates.rank(); ++i) updates = Slice(updates, i, 0, index.size(i));
  return call.Shaped(
      PutWithReduction(call, x, updates, [&](Expr into, Expr values, ops::Combine combine) {
        return Scatter(into, index, values, axis, combine);
      }));
}

Results LowerGather(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank());
  const Expr index = WithRank(call.tensor("index"), 1);
  if (Count(index.shape()) == 0) return Full(call.builder(), call.shape(), 0, x.type());
  return call.Shaped(Gather(x, index, axis));
}

Results LowerNonzero(AtenCall& call) {
  const Expr mask = call.self();
  List<Expr> columns = TruePositions(WithRank(mask, 1));
  if (call.name() == "where" || call.name() == "nonzero_numpy") return columns;
  for (Expr& column : columns) column = Unsqueeze(column, 1);
  return Slice(Concat(columns, 1), 1, 0, mask.rank());
}

Results LowerNonzeroStatic(AtenCall& call) {
  const Expr mask = Cast(call.vector(), DType::kBool);
  const Expr flat = FirstTruePositions(mask, call.size("size"));
  List<Expr> columns;
  for (int axis = 0; axis < mask.rank(); ++axis) {
    columns.push_back(
        Unsqueeze(flat / Max(Count(mask.shape(), axis + 1), 1) % Max(mask.size(axis), 1), 1));
  }
  const Expr filled =
      Where(Unsqueeze(flat < 0, 1), Like(flat, call.size("fill_value", -1)), Concat(columns, 1));
  return Slice(filled, 1, 0, call.self().rank());
}

Results LowerMaskedScatter(AtenCall& call) {
  const Expr x = Flatten(Expand(call.self(), call.shape()));
  const Expr mask = Flatten(Expand(call.tensor("mask"), call.shape()));
  // Position 0 is a stand-in for the elements that stay.
  const Expr source = Pad(Flatten(call.tensor("source")), {1, 0}, Like(x, 0));
  const Expr counted = Cast(mask, DType::kInt64);
  return call.Shaped(
      Where(mask, Index(source, {Apply(ops::kCumSum, counted, ops::AxisAttrs{0})}, 0), x));
}

Results LowerSearch(AtenCall& call) {
  const char* name = call.name() == "bucketize" ? "boundaries" : "sorted_sequence";
  const DType type = call.CommonType({name, "self"});
  Expr bounds = call.operand(name, type);
  if (call.has("sorter")) bounds = Gather(bounds, call.tensor("sorter"), bounds.rank() - 1);
  const bool is_right = call.flag("right");
  return SearchSorted(bounds, call.operand("self", type), call.text("side") == "right" || is_right);
}

Results LowerIsIn(AtenCall& call) {
  call.ignore({"assume_unique"});
  const DType type = call.CommonType({call.argument_name(0), call.argument_name(1)});
  const Expr found =
      IsIn(call.operand(call.argument_name(0), type), call.operand(call.argument_name(1), type));
  return call.flag("invert") ? Not(found) : found;
}

Results LowerEmbeddingBag(AtenCall& call) {
  enum Mode : uint8_t { kSum, kMean, kMax };
  Builder& builder = call.builder();
  const Expr indices = call.operand("indices", DType::kInt64);
  const Expr offsets = call.operand("offsets", DType::kInt64);
  const SymInt bags = offsets.size(0) - (call.flag("include_last_offset") ? 1 : 0);
  const int64_t mode = call.integer("mode");
  Expr rows = Embedding(call.promoted("weight"), indices);
  if (call.has("per_sample_weights"))
    rows = rows * Unsqueeze(call.promoted("per_sample_weights"), 1);
  const Expr marks = IndexPut(Full(builder, {indices.size(0) + 1}, 0, DType::kInt64), {offsets},
                              Like(offsets, 1), 0, ops::kCombineAdd);
  Expr bag = Apply(ops::kCumSum, Slice(marks, 0, 0, indices.size(0)), ops::AxisAttrs{0}) - 1;
  // Padding goes to a spare bag.
  SymInt padding = call.size("padding_idx", -1);
  if (call.name() == "embedding_bag" && call.has("padding_idx"))
    padding = padding % call.tensor("weight").size(0);
  bag = Where(indices == padding, Like(bag, bags), bag);
  const Expr zeros = Full(builder, {bags + 1, rows.size(1)}, 0, rows.type());
  Expr result = mode == kMax
                    ? IndexPut(IndexPut(zeros, {bag}, rows, 0), {bag}, rows, 0, ops::kCombineMax)
                    : IndexPut(zeros, {bag}, rows, 0, ops::kCombineAdd);
  if (mode == kMean)
    result =
        result / Clamp(IndexPut(zeros, {bag}, Like(rows, 1), 0, ops::kCombineAdd), 1, HUGE_VAL);
  return Slice(result, 0, 0, bags);
}

}  // namespace

Lowerings IndexingLowerings() {
  using C = AtenCall&;
  constexpr Effect kMoves = Effect::kMoves;
  return {
      {"embedding",
       [](C c) -> Results {
         c.ignore({"padding_idx"});
         const Expr table = c.tensor("weight");
         const Expr rows = IntegerEmbedding(c, table, c.tensor("indices"));
         return rows ? rows : Embedding(table, c.tensor("indices"));
       }},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", LowerEmbeddingBag},
      {"index_select",
       [](C c) -> Results {
         const Expr x = c.vector();
         return c.Shaped(Index(x, {Flatten(c.tensor("index"))}, c.axis("dim", x.rank())));
       },
       kMoves},
      {"take",
       [](C c) -> Results { return Index(Flatten(c.self()), {c.tensor("index")}, 0, true); },
       kMoves},
      {"put",
       [](C c) -> Results {
         return c.Shaped(IndexPut(Flatten(c.self()), {Flatten(c.tensor("index"))},
                                  Flatten(c.tensor("source")), 0,
                                  c.flag("accumulate") ? ops::kCombineAdd : ops::kReplace, true));
       }},
      {"index _unsafe_index", LowerIndex, kMoves},
      {"index_put _unsafe_index_put _index_put_impl", LowerIndexPut},
      {"index_copy index_add index_fill index_reduce", LowerIndexUpdate},
      {"gather", LowerGather, kMoves},
      {"scatter scatter_add scatter_reduce", LowerScatter},
      {"nonzero nonzero_numpy argwhere where.default", LowerNonzero},
      {"masked_select",
       [](C c) -> Results {
         const Dims shape = BroadcastShape(c.self().shape(), c.tensor("mask").shape());
         return Index(Flatten(Expand(c.self(), shape)),
                      {FlatTruePositions(Expand(c.tensor("mask"), shape))}, 0);
       },
       kMoves},
      {"nonzero_static", LowerNonzeroStatic},
      {"masked_scatter", LowerMaskedScatter, kMoves},
      {"searchsorted bucketize", LowerSearch},
      {"isin", LowerIsIn},
      {"take_along_dim",
       [](C c) -> Results {
         const Expr x = c.has("dim") ? c.vector() : Flatten(c.self());
         const Expr index =
             c.has("dim") ? WithRank(c.tensor("indices"), 1) : Flatten(c.tensor("indices"));
         const int axis = c.axis("dim", x.rank());
         const Dims shape = BroadcastShape(WithSize(x.shape(), axis, 1), index.shape());
         const Expr wrapped = Where(index < 0, index + x.size(axis), index);
         return c.Shaped(
             Gather(Expand(x, WithSize(shape, axis, x.size(axis))), Expand(wrapped, shape), axis));
       },
       kMoves},
  };
}

}  // namespace tallow::compiler
