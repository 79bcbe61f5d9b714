#include "compiler/ir/sym_int.h"

#include <algorithm>
#include <map>
#include <optional>

#include "compiler/ir/limits.h"
#include "runtime/core/tensor.h"
#include "runtime/executor/size_arithmetic.h"

namespace tallow::compiler {
namespace {

using FactorPtr = std::shared_ptr<const Factor>;

int64_t Exact(SizeOp op, int64_t left, int64_t right) {
  int64_t result = 0;
  if (!ApplySizeOp(op, left, right, &result)) Unsupported("a size overflows or is divided by zero");
  return result;
}

// Hints are only examples, so one that is undefined may be anything.
int64_t Lenient(SizeOp op, int64_t left, int64_t right) {
  int64_t result = 0;
  return ApplySizeOp(op, left, right, &result) ? result : 0;
}

int64_t Saturated(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kUnbounded, kUnbounded));
}

Interval operator+(Interval a, Interval b) {
  return {std::min(a.min, b.min) <= -kUnbounded ? -kUnbounded : Saturated(__int128{a.min} + b.min),
          std::max(a.max, b.max) >= kUnbounded ? kUnbounded : Saturated(__int128{a.max} + b.max)};
}

Interval operator*(Interval a, Interval b) {
  const auto [low, high] = std::minmax({__int128{a.min} * b.min, __int128{a.min} * b.max,
                                        __int128{a.max} * b.min, __int128{a.max} * b.max});
  return {Saturated(low), Saturated(high)};
}

Interval BoundsOf(SizeOp op, Interval a, Interval b) {
  switch (op) {
    case SizeOp::Min:
      return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case SizeOp::Max:
      return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case SizeOp::Equal:
    case SizeOp::Less:
    case SizeOp::FloatLess:
      return {0, 1};
    case SizeOp::Modulo:
      if (b.min < 0) return {};
      return {0, b.max >= kUnbounded ? kUnbounded : std::max<int64_t>(b.max - 1, 0)};
    case SizeOp::FloorDivide: {
      if (b.min < 0 || b.max < 1) return {};
      const int64_t least = std::max<int64_t>(b.min, 1);
      return {a.min <= -kUnbounded ? a.min : Exact(op, a.min, a.min < 0 ? least : b.max),
              a.max >= kUnbounded ? a.max : Exact(op, a.max, a.max < 0 ? b.max : least)};
    }
    default:
      return {};
  }
}

std::string TextOf(SizeOp op, const SymInt& left, const SymInt& right) {
  const auto infix = [&](const char* sign) {
    const auto wrapped = [](const SymInt& size) {
      const bool simple = size.terms().size() + (size.constant() != 0 ? 1 : 0) <= 1 &&
                          size.text().find('*') == std::string::npos;
      return simple ? size.text() : Text("(", size, ")");
    };
    return Text("(", wrapped(left), sign, wrapped(right), ")");
  };
  switch (op) {
    case SizeOp::FloorDivide:
      return infix(" // ");
    case SizeOp::Modulo:
      return infix(" % ");
    case SizeOp::Equal:
      return infix(" == ");
    case SizeOp::Less:
      return infix(" < ");
    default:
      return Text(schema::EnumNameSizeOp(op), "(", left, ", ", right, ")");
  }
}

bool ByName(const FactorPtr& a, const FactorPtr& b) { return a->facts.name < b->facts.name; }

std::string TextOf(const std::vector<FactorPtr>& factors) {
  std::string text;
  for (const FactorPtr& factor : factors) text += (text.empty() ? "" : "*") + factor->facts.name;
  return text;
}

uint32_t DepthOf(const SymInt& size) {
  uint32_t depth = 0;
  for (const Term& term : size.terms()) {
    for (const FactorPtr& factor : term.factors) depth = std::max(depth, factor->depth);
  }
  return depth;
}

std::vector<Term> AllTerms(const SymInt& size) {
  std::vector<Term> terms = size.terms();
  if (size.constant() != 0) terms.push_back({size.constant(), {}});
  return terms;
}

const Factor* SoleFactor(const SymInt& size) {
  const std::vector<Term>& terms = size.terms();
  const bool is_sole = size.constant() == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                       terms[0].factors.size() == 1;
  return is_sole ? terms[0].factors[0].get() : nullptr;
}

}  // namespace

SymInt SymInt::Of(const Symbol& symbol) {
  return Sum(0, {{1, {std::make_shared<Factor>(Factor{SizeOp::Symbol, 0, 0, symbol})}}});
}

