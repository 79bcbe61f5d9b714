// Operators that pick, place, find or order elements.
#include <cfloat>

#include "compiler/frontends/tflite/lowering.h"
#include "compiler/ir/elements.h"

namespace tallow::compiler::tflite {
namespace {

// Levels are picked before they are turned into floats, so that a table stays small.
Expr Rows(Call& call, size_t table, Expr indices, int axis, int batch) {
  const Expr stored = call.stored(table);
  const file::Tensor& tensor = call.tensor(table);
  if (IsQuantized(tensor) && (!ScaleOf(tensor) || tensor.type() == kInt4Code) &&
      stored.type() == DType::kInt8 && stored.rank() == 2 && axis == 0 &&
      tensor.quantization()->axis() == 0)
    return call.importer().tensors().Matrix(call.scope().graph, tensor, stored).Rows(indices);
  if (ScaleOf(tensor)) return call.Real(table, Take(stored, indices, axis, batch));
  const Expr x = call.input(table);
  return axis == 0 && IsFloat(x.type()) ? Embedding(x, indices) : Take(x, indices, axis, batch);
}

Results LowerGather(Call& call) {
  const auto& options = call.options<file::TwoInts>();
  const Expr indices = call.stored(1);
  const int batch = options.second() == indices.rank() ? indices.rank()
                                                       : WrapAxis(options.second(), indices.rank());
  return Rows(call, 0, indices, WrapAxis(options.first(), call.stored(0).rank()), batch);
}

Results LowerScatter(Call& call) {
  const Expr updates = call.input(1);
  const Expr zeros = Full(call.builder(), call.sizes(2, {0, kUnbounded}), 0, updates.type());
  return ScatterNd(zeros, call.stored(0), updates, ops::kCombineAdd);
}

Results LowerSparseToDense(Call& call) {
  const Expr indices = call.stored(0);
  return ScatterNd(Expand(call.input(3), call.sizes(1, {0, kUnbounded})),
                   indices.rank() < 2 ? Unsqueeze(Flatten(indices), 1) : indices, call.input(2),
                   ops::kReplace);
}

Results LowerOneHot(Call& call) {
  const Expr indices = call.stored(0);
  return OneHot(indices, call.size(1, {0, kUnbounded}),
                WrapAxis(call.options<file::TwoInts>().first(), indices.rank() + 1), call.input(2),
                call.input(3));
}

Results LowerTopK(Call& call) {
  const Expr x = call.input();
  const Expr order = ArgSort(x, x.rank() - 1, true, call.size(1, {0, kUnbounded}));
  return {Gather(x, order, x.rank() - 1), order};
}

Results LowerUnique(Call& call) {
  const auto [firsts, inverse] = FindUniqueInOrder(call.input(), 0);
  return {Gather(call.input(), firsts, 0), inverse};
}

Results LowerBucketize(Call& call) {
  const std::vector<float> bounds = ListOf<float>(call.options<file::Floats>().values());
  const Expr list = call.builder().Constant(DType::kFloat32, {static_cast<int64_t>(bounds.size())},
                                            DataOf(bounds));
  return SearchSorted(Cast(list, DType::kFloat64), call.input(), true);
}

Results LowerSegments(Call& call) {
  const Expr x = call.input();
  const Expr ids = Cast(call.stored(1), DType::kInt64);
  const SymInt count = call.has(2)
                           ? call.size(2, {0, kUnbounded})
                           : call.known().Read(Reduce(ops::kMax, ids, {0}) + 1, {0, kUnbounded})[0];
  const double most = IsFloat(x.type()) ? double{FLT_MAX} : double{INT32_MAX};
  const auto [combine, first] = call.name_has("SUM")    ? std::pair{ops::kCombineAdd, 0.0}
                                : call.name_has("PROD") ? std::pair{ops::kCombineMultiply, 1.0}
                                : call.name_has("MAX")  ? std::pair{ops::kCombineMax, -most - 1}
                                                        : std::pair{ops::kCombineMin, most};
  Dims shape(x.shape().position(ids.rank()), x.shape().end());
  // A further row takes those with a negative number.
  shape.insert(shape.begin(), count + 1);
  const Expr all = IndexPut(Full(call.builder(), shape, first, x.type()),
                            {Where(ids < 0, Like(ids, count), ids)}, x, 0, combine);
  return Slice(all, 0, 0, count);
}

Results LowerSuppression(Call& call) {
  const auto constant = [&](size_t index) {
    const auto numbers = call.known().Reals(call.input(index));
    if (!numbers) Unsupported("its thresholds must be constants");
    return static_cast<float>((*numbers)[0]);
  };
  if (call.has(5) && constant(5) != 0)
    Unsupported("it lowers scores in place of suppressing boxes");
  const Expr scores = call.input(1);
  const Expr found = FlatTruePositions(scores > call.input(4));
  const Expr first = Index(Slice(call.input(), 1, 0, 2), {found}, 0);
  const Expr second = Index(Slice(call.input(), 1, 2, 2), {found}, 0);
  const Expr boxes =
      Concat({Apply(ops::kMinimum, first, second), Apply(ops::kMaximum, first, second)}, 1);
  // An overlap that equals the threshold suppresses too.
  const Expr kept = Gather(
      found, SuppressBoxes(boxes, Gather(scores, found, 0), std::nextafter(constant(3), -1.0F)), 0);
  const SymInt most = call.size(2, {0, kUnbounded});
  const Expr count = call.builder().Integer(Min(kept.size(0), most));
  if (!call.has(5)) return {WithLength(kept, 0, most), count};
  return {WithLength(kept, 0, most), WithLength(Gather(scores, kept, 0), 0, most), count};
}

}  // namespace

Lowerings IndexingLowerings() {
  using C = Call&;
  return {
      {"GATHER", LowerGather},
      {"EMBEDDING_LOOKUP", [](C c) -> Results { return Rows(c, 1, c.stored(0), 0, 0); }},
      {"GATHER_ND", [](C c) -> Results { return GatherNd(c.input(), c.stored(1)); }},
      {"SCATTER_ND", LowerScatter},
      {"SPARSE_TO_DENSE", LowerSparseToDense},
      {"ONE_HOT", LowerOneHot},
      {"WHERE", [](C c) -> Results { return Stack(TruePositions(c.stored(0)), 1); }},
      {"TOPK_V2", LowerTopK},
      {"UNIQUE", LowerUnique},
      {"BUCKETIZE", LowerBucketize},
      {"REVERSE_SEQUENCE",
       [](C c) -> Results {
         const auto& axes = c.options<file::TwoInts>();
         const Expr x = c.input();
         return ReverseSequences(x, c.stored(1), WrapAxis(axes.first(), x.rank()),
                                 WrapAxis(axes.second(), x.rank()));
       }},
      {"SEGMENT_SUM UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
       "UNSORTED_SEGMENT_MIN",
       LowerSegments},
      {"NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", LowerSuppression},
  };
}

}  // namespace tallow::compiler::tflite
