// Random numbers, as a hash of a counter that is part of the model's state. They have PyTorch's
// distributions, but not its values.
#include <cmath>

#include "compiler/frontends/pt2/lowering.h"

namespace tallow::compiler {
namespace {

// ShiftRight keeps the sign.
Expr HighBits(Expr x, int count) {
  return Apply(ops::kShiftRight, x, Like(x, 64 - count)) & SymInt((int64_t{1} << count) - 1);
}

// The next 64-bit words of the SplitMix64 sequence.
Expr DrawWords(AtenCall& call, const Dims& shape) {
  const std::shared_ptr<TensorRef>& counter = call.scope().random_counter;
  Ensure(counter != nullptr, "a graph that draws random numbers has a counter");
  const Expr drawn = counter->Read(call.builder());
  counter->Write(drawn + Count(shape));
  const auto word = [](uint64_t bits) { return SymInt(static_cast<int64_t>(bits)); };
  const auto stir = [](Expr x, int shift) {
    return Apply(ops::kBitwiseXor, x, HighBits(x, 64 - shift));
  };
  Expr x = (call.builder().Iota(Count(shape)) + drawn + 1) * word(0x9E3779B97F4A7C15);
  x = stir(x, 30) * word(0xBF58476D1CE4E5B9);
  x = stir(x, 27) * word(0x94D049BB133111EB);
  return Reshape(stir(x, 31), shape);
}

// In [0, 1), with no more digits than the type holds, so that none rounds up to 1.
Expr DrawUniform(AtenCall& call, DType type, const Dims& shape) {
  constexpr int kDigits[] = {24, 53, 11, 8};
  if (!IsFloat(type)) Unsupported("it draws real numbers into an integer type");
  const int digits = kDigits[static_cast<int>(type)];
  return Cast(HighBits(DrawWords(call, shape), digits), ComputeType(type)) *
         std::ldexp(1.0, -digits);
}

// In (0, 1), so that its logarithm is neither 0 nor infinite.
Expr DrawOpen(AtenCall& call, DType type, const Dims& shape) {
  const int digits = type == DType::kFloat64 ? 52 : 23;
  return (Cast(HighBits(DrawWords(call, shape), digits), type) + 0.5) * std::ldexp(1.0, -digits);
}

// The type in which the call's real numbers are drawn.
DType RealType(const AtenCall& call) {
  return call.type() == DType::kFloat64 ? call.type() : DType::kFloat32;
}

Expr DrawOpen(AtenCall& call) {
  call.ignore({"self", "size"});
  return DrawOpen(call, RealType(call), call.shape());
}

Expr Stretched(AtenCall& call, Expr x, const char* factor, const char* shift) {
  if (call.has(factor)) x = x * call.operand(factor, x.type());
  return call.has(shift) ? x + call.operand(shift, x.type()) : x;
}

Results LowerUniform(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr x = DrawUniform(call, call.type(), call.shape());
  if (!call.has("from") && !call.has("to")) return x;
  const double from = call.real("from");
  const double to = call.real("to", 1);
  const Expr drawn = Cast(x * (to - from) + from, call.type());
  return Where(drawn >= to, Like(drawn, from), drawn);
}

// By the Box-Muller transform.
Results LowerNormal(AtenCall& call) {
  call.ignore({"self", "size"});
  const SymInt count = Count(call.shape());
  const Dims half = {(count + 1) / 2};
  const Expr radius =
      Apply(ops::kSqrt, Apply(ops::kLog, DrawOpen(call, RealType(call), half)) * -2);
  const Complex both = Complex::Polar(radius, DrawOpen(call, RealType(call), half) * (2 * M_PI));
  const Expr x = call.Shaped(Slice(Concat({both.real, both.imaginary}, 0), 0, 0, count));
  if (call.name() == "log_normal")
    return Apply(ops::kExp, x * call.real("std", 2) + call.real("mean", 1));
  if (call.has("std") && !call.is_literal("std")) AssertAll(call.operand("std", x.type()) >= 0);
  return Stretched(call, x, "std", "mean");
}

Results LowerComplexNormal(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr radius =
      Apply(ops::kSqrt, -Apply(ops::kLog, DrawOpen(call, DType::kFloat32, call.shape())));
  return Complex::Polar(radius, DrawOpen(call, DType::kFloat32, call.shape()) * (2 * M_PI))
      .Packed();
}

Results LowerIntegers(AtenCall& call) {
  call.ignore({"self", "size"});
  const Expr high = call.operand(call.has("to") ? "to" : "high", DType::kInt64);
  if (!high) Unsupported("it has no upper bound");
  const Expr low = Like(high, call.size("low", call.size("from")));
  AssertAll(low < high);
  return HighBits(DrawWords(call, call.shape()), 62) % (high - low) + low;
}

Results LowerBernoulli(AtenCall& call) {
  call.ignore({"self"});
  const bool has_own = call.overload() == "default";
  const Expr chance = has_own || call.has("p")
                          ? call.operand(has_own ? "self" : "p", RealType(call))
                          : call.builder().Real(0.5, RealType(call));
  AssertAll((chance >= 0) & (chance <= 1));
  return DrawUniform(call, chance.type(), call.shape()) < chance;
}

Results LowerMultinomial(AtenCall& call) {
  const Expr weights = WithRank(call.operand("self", DType::kFloat64), 2);
  const SymInt samples = call.size("num_samples");
  const Expr sums = Apply(ops::kCumSum, weights, ops::AxisAttrs{1});
  const Expr total = Slice(sums, 1, sums.size(1) - 1, 1);
  AssertAll((Reduce(ops::kMin, weights, {1}) >= 0) & (total > 0) & (total < HUGE_VAL));
  if (call.flag("replacement") || samples == 1) {
    const Expr points = DrawUniform(call, weights.type(), {weights.size(0), samples}) * total;
    return call.Shaped(SearchSorted(sums, points, true));
  }
  // The first to ring of exponential clocks with these rates.
  const Expr times = -Apply(ops::kLog, DrawOpen(call, DType::kFloat32, weights.shape()));
  return call.Shaped(ArgSort(Cast(weights / total, times.type()) / times, 1, true, samples));
}

Results LowerPermutation(AtenCall& call) {
  const SymInt count = call.size("n");
  return ArgSort(DrawWords(call, {count}), 0, false, count);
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
       [](C c) -> Results { return Apply(ops::kLog, DrawOpen(c)) / -c.real("lambd", 1); }, kDraws},
      {"cauchy",
       [](C c) -> Results {
         return Stretched(c, Apply(ops::kTan, (DrawOpen(c) - 0.5) * M_PI), "sigma", "median");
       },
       kDraws},
      {"geometric",
       [](C c) -> Results {
         return Apply(ops::kCeil, Apply(ops::kLog, DrawOpen(c)) / std::log1p(-c.real("p")));
       },
       kDraws},
  };
}

}  // namespace tallow::compiler