SymInt SymInt::Unsimplified(SizeOp op, const SymInt& left, const SymInt& right) {
  const Symbol facts = {TextOf(op, left, right), BoundsOf(op, left.bounds(), right.bounds()),
                        Lenient(op, left.hint(), right.hint()),
                        left.depends_on_data() || right.depends_on_data(),
                        left.is_guessed() || right.is_guessed()};
  const uint32_t depth = 1 + std::max(DepthOf(left), DepthOf(right));
  kSizeDepth.Check(depth);
  return Sum(0, {{1, {std::make_shared<Factor>(Factor{op, left, right, facts, depth})}}});
}

SymInt SymInt::Sum(int64_t constant, std::vector<Term> terms) {
  std::map<std::string, Term> merged;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = Exact(SizeOp::Add, constant, term.coefficient);
      continue;
    }
    std::sort(term.factors.begin(), term.factors.end(), ByName);
    Term& sum = merged.try_emplace(TextOf(term.factors), Term{0, term.factors}).first->second;
    sum.coefficient = Exact(SizeOp::Add, sum.coefficient, term.coefficient);
  }
  terms.clear();
  size_t length = 0;
  for (auto& [text, term] : merged) {
    kSizeText.Check(length += text.size());
    kSizeTerms.Check(terms.size() + term.factors.size());
    if (term.coefficient != 0) terms.push_back(std::move(term));
  }
  SymInt result = constant;
  if (!terms.empty()) result.terms_ = std::make_shared<std::vector<Term>>(std::move(terms));
  return result;
}

SymInt SymInt::Product(const SymInt& left, const SymInt& right) {
  kSizeTerms.Check(left.terms().size() * right.terms().size());
  std::vector<Term> terms;
  for (const Term& a : AllTerms(left)) {
    for (const Term& b : AllTerms(right)) {
      terms.push_back({Exact(SizeOp::Multiply, a.coefficient, b.coefficient), a.factors});
      terms.back().factors.insert(terms.back().factors.end(), b.factors.begin(), b.factors.end());
    }
  }
  return Sum(0, std::move(terms));
}

// Takes out the terms that the divisor goes into exactly.
SymInt SymInt::Divide(SizeOp op, const SymInt& left, const SymInt& right) {
  const std::vector<Term> divisors = AllTerms(right);
  if (divisors.size() != 1 || divisors[0].coefficient < 0) return Unsimplified(op, left, right);
  const Term& divisor = divisors[0];
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (const Term& term : AllTerms(left)) {
    if (term.factors.empty() && right.is_constant()) {
      whole.push_back({Exact(SizeOp::FloorDivide, term.coefficient, divisor.coefficient), {}});
      rest.push_back({Exact(SizeOp::Modulo, term.coefficient, divisor.coefficient), {}});
    } else if (term.coefficient % divisor.coefficient == 0 &&
               std::includes(term.factors.begin(), term.factors.end(), divisor.factors.begin(),
                             divisor.factors.end(), ByName)) {
      whole.push_back({term.coefficient / divisor.coefficient, {}});
      std::set_difference(term.factors.begin(), term.factors.end(), divisor.factors.begin(),
                          divisor.factors.end(), std::back_inserter(whole.back().factors), ByName);
    } else {
      rest.push_back(term);
    }
  }
  const SymInt remainder = Sum(0, std::move(rest));
  const Interval range = remainder.bounds();
  const bool small = remainder == 0 || (range.min >= 0 && range.max < right.bounds().min);
  if (op == SizeOp::Modulo) return small ? remainder : Unsimplified(op, remainder, right);
  return Sum(0, std::move(whole)) + (small ? 0 : Unsimplified(op, remainder, right));
}

SymInt SymInt::Apply(SizeOp op, const SymInt& left, const SymInt& right) {
  if (left.is_constant() && right.is_constant()) return Exact(op, left.constant_, right.constant_);
  switch (op) {
    case SizeOp::Add: {
      std::vector<Term> terms = AllTerms(left);
      terms.insert(terms.end(), right.terms().begin(), right.terms().end());
      return Sum(right.constant_, std::move(terms));
    }
    case SizeOp::Multiply:
      return Product(left, right);
    case SizeOp::FloorDivide:
    case SizeOp::Modulo:
      return Divide(op, left, right);
    case SizeOp::Min:
    case SizeOp::Max:
    case SizeOp::Equal:
    case SizeOp::Less:
      break;
    default:
      return Unsimplified(op, left, right);
  }
  const Interval difference = (left - right).bounds();
  if (op == SizeOp::Less) {
    if (difference.max < 0 || difference.min >= 0) return difference.max < 0;
    return Unsimplified(op, left, right);
  }
  if (op == SizeOp::Equal) {
    if (left == right || difference.max < 0 || difference.min > 0) return left == right;
  } else if (difference.max <= 0 || difference.min >= 0) {
    return (op == SizeOp::Min) == (difference.max <= 0) ? left : right;
  }
  // max(x, min(x, y)) is x, and max(x, max(x, y)) is the second.
  for (const auto& [x, other] : {std::pair{&left, &right}, {&right, &left}}) {
    const Factor* inner = op != SizeOp::Equal ? SoleFactor(*other) : nullptr;
    if (inner != nullptr && (inner->op == SizeOp::Min || inner->op == SizeOp::Max) &&
        (inner->left == *x || inner->right == *x))
      return inner->op == op ? *other : *x;
  }
  return left.text() < right.text() ? Unsimplified(op, right, left) : Unsimplified(op, left, right);
}

