#include "compiler/ir/builders/products.h"

#include <algorithm>
#include <map>

#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {

namespace {

// An operand of einsum, with a label for each dimension.
struct Labelled {
  int Find(char label) const { return static_cast<int>(labels.find(label)); }
  bool Has(char label) const { return labels.find(label) != std::string::npos; }

  // As one dimension for each group of labels.
  Expr Grouped(const std::vector<std::string>& groups) const {
    List<int> order;
    Dims shape;
    for (const std::string& group : groups) {
      shape.emplace_back(1);
      for (const char label : group) {
        order.push_back(Find(label));
        shape.back() = shape.back() * x.size(order.back());
      }
    }
    return Reshape(Permute(x, order), shape);
  }

  void TakeDiagonals() {
    for (int i = 0; i < static_cast<int>(labels.size()); ++i) {
      const int first = Find(labels[i]);
      if (first == i) continue;
      x = Diagonal(x, first, i);
      labels += labels[i];
      labels.erase(i, 1).erase(first, 1);
      i = -1;
    }
  }

  void SumAllBut(const std::string& kept) {
    for (int i = static_cast<int>(labels.size()) - 1; i >= 0; --i) {
      if (kept.find(labels[i]) != std::string::npos) continue;
      x = Squeeze(Reduce(ops::kSum, x, {i}), i);
      labels.erase(i, 1);
    }
  }

  Expr x;
  std::string labels;
};

Labelled Contract(Labelled a, Labelled b, const std::string& kept) {
  a.SumAllBut(kept + b.labels);
  b.SumAllBut(kept + a.labels);
  std::string batch;
  std::string summed;
  std::string left;
  std::string right;
  for (const char label : a.labels) {
    (!b.Has(label) ? left : kept.find(label) != std::string::npos ? batch : summed) += label;
  }
  std::copy_if(b.labels.begin(), b.labels.end(), std::back_inserter(right),
               [&](char l) { return !a.Has(l); });
  for (const char label : batch + summed) {
    const SymInt size = BroadcastShape({a.x.size(a.Find(label))}, {b.x.size(b.Find(label))})[0];
    for (Labelled* side : {&a, &b})
      side->x = Expand(side->x, WithSize(side->x.shape(), side->Find(label), size));
  }
  Dims shape;
  for (const char label : batch + left) shape.push_back(a.x.size(a.Find(label)));
  for (const char label : right) shape.push_back(b.x.size(b.Find(label)));
  return {
      Reshape(Matmul(a.Grouped({batch, left, summed}), b.Grouped({batch, summed, right})), shape),
      batch + left + right};
}

// Spells an ellipsis as digits, which count back from its last dimension.
std::string WithoutEllipsis(std::string term, size_t count) {
  const size_t at = term.find("...");
  if (at == std::string::npos) return term;
  const std::string digits = "76543210";
  return term.replace(at, 3, digits.substr(digits.size() - count));
}

}  // namespace

Expr GeneralMatmul(Expr a, Expr b) {
  Expr product = Matmul(WithRank(a, 2), b.rank() == 1 ? Unsqueeze(b, 1) : b);
  if (a.rank() == 1) product = Squeeze(product, product.rank() - 2);
  return b.rank() == 1 ? Squeeze(product, product.rank() - 1) : product;
}

Expr Einsum(std::string equation, const List<Expr>& tensors) {
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  std::vector<Labelled> operands;
  std::map<char, int> counts;
  size_t ellipsis = 0;
  for (const Expr& tensor : tensors) {
    const std::string term = rest.substr(0, rest.find(','));
    rest.erase(0, term.size() + 1);
    const size_t spread =
        term.find("...") == std::string::npos ? 0 : tensor.rank() + 3 - term.size();
    ellipsis = std::max(ellipsis, spread);
    operands.push_back({tensor, WithoutEllipsis(term, spread)});
    for (const char label : term) ++counts[label];
    operands.back().TakeDiagonals();
  }
  std::string output = arrow != std::string::npos ? equation.substr(arrow + 2) : "...";
  for (const auto& [label, count] : counts) {
    if (arrow == std::string::npos && count == 1 && label != '.') output += label;
  }
  output = WithoutEllipsis(output, ellipsis);

  Labelled result = operands.at(0);
  for (size_t i = 1; i < operands.size(); ++i) {
    std::string kept = output;
    for (size_t later = i + 1; later < operands.size(); ++later) kept += operands[later].labels;
    result = Contract(result, operands[i], kept);
  }
  result.SumAllBut(output);
  List<int> order;
  for (const char label : output) order.push_back(result.Find(label));
  return Permute(result.x, order);
}

Expr Attention(Expr query, Expr key, Expr value, Expr mask, const ops::AttentionAttrs& attrs) {
  const int own_rank = std::max({query.rank(), key.rank(), value.rank()});
  const int rank = std::max(own_rank, 4);
  const auto leading = [&](Expr x, int count) {
    Dims shape = x.shape();
    shape.insert(shape.begin(), rank - x.rank(), 1);
    return Dims(shape.begin(), shape.position(count));
  };
  const auto common = [&](int count) {
    return BroadcastShape(leading(query, count),
                          BroadcastShape(leading(key, count), leading(value, count)));
  };
  const Dims batch = common(rank - 3);
  const SymInt own_heads = leading(query, rank - 2).back();
  const SymInt heads = own_heads == 1 ? common(rank - 2).back() : own_heads;
  const auto with_one_batch = [&](Expr x, bool is_query) {
    x = WithRank(x, rank);
    if (!is_query && Count(x.shape(), 0, rank - 3) == 1)
      return Reshape(x, {1, x.size(-3), x.size(-2), x.size(-1)});
    Dims full = batch;
    full.insert(full.end(), {is_query ? heads : x.size(-3), x.size(-2), x.size(-1)});
    return Reshape(Expand(x, full), {Count(batch), full[rank - 3], x.size(-2), x.size(-1)});
  };
  const List<Expr> inputs = {with_one_batch(query, true), with_one_batch(key, false),
                             with_one_batch(value, false),
                             mask ? with_one_batch(mask, false) : mask};
  const Expr result = query.builder().Emit(ops::kAttention, inputs, query.type(),
                                           WithSize(inputs[0].shape(), 3, value.size(-1)), attrs);
  Dims shape = batch;
  shape.insert(shape.end(), {heads, query.size(-2), value.size(-1)});
  return Reshape(result, {shape.position(rank - own_rank), shape.end()});
}

Expr Distances(Expr a, Expr b, double order) {
  Ensure(std::min(a.rank(), b.rank()) >= 2, "points are the rows of a matrix");
  const auto leading = [](Expr x) {
    return Dims(x.shape().begin(), x.shape().position(x.rank() - 2));
  };
  const Dims batch = BroadcastShape(leading(a), leading(b));
  const auto with_batch = [&](const SymInt& rows, const SymInt& columns) {
    Dims shape = batch;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const auto points = [&](Expr x) {
    return Reshape(Expand(x, with_batch(x.size(-2), x.size(-1))),
                   {Count(batch), x.size(-2), x.size(-1)});
  };
  const Expr all =
      a.builder().Emit(ops::kDistances, {points(a), points(b)}, a.type(),
                       {Count(batch), a.size(-2), b.size(-2)}, ops::DistanceAttrs{order});
  return Reshape(all, with_batch(a.size(-2), b.size(-2)));
}

}  // namespace tallow::compiler
