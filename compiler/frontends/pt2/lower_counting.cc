// Operators that count equal or nearby values: histograms, unique, mode and quantiles.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// Its least and largest element. Those of an empty tensor are 0.
std::pair<Expr, Expr> RangeOf(Expr x) {
  x = Flatten(x);
  x = WithLength(x, 0, Max(x.size(0), 1));
  return {Reduce(ops::kMin, x, {0}), Reduce(ops::kMax, x, {0})};
}

std::pair<Expr, Expr> Widened(const std::pair<Expr, Expr>& range, double by) {
  const auto [least, most] = range;
  AssertAll(Apply(ops::kAbs, most - least) < HUGE_VAL);
  const Expr margin = Cast(least == most, least.type()) * by;
  return {least - margin, most + margin};
}

Results LowerEvenHistogram(AtenCall& call) {
  const Expr x = Flatten(call.promoted("self"));
  const SymInt bins = call.size("bins", 100);
  const bool is_given = call.real("min") != call.real("max");
  const auto [least, most] = is_given
                                 ? std::pair{Like(x, call.real("min")), Like(x, call.real("max"))}
                                 : Widened(RangeOf(x), 1);
  const Expr place = Apply(ops::kMinimum, (x - least) * bins / (most - least), Like(x, bins - 1));
  return CountBins(Cast(Where((x >= least) & (x <= most), place, Like(x, -1)), DType::kInt32), {},
                   bins);
}

// As torch.linspace makes them.
Expr EvenEdges(AtenCall& call, Expr x, size_t column, const SymInt& bins) {
  const auto end = [&](size_t side) {
    return Reshape(call.scope().Operand(call.get("range").items.at(2 * column + side), x.type()),
                   {1});
  };
  const auto [least, most] = Widened(call.has("range")       ? std::pair{end(0), end(1)}
                                     : Count(x.shape()) == 0 ? std::pair{Like(x, 0), Like(x, 1)}
                                                             : RangeOf(x),
                                     0.5);
  const Expr index = Cast(call.builder().Iota(bins + 1), x.type());
  const Expr step = (most - least) / bins;
  return Where(index < (bins + 1) / 2, least + step * index, most - step * (bins - index));
}

Results LowerHistogram(AtenCall& call) {
  const Expr x = call.self();
  const int columns = call.name() == "histogram" ? 1 : static_cast<int>(FixedValue(x.size(-1)));
  if (columns > kMaxRank) Unsupported("it has too many dimensions");
  const Expr points = Reshape(x, {Count(x.shape()) / columns, columns});
  const Argument* bins = call.find("bins");
  Results results = Expr();
  Dims shape;
  Expr bin = call.builder().Integer(0);
  Expr is_inside = bin == 0;
  Expr volume = Like(x, 1);
  for (int i = 0; i < columns; ++i) {
    const Expr column = Select(points, 1, i);
    const Argument* own =
        bins != nullptr && bins->kind == Argument::kList ? &bins->items.at(i) : bins;
    const Expr edges =
        own != nullptr && own->kind == Argument::kTensor
            ? call.scope().Operand(*own, x.type())
            : EvenEdges(call, column, i, own != nullptr ? call.scope().Evaluate(*own).value : 100);
    const SymInt count = edges.size(0) - 1;
    // The last bin has its right edge too.
    bin = bin * count + SearchSorted(Slice(edges, 0, 1, count - 1), column, true);
    is_inside = is_inside & (column >= Select(edges, 0, 0)) & (column <= Select(edges, 0, count));
    volume = volume * AlongAxis(Slice(edges, 0, 1, count) - Slice(edges, 0, 0, count), i, columns);
    shape.push_back(count);
    results.push_back(edges);
  }
  const Expr counts =
      CountBins(Where(is_inside, bin, Like(bin, -1)), call.tensor("weight"), Count(shape));
  results[0] = call.flag("density") ? Reshape(counts / Reduce(ops::kSum, counts, {0}), shape) /
                                          Cast(volume, counts.type())
                                    : Reshape(counts, shape);
  return results;
}