// Each size stands in the formula once, so that it does not grow from operator to operator.
SymInt SymInt::Broadcast(const SymInt& a, const SymInt& b) {
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() || b.is_constant()) return b.is_constant() ? b : a;
  std::map<std::string, SymInt> parts;
  for (const SymInt* size : {&a, &b}) {
    const Factor* factor = SoleFactor(*size);
    for (const SymInt& part :
         factor != nullptr && !factor->broadcast.empty() ? factor->broadcast : std::vector{*size})
      parts.emplace(part.text(), part);
  }
  Interval bounds = {kUnbounded, 0};
  for (const auto& [text, part] : parts)
    bounds = {std::min(bounds.min, part.bounds().min), std::max(bounds.max, part.bounds().max)};
  SymInt larger = bounds.min > 0 ? Max(a, b) : 0;
  if (larger == a || larger == b) return larger;
  // Less 1 and around a circle, 1 is the least size and 0 the largest.
  const SymInt circle = kMaxTensorBytes;
  std::vector<SymInt> all;
  std::optional<SymInt> most;
  for (const auto& [text, part] : parts) {
    const SymInt turned = Unsimplified(SizeOp::Modulo, part - 1, circle);
    most = most ? Unsimplified(SizeOp::Max, *most, turned) : turned;
    all.push_back(part);
  }
  Factor result = *SoleFactor(Unsimplified(SizeOp::Modulo, most.value_or(0) + 1, circle));
  result.facts.name = Text("Broadcast(", Join(all), ")");
  result.facts.bounds = {std::max<int64_t>(bounds.min, 0), bounds.max};
  result.broadcast = all;
  return Sum(0, {{1, {std::make_shared<Factor>(result)}}});
}

const std::vector<Term>& SymInt::terms() const {
  static const std::vector<Term> none;
  return terms_ != nullptr ? *terms_ : none;
}

Interval SymInt::bounds() const {
  Interval total = {Saturated(constant_), Saturated(constant_)};
  for (const Term& term : terms()) {
    Interval product = {term.coefficient, term.coefficient};
    for (const FactorPtr& factor : term.factors) product = product * factor->facts.bounds;
    total = total + product;
  }
  return total;
}

int64_t SymInt::hint() const {
  int64_t total = constant_;
  for (const Term& term : terms()) {
    int64_t product = term.coefficient;
    for (const FactorPtr& factor : term.factors) {
      product = Lenient(SizeOp::Multiply, product, factor->facts.hint);
    }
    total = Lenient(SizeOp::Add, total, product);
  }
  return total;
}

bool SymInt::HasSymbol(bool Symbol::* property) const {
  for (const Term& term : terms()) {
    for (const FactorPtr& factor : term.factors) {
      if (factor->facts.*property) return true;
    }
  }
  return false;
}

void SymInt::CollectSymbols(std::vector<std::string>* names) const {
  for (const Term& term : terms()) {
    for (const FactorPtr& factor : term.factors) {
      if (factor->op == SizeOp::Symbol) names->push_back(factor->facts.name);
      factor->left.CollectSymbols(names);
      factor->right.CollectSymbols(names);
    }
  }
}

std::string SymInt::text() const {
  if (is_constant()) return std::to_string(constant_);
  std::string text;
  for (const Term& term : AllTerms(*this)) {
    std::string number = std::to_string(term.coefficient);
    if (term.coefficient < 0) {
      number.erase(0, 1);
      text += text.empty() ? "-" : " - ";
    } else if (!text.empty()) {
      text += " + ";
    }
    if (term.factors.empty()) {
      text += number;
    } else {
      text += (number == "1" ? "" : number + "*") + TextOf(term.factors);
    }
  }
  return text;
}

bool SymInt::operator==(const SymInt& other) const {
  if (constant_ != other.constant_ || is_constant() != other.is_constant()) return false;
  return terms_ == other.terms_ || text() == other.text();
}

SymInt Count(const Dims& dims, size_t first, size_t last) {
  SymInt count = 1;
  for (size_t i = first; i < std::min(last, dims.size()); ++i) count = count * dims[i];
  return count;
}

}  // namespace tallow::compiler
