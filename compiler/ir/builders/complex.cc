#include "compiler/ir/builders/complex.h"

#include <cmath>

#include "compiler/ir/builders/movement.h"

namespace tallow::compiler {
namespace {

// 0 times infinity is 0 here: a number on an axis stays on it.
Expr Times(Expr large, Expr factor) { return Where(factor == 0, factor, large * factor); }

// The square roots of 1 - z and 1 + z, from which Kahan takes the inverse functions.
std::pair<Complex, Complex> RootsAroundOne(const Complex& z) {
  return {Sqrt({1 - z.real, -z.imaginary}), Sqrt({1 + z.real, z.imaginary})};
}

}  // namespace

Expr ComplexToPairs(Expr packed) {
  const Node* bitcast = MadeBy(packed.value(), ops::kBitcast);
  if (bitcast != nullptr && bitcast->inputs[0]->type == DType::kFloat32 &&
      bitcast->inputs[0]->rank() > packed.rank())
    return packed.builder()(bitcast->inputs[0]);
  Dims shape = packed.shape();
  shape.emplace_back(2);
  return packed.builder().Emit(ops::kBitcast, {packed}, DType::kFloat32, shape);
}

Expr PairsToComplex(Expr pairs) {
  return pairs.builder().Emit(ops::kBitcast, {Cast(pairs, DType::kFloat32)}, DType::kFloat64,
                              {pairs.shape().begin(), pairs.shape().position(pairs.rank() - 1)});
}

Expr WholeSpectrum(Expr pairs, int axis, const SymInt& length) {
  const Expr half = WithLength(pairs, axis, length / 2 + 1);
  const SymInt rest = length - half.size(axis);
  return Concat({half, Complex::OfPairs(Slice(half, axis, rest, rest, -1)).Conjugate().Pairs()},
                axis);
}

Complex Complex::OfPairs(Expr pairs) {
  const int last = pairs.rank() - 1;
  // Between two operators, the parts need not be put together.
  const Node* concat = MadeBy(pairs.value(), ops::kConcat);
  const bool is_of_parts = concat != nullptr && concat->axis() == last &&
                           concat->inputs.size() == 2 && concat->inputs[0]->shape.back() == 1;
  const auto part = [&](int index) {
    return is_of_parts ? Squeeze(pairs.builder()(concat->inputs[index]), last)
                       : Select(pairs, last, index);
  };
  return {part(0), part(1)};
}

Complex Complex::Polar(Expr magnitude, Expr angle) {
  return {magnitude * Apply(ops::kCos, angle), magnitude * Apply(ops::kSin, angle)};
}

Expr Complex::Pairs() const {
  const Dims shape = BroadcastShape(real.shape(), imaginary.shape());
  const int last = static_cast<int>(shape.size());
  const auto column = [&](Expr part) {
    return Unsqueeze(Expand(Cast(part, DType::kFloat32), shape), last);
  };
  return Concat({column(real), column(imaginary)}, last);
}

Complex operator+(const Complex& a, const Complex& b) {
  return {a.real + b.real, a.imaginary + b.imaginary};
}

Complex operator-(const Complex& a, const Complex& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}

Complex operator*(const Complex& a, const Complex& b) {
  const Expr reals = a.real * b.real;
  const Expr mixed = a.real * b.imaginary;
  return {reals - a.imaginary * b.imaginary, mixed + a.imaginary * b.real};
}

Complex operator/(const Complex& a, const Complex& b) {
  // Scaled first, as its square may overflow or vanish.
  const Expr across = Apply(ops::kAbs, b.real);
  const Expr size = Apply(ops::kMaximum, across, Apply(ops::kAbs, b.imaginary));
  const Complex unit = {b.real / size, b.imaginary / size};
  const Expr square = (unit * unit.Conjugate()).real;
  const Complex turned = a * unit.Conjugate();
  const Complex scaled = Where(size == 0, a, {turned.real / square, turned.imaginary / square});
  return {scaled.real / size, scaled.imaginary / size};
}

Complex Where(Expr condition, const Complex& a, const Complex& b) {
  return {Where(condition, a.real, b.real), Where(condition, a.imaginary, b.imaginary)};
}

Complex Exp(const Complex& z) {
  const Expr size = Apply(ops::kExp, z.real);
  return {size * Apply(ops::kCos, z.imaginary), Times(size, Apply(ops::kSin, z.imaginary))};
}

Complex Log(const Complex& z) { return {Apply(ops::kLog, z.Magnitude()), z.Angle()}; }

Complex Sqrt(const Complex& z) {
  const Expr half = z.Magnitude() / 2;
  const Expr larger = Apply(ops::kSqrt, half + Apply(ops::kAbs, z.real) / 2);
  const Expr smaller = Where(larger == 0, larger, Apply(ops::kAbs, z.imaginary) / (larger * 2));
  const Complex root = Where(z.real >= 0, Complex{larger, smaller}, Complex{smaller, larger});
  return {root.real, Apply(ops::kCopySign, root.imaginary, z.imaginary)};
}

Complex Sinh(const Complex& z) {
  const Complex turn = Complex::Polar(Like(z.real, 1), z.imaginary);
  return {Apply(ops::kSinh, z.real) * turn.real, Times(Apply(ops::kCosh, z.real), turn.imaginary)};
}

Complex Cosh(const Complex& z) {
  const Complex turn = Complex::Polar(Like(z.real, 1), z.imaginary);
  return {Apply(ops::kCosh, z.real) * turn.real, Times(Apply(ops::kSinh, z.real), turn.imaginary)};
}

Complex Tanh(const Complex& z) {
  // Further out, it is 1 or -1 to all digits.
  const Complex near = {Clamp(z.real, -100, 100), z.imaginary};
  const Complex above = Sinh(near);
  return above / Cosh(near);
}

Complex Asinh(const Complex& z) {
  const Complex turned = {-z.imaginary, z.real};
  const auto [below, above] = RootsAroundOne(turned);
  return {Apply(ops::kAsinh, (below.Conjugate() * above).imaginary),
          -Apply(ops::kAtan2, turned.real, (below * above).real)};
}

Complex Acos(const Complex& z) {
  const auto [below, above] = RootsAroundOne(z);
  return {Apply(ops::kAtan2, below.real, above.real) * 2,
          Apply(ops::kAsinh, (above.Conjugate() * below).imaginary)};
}

Complex Acosh(const Complex& z) {
  const Complex angle = Acos(z);
  return {Apply(ops::kAbs, angle.imaginary), Apply(ops::kCopySign, angle.real, z.imaginary)};
}

Complex Atanh(const Complex& z) {
  const Complex above = Log({1 + z.real, z.imaginary});
  const Complex twice = above - Log({1 - z.real, -z.imaginary});
  return {twice.real / 2, twice.imaginary / 2};
}

}  // namespace tallow::compiler