Results LowerBinCount(AtenCall& call) {
  const Expr x = call.operand("self", DType::kInt64);
  const auto [least, most] = RangeOf(x);
  AssertAll(least >= 0);
  const Expr needed =
      Apply(ops::kMaximum, most + IsLess(0, x.size(0)), Like(x, call.size("minlength")));
  return CountBins(x, call.tensor("weights"), call.builder().Bind(needed, {0, kUnbounded}));
}

Results LowerUnique(AtenCall& call) {
  call.ignore({"sorted"});
  const bool has_axis = call.has("dim");
  const Expr x = has_axis ? call.vector() : Flatten(call.self());
  const int axis = call.axis("dim", x.rank());
  const auto [firsts, inverse] = FindUnique(x, axis, !call.name_has("consecutive"));
  Results results = {Index(x, {firsts}, axis), {}, {}};
  if (call.flag("return_inverse")) results[1] = call.Shaped(inverse, 1);
  if (call.flag("return_counts")) results[2] = CountBins(inverse, {}, firsts.size(0));
  return results;
}

// The least of the most frequent values, and the last place where it stands.
Results LowerMode(AtenCall& call) {
  const Expr x = call.vector();
  const int axis = call.axis("dim", x.rank(), -1);
  const Expr order = ArgSort(x, axis, false, x.size(axis));
  const Expr places = AlongAxis(call.builder().Iota(x.size(axis)), axis, x.rank());
  const Expr starts =
      RunningExtreme(Where(Changes(Gather(x, order, axis), axis), places, Like(places, 0)), axis,
                     true)
          .first;
  const Expr position = Gather(order, ArgExtreme(places - starts, axis, true), axis);
  return {call.Shaped(Gather(x, position, axis)), call.Shaped(position)};
}

Results LowerQuantile(AtenCall& call) {
  Expr x = call.has("dim") ? call.vector() : Flatten(call.self());
  x = MoveAxis(x, call.axis("dim", x.rank()), x.rank() - 1);
  const SymInt length = x.size(-1);
  x = Reshape(x, {Count(x.shape(), 0, x.rank() - 1), length});
  const Expr sorted = Gather(x, ArgSort(x, 1, false, length), 1);
  const Expr shares = Flatten(call.operand("q", x.type()));
  AssertAll((shares >= 0) & (shares <= 1));
  const Expr numbers = Reduce(ops::kSum, Cast(x == x, DType::kInt64), {1});
  Expr ranks = shares * Clamp(Cast(numbers - 1, x.type()), 0, HUGE_VAL);
  // NaN sorts last.
  if (call.name() == "quantile") ranks = Where(numbers < length, Like(x, length - 1), ranks);
  const auto at = [&](const Operator& rounding) {
    return Gather(sorted, Apply(rounding, ranks), 1);
  };
  const std::string way = call.text("interpolation", "linear");
  Expr values = at(way == "higher" ? ops::kCeil : way == "nearest" ? ops::kRound : ops::kFloor);
  if (way == "linear" || way == "midpoint") {
    const Expr above = at(ops::kCeil);
    values =
        Lerp(values, above, way == "linear" ? ranks - Apply(ops::kFloor, ranks) : Like(x, 0.5));
  }
  return call.Shaped(Transpose(values, 0, 1));
}

}  // namespace

Lowerings CountingLowerings() {
  return {
      {"histc", LowerEvenHistogram},
      {"histogram histogramdd", LowerHistogram},
      {"bincount", LowerBinCount},
      {"_unique _unique2 unique_dim unique_consecutive unique_dim_consecutive", LowerUnique},
      {"mode", LowerMode},
      {"quantile nanquantile", LowerQuantile},
  };
}

}  // namespace tallow::compiler
