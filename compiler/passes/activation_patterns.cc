// Finds the activations that a model spells out, as exporters to older formats must.
#include <cmath>

#include "compiler/passes/matching.h"
#include "compiler/passes/passes.h"

namespace tallow::compiler {
namespace {

// To the digits that exporters write.
bool IsNear(double value, double wanted) { return std::fabs(value / wanted - 1) < 1e-6; }

// A value as a number times some others.
struct Product {
  explicit Product(Value* value) { Take(value, 0); }

  void Take(Value* value, int depth) {
    constexpr int kDeepest = 5;
    const Node* node =
        depth < kDeepest && (depth == 0 || value->uses <= 1) ? value->producer : nullptr;
    if (const std::optional<float> scalar = ScalarOf(value)) {
      number *= *scalar;
    } else if (node != nullptr && node->op == &ops::kMultiply) {
      Take(node->inputs[0], depth + 1);
      Take(node->inputs[1], depth + 1);
    } else if (node != nullptr && node->op == &ops::kDivide && ScalarOf(node->inputs[1])) {
      number /= ScalarOf(node->inputs[1]).value_or(1);
      Take(node->inputs[0], depth + 1);
    } else {
      factors.push_back(value);
    }
  }

  double number = 1;
  std::vector<Value*> factors;
};

// The y of y + term.
Value* Without(const Value* value, double term) {
  const Node* add = MadeBy(value, ops::kAdd);
  if (add == nullptr) return nullptr;
  return EitherSide(*add, [&](const Value* x) { return ScalarOf(x) == static_cast<float>(term); })
      .second;
}

// The number c, if the value is c times this power of x. Otherwise NaN.
double MultipleOf(Value* value, const Value* x, size_t power) {
  if (value == x) return power == 1 ? 1 : NAN;
  const Product product(value);
  const auto is_x = [&](const Value* factor) { return factor == x; };
  return product.factors.size() == power &&
                 std::all_of(product.factors.begin(), product.factors.end(), is_x)
             ? product.number
             : NAN;
}

// 1 + erf(x / sqrt(2))
bool IsGeluGate(const Value* gate, const Value* x) {
  const Value* rest = Without(gate, 1);
  const Node* erf = rest != nullptr ? MadeBy(rest, ops::kErf) : nullptr;
  return erf != nullptr && IsNear(MultipleOf(erf->inputs[0], x, 1), M_SQRT1_2);
}

// 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x))
bool IsGeluTanhGate(const Value* gate, const Value* x) {
  const Value* rest = Without(gate, 1);
  const Node* tanh = rest != nullptr ? MadeBy(rest, ops::kTanh) : nullptr;
  if (tanh == nullptr) return false;
  const Product scaled(tanh->inputs[0]);
  const Node* sum = scaled.factors.size() == 1 ? MadeBy(scaled.factors[0], ops::kAdd) : nullptr;
  if (sum == nullptr || !IsNear(scaled.number, M_2_SQRTPI * M_SQRT1_2)) return false;
  Value* cube = EitherSide(*sum, [&](const Value* term) { return term == x; }).second;
  return cube != nullptr && IsNear(MultipleOf(cube, x, 3), 0.044715);
}

// The x of clamp(x + 3, 0, 6).
Value* HardGateOf(const Value* gate) {
  const Node* clamp = MadeBy(gate, ops::kClamp);
  if (clamp == nullptr) return nullptr;
  const auto [min, max] = Decode<ops::Bounds>(*clamp);
  return min == 0 && max == 6 ? Without(clamp->inputs[0], 3) : nullptr;
}

Expr FindActivation(Builder& b, const Node& node) {
  const Product product(node.output());
  const std::vector<Value*>& factors = product.factors;
  const auto apply = [&](const Operator& op, Value* x) {
    return x->shape == node.output()->shape ? Apply(op, b(x)) : Expr();
  };
  if (factors.size() == 1 && IsNear(product.number, 1.0 / 6) && HardGateOf(factors[0]) != nullptr)
    return apply(ops::kHardSigmoid, HardGateOf(factors[0]));
  for (size_t side = 0; factors.size() == 2 && side < 2; ++side) {
    Value* x = factors[side];
    const Value* gate = factors[1 - side];
    if (IsNear(product.number, 1.0 / 6) && HardGateOf(gate) == x) return apply(ops::kHardSwish, x);
    if (product.number == 0.5 && IsGeluGate(gate, x)) return apply(ops::kGelu, x);
    if (product.number == 0.5 && IsGeluTanhGate(gate, x)) return apply(ops::kGeluTanh, x);
  }
  return {};
}

// clamp(clamp(x)) -> clamp(x)
Expr MergeClamps(Builder& b, const Node& node) {
  const Node* inner = MadeOnlyBy(node.inputs[0], ops::kClamp);
  return inner != nullptr ? Apply(ops::kClamp, b(inner->inputs[0]),
                                  ClampedBounds(Decode<ops::Bounds>(*inner), node))
                          : Expr();
}

// maximum(x, number) -> clamp(x), and likewise for minimum
Expr FindClamp(Builder& b, const Node& node) {
  const auto [bound, x] = EitherSide(node, ScalarOf);
  const double number = bound != nullptr ? ScalarOf(bound).value_or(NAN) : NAN;
  if (std::isnan(number)) return {};
  return node.op == &ops::kMaximum ? Clamp(b(x), number, HUGE_VAL) : Clamp(b(x), -HUGE_VAL, number);
}

}  // namespace

Rules ActivationPatternRules() {
  return {{"find_activation", &ops::kMultiply, FindActivation},
          {"find_activation", &ops::kDivide, FindActivation},
          {"find_clamp", &ops::kMaximum, FindClamp},
          {"find_clamp", &ops::kMinimum, FindClamp},
          {"merge_clamps", &ops::kClamp, MergeClamps}};
}

}  // namespace tallow::compiler
