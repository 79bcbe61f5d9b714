#include "compiler/ir/builders/random.h"

#include <cmath>

#include "compiler/ir/builders/complex.h"
#include "compiler/ir/builders/indexing.h"

namespace tallow::compiler {

// ShiftRight keeps the sign.
Expr HighBits(Expr x, int count) {
  return Apply(ops::kShiftRight, x, Like(x, 64 - count)) & SymInt((int64_t{1} << count) - 1);
}

Expr DrawWords(Expr& counter, const Dims& shape) {
  const Expr drawn = std::exchange(counter, counter + Count(shape));
  const auto word = [](uint64_t bits) { return SymInt(static_cast<int64_t>(bits)); };
  const auto stir = [](Expr x, int shift) {
    return Apply(ops::kBitwiseXor, x, HighBits(x, 64 - shift));
  };
  Expr x = (drawn.builder().Iota(Count(shape)) + drawn + 1) * word(0x9E3779B97F4A7C15);
  x = stir(x, 30) * word(0xBF58476D1CE4E5B9);
  x = stir(x, 27) * word(0x94D049BB133111EB);
  return Reshape(stir(x, 31), shape);
}

Expr DrawUniform(Expr& counter, DType type, const Dims& shape) {
  constexpr int kDigits[] = {24, 53, 11, 8};
  if (!IsFloat(type)) Unsupported("it draws real numbers into an integer type");
  const int digits = kDigits[static_cast<int>(type)];
  return Cast(HighBits(DrawWords(counter, shape), digits), ComputeType(type)) *
         std::ldexp(1.0, -digits);
}

Expr DrawOpen(Expr& counter, DType type, const Dims& shape) {
  const int digits = type == DType::kFloat64 ? 52 : 23;
  return (Cast(HighBits(DrawWords(counter, shape), digits), type) + 0.5) * std::ldexp(1.0, -digits);
}

// By the Box-Muller transform.
Expr DrawNormal(Expr& counter, DType type, const Dims& shape) {
  const Dims half = {(Count(shape) + 1) / 2};
  const Expr radius = Apply(ops::kSqrt, Apply(ops::kLog, DrawOpen(counter, type, half)) * -2);
  const Complex both = Complex::Polar(radius, DrawOpen(counter, type, half) * (2 * M_PI));
  return Reshape(Slice(Concat({both.real, both.imaginary}, 0), 0, 0, Count(shape)), shape);
}

Expr DrawClasses(Expr& counter, Expr weights, const SymInt& samples) {
  const Expr sums = Apply(ops::kCumSum, weights, ops::AxisAttrs{1});
  const Expr shares = DrawUniform(counter, weights.type(), {weights.size(0), samples});
  return SearchSorted(sums, shares * Slice(sums, 1, sums.size(1) - 1, 1), true);
}

}  // namespace tallow::compiler
