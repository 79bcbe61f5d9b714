// Random numbers. They have PyTorch's distributions, but not its values.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// The counter of the call's scope, for one draw.
class Counter {
 public:
  explicit Counter(AtenCall& call) : ref_(call.scope().random_counter) {
    Ensure(ref_ != nullptr, "a graph that draws random numbers has a counter");
    value_ = ref_->Read(call.builder());
  }

  template <typename Function, typename... Arguments>
  Expr Draw(Function function, const Arguments&... arguments) {
    const Expr drawn = function(value_, arguments...);
    ref_->Write(value_);
    return drawn;
  }

 private:
  std::shared_ptr<TensorRef> ref_;
  Expr value_;
};

// The type in which the call's real numbers are drawn.
DType RealType(const AtenCall& call) {
  return call.type() == DType::kFloat64 ? call.type() : DType::kFloat32;
}

Expr DrawInside(AtenCall& call) {
  call.ignore({"self", "size"});
  return Counter(call).Draw(DrawOpen, RealType(call), call.shape());
}

Expr Stretched(AtenCall& call, Expr x, const char* factor, const char* shift) {
  if (call.has(factor)) x = x * call.operand(factor, x.type());
  return call.has(shift) ? x + call.operand(shift, x.type()) : x;
}

Results LowerUniform(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr x = Counter(call).Draw(DrawUniform, call.type(), call.shape());
  if (!call.has("from") && !call.has("to")) return x;
  const double from = call.real("from");
  const double to = call.real("to", 1);
  const Expr drawn = Cast(x * (to - from) + from, call.type());
  return Where(drawn >= to, Like(drawn, from), drawn);
}

Results LowerNormal(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr x = Counter(call).Draw(DrawNormal, RealType(call), call.shape());
  if (call.name() == "log_normal")
    return Apply(ops::kExp, x * call.real("std", 2) + call.real("mean", 1));
  if (call.has("std") && !call.is_literal("std")) AssertAll(call.operand("std", x.type()) >= 0);
  return Stretched(call, x, "std", "mean");
}

Results LowerComplexNormal(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr radius = Apply(
      ops::kSqrt, -Apply(ops::kLog, Counter(call).Draw(DrawOpen, DType::kFloat32, call.shape())));
  return Complex::Polar(radius,
                        Counter(call).Draw(DrawOpen, DType::kFloat32, call.shape()) * (2 * M_PI))
      .Packed();
}

Results LowerIntegers(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr high = call.operand(call.has("to") ? "to" : "high", DType::kInt64);
  if (!high) Unsupported("it has no upper bound");
  const Expr low = Like(high, call.size("low", call.size("from")));
  AssertAll(low < high);
  return HighBits(Counter(call).Draw(DrawWords, call.shape()), 62) % (high - low) + low;
}

Results LowerBernoulli(AtenCall& call) {
  call.ignore({"self"});
  const bool has_own = call.overload() == "default";
  const Expr chance = has_own || call.has("p")
                          ? call.operand(has_own ? "self" : "p", RealType(call))
                          : call.builder().Real(0.5, RealType(call));
  AssertAll((chance >= 0) & (chance <= 1));
  return Counter(call).Draw(DrawUniform, chance.type(), call.shape()) < chance;
}

Results LowerMultinomial(AtenCall& call) {
  const Expr weights = WithRank(call.operand("self", DType::kFloat64), 2);
  const SymInt samples = call.size("num_samples");
  const Expr sums = Apply(ops::kCumSum, weights, ops::AxisAttrs{1});
  const Expr total = Slice(sums, 1, sums.size(1) - 1, 1);
  AssertAll((Reduce(ops::kMin, weights, {1}) >= 0) & (total > 0) & (total < HUGE_VAL));
  if (call.flag("replacement") || samples == 1)
    return call.Shaped(Counter(call).Draw(DrawClasses, weights, samples));
  // The first to ring of exponential clocks with these rates.
  const Expr times =
      -Apply(ops::kLog, Counter(call).Draw(DrawOpen, DType::kFloat32, weights.shape()));
  return call.Shaped(ArgSort(Cast(weights / total, times.type()) / times, 1, true, samples));
}

Results LowerPermutation(AtenCall& call) {
  const SymInt count = call.size("n");
  return ArgSort(Counter(call).Draw(DrawWords, Dims{count}), 0, false, count);
}

}  // namespace

Lowerings RandomLowerings() {
  using C = AtenCall&;
  constexpr Effect kDraws = Effect::kDraws;
  return {
      {"rand rand_like uniform", LowerUniform, kDraws},
      {"randn randn_like normal normal_functional log_normal", LowerNormal, kDraws},
      {"complex: randn randn_like", LowerComplexNormal, kDraws},
      {"randint randint_like random", LowerIntegers, kDraws},
      {"randperm", LowerPermutation, kDraws},
      {"bernoulli", LowerBernoulli, kDraws},
      {"multinomial", LowerMultinomial, kDraws},
      {"exponential",
       [](C c) -> Results { return Apply(ops::kLog, DrawInside(c)) / -c.real("lambd", 1); },
       kDraws},
      {"cauchy",
       [](C c) -> Results {
         return Stretched(c, Apply(ops::kTan, (DrawInside(c) - 0.5) * M_PI), "sigma", "median");
       },
       kDraws},
      {"geometric",
       [](C c) -> Results {
         return Apply(ops::kCeil, Apply(ops::kLog, DrawInside(c)) / std::log1p(-c.real("p")));
       },
       kDraws},
  };
}

}  // namespace tallow::compiler
