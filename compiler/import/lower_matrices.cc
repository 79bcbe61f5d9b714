// Matrix products, einsum and attention.
#include <cmath>
#include <map>

#include "compiler/import/lowering.h"
#include "kernels/portable/attention.h"

namespace tallow::compiler {
namespace {

// As torch.matmul: a vector counts as a matrix, and loses that dimension again.
Expr Product(Expr a, Expr b) {
  Expr product = Matmul(WithRank(a, 2), b.rank() == 1 ? Unsqueeze(b, 1) : b);
  if (a.rank() == 1) product = Squeeze(product, product.rank() - 2);
  return b.rank() == 1 ? Squeeze(product, product.rank() - 1) : product;
}

Results LowerProduct(AtenCall& call) {
  return Product(call.promoted(call.argument_name(0)), call.promoted(call.argument_name(1)));
}

// Core ATen's form of a linear layer: addmm(bias, x, weight.t())
Expr AsLinear(AtenCall& call) {
  if (call.name() != "addmm" || !IsFloat(call.type())) return {};
  if (call.real("alpha", 1) != 1 || call.real("beta", 1) != 1) return {};
  const Expr matrix = call.tensor("mat2");
  if (!matrix.value()->constant && MadeBy(matrix.value(), ops::kPermute) == nullptr) return {};
  if (call.tensor("self").shape() != Dims{matrix.size(1)}) return {};
  return Linear(call.promoted("mat1"), Transpose(call.promoted("mat2"), 0, 1),
                call.promoted("self"));
}

Results LowerAddProduct(AtenCall& call) {
  if (const Expr linear = AsLinear(call)) return linear;
  Expr product =
      Product(call.promoted(call.argument_name(1)), call.promoted(call.argument_name(2)));
  if (call.name() == "addbmm") product = Squeeze(Reduce(ops::kSum, product, {0}), 0);
  if (call.real("alpha", 1) != 1) product = product * call.operand("alpha", product.type());
  const Expr addend = call.promoted("self");
  const double beta = call.real("beta", 1);
  if (beta == 0) return product;  // even if the addend is NaN
  return product + (beta == 1 ? addend : addend * call.operand("beta", addend.type()));
}

Results LowerLinear(AtenCall& call) {
  const Expr x = call.promoted("input");
  const Expr weight = call.promoted("weight");
  const Expr bias = call.promoted("bias");
  const bool is_plain = weight.rank() == 2 && IsFloat(x.type());
  if (is_plain && (!bias || bias.shape() == Dims{weight.size(0)})) return Linear(x, weight, bias);
  const Expr product = Product(x, weight.rank() == 2 ? Transpose(weight, 0, 1) : weight);
  return bias ? product + bias : product;
}

Results LowerBilinear(AtenCall& call) {
  const Expr weight = call.promoted("weight");
  const Expr first = call.promoted("input1");
  const Expr second = call.promoted("input2");
  const Size rows = Count(first.shape(), 0, first.rank() - 1);
  const Expr partial = Linear(Reshape(second, {rows, weight.size(2)}),
                              Reshape(weight, {Count(weight.shape(), 0, 2), weight.size(2)}));
  const Expr result = call.Shaped(Matmul(Reshape(partial, {rows, weight.size(0), weight.size(1)}),
                                         Reshape(first, {rows, weight.size(1), 1})));
  return call.has("bias") ? result + call.promoted("bias") : result;
}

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
    const Size size = BroadcastShape({a.x.size(a.Find(label))}, {b.x.size(b.Find(label))})[0];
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

Results LowerEinsum(AtenCall& call) {
  call.ignore({"path"});
  std::string equation = call.text("equation");
  equation.erase(std::remove(equation.begin(), equation.end(), ' '), equation.end());
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  std::vector<Labelled> operands;
  std::map<char, int> counts;
  size_t ellipsis = 0;
  for (const Expr& tensor : call.tensors("tensors")) {
    const std::string term = rest.substr(0, rest.find(','));
    rest.erase(0, term.size() + 1);
    const size_t spread =
        term.find("...") == std::string::npos ? 0 : tensor.rank() + 3 - term.size();
    ellipsis = std::max(ellipsis, spread);
    operands.push_back(
        {Cast(Cast(tensor, call.type()), ComputeType(call.type())), WithoutEllipsis(term, spread)});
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

// Whether PyTorch's fused kernel takes these operands. Otherwise it makes a causal mask, and adds
// it.
bool SuitsFlashAttention(AtenCall& call) {
  const Expr query = call.tensor("query");
  for (const char* name : {"query", "key", "value"}) {
    const Expr x = call.tensor(name);
    const TensorMeta& meta = call.scope().Meta(call.get(name));
    if (x.rank() != 4 || x.size(0) != query.size(0) || x.size(3) != query.size(3) ||
        (x.size(1) != query.size(1) && !call.flag("enable_gqa")) ||
        call.scope().symbols.Evaluate(meta.strides.back()).value != 1)
      return false;
  }
  return true;
}

Results LowerAttention(AtenCall& call) {
  call.ignore({"enable_gqa"});  // the number of heads shows it
  if (call.real("dropout_p") != 0) throw TrainingMode("it drops attention weights at random");
  const Dims shape = call.shape();
  const int rank = std::max(static_cast<int>(shape.size()), 4);
  const Dims batch = shape.size() < 4 ? Dims{1} : Dims(shape.begin(), shape.end() - 3);
  const auto with_one_batch = [&](Expr x, bool is_query) {
    x = WithRank(x, rank);
    if (!is_query && Count(x.shape(), 0, rank - 3) == 1)
      return Reshape(x, {1, x.size(-3), x.size(-2), x.size(-1)});
    Dims full = batch;
    full.insert(full.end(), {is_query && shape.size() > 2 ? shape[shape.size() - 3] : x.size(-3),
                             x.size(-2), x.size(-1)});
    return Reshape(Expand(x, full), {Count(batch), full[rank - 3], x.size(-2), x.size(-1)});
  };
  const Expr query = with_one_batch(call.promoted("query"), true);
  const Expr value = with_one_batch(call.promoted("value"), false);
  Expr mask = call.tensor("attn_mask");
  if (mask && mask.type() != DType::kBool) {
    // Autocast rounds the mask too, which may make it infinite.
    if (call.scope().is_under_autocast || call.tensor("query").type() != call.type())
      mask = Cast(mask, call.type());
    mask = Cast(mask, query.type());
  }
  if (mask) mask = with_one_batch(mask, false);
  const bool causal = call.flag("is_causal");
  const bool adds = causal && !call.name_has("flash") && !SuitsFlashAttention(call);
  Attributes attributes = {{causal, adds ? ops::kHidesByAdding : 0}};
  Expr scaled = query;
  if (call.is_literal("scale")) {
    attributes.floats = {call.real("scale")};
  } else if (call.has("scale")) {
    attributes.floats = {1};
    scaled = query * call.wide("scale");
  }
  return call.Shaped(call.builder().Emit(
      ops::kAttention, {scaled, with_one_batch(call.promoted("key"), false), value, mask},
      query.type(), WithSize(query.shape(), 3, value.size(3)), attributes));
}

Results LowerSafeSoftmax(AtenCall& call) {
  const Expr x = WithRank(call.promoted("self"), 1);
  const int axis = call.axis("dim", x.rank());
  if (x.size(axis) == 0) return x;
  return call.Shaped(Where(Reduce(ops::kMax, x, {axis}) == -HUGE_VAL, Like(x, 0),
                           Apply(ops::kSoftmax, x, {{axis}})));
}

}  // namespace

Lowerings MatrixLowerings() {
  return {
      {"matmul linalg_matmul mm bmm mv dot vdot", LowerProduct},
      {"addmm addmv addbmm baddbmm", LowerAddProduct},
      {"linear", LowerLinear},
      {"outer ger",
       [](AtenCall& c) -> Results {
         return Unsqueeze(c.promoted("self"), 1) * c.promoted("vec2");
       }},
      {"bilinear", LowerBilinear},
      {"einsum", LowerEinsum},
      {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", LowerAttention},
      {"_safe_softmax", LowerSafeSoftmax},
  };
}

}  // namespace tallow::compiler
