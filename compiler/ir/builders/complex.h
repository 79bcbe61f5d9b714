// Complex arithmetic on tensors of real and imaginary parts.
//
// At rest, a complex64 is "packed" into the 8 bytes of a float64, so that every operator that only
// moves elements serves it. "Pairs" are the same bytes as float32, with a last dimension of 2.
#pragma once

#include "compiler/ir/builder.h"

namespace tallow::compiler {

Expr ComplexToPairs(Expr packed);
Expr PairsToComplex(Expr pairs);

// The whole spectrum of a real signal, from its first half, as pairs.
Expr WholeSpectrum(Expr pairs, int axis, const SymInt& length);

struct Complex {
  static Complex OfReal(Expr x) { return {x, Like(x, 0)}; }
  static Complex OfPairs(Expr pairs);
  static Complex Unpacked(Expr packed) { return OfPairs(ComplexToPairs(packed)); }
  static Complex Polar(Expr magnitude, Expr angle);

  Expr Pairs() const;
  Expr Packed() const { return PairsToComplex(Pairs()); }
  Complex As(DType type) const { return {Cast(real, type), Cast(imaginary, type)}; }
  Complex Conjugate() const { return {real, -imaginary}; }
  Expr Magnitude() const { return Apply(ops::kHypot, real, imaginary); }
  Expr Angle() const { return Apply(ops::kAtan2, imaginary, real); }
  Expr IsZero() const { return (real == 0) & (imaginary == 0); }

  Expr real;
  Expr imaginary;
};

Complex operator+(const Complex& a, const Complex& b);
Complex operator-(const Complex& a, const Complex& b);
Complex operator*(const Complex& a, const Complex& b);
Complex operator/(const Complex& a, const Complex& b);
Complex Where(Expr condition, const Complex& a, const Complex& b);

// With the branch cuts of C and C++.
Complex Exp(const Complex& z);
Complex Log(const Complex& z);
Complex Sqrt(const Complex& z);
Complex Sinh(const Complex& z);
Complex Cosh(const Complex& z);
Complex Tanh(const Complex& z);
Complex Asinh(const Complex& z);
Complex Acos(const Complex& z);
Complex Acosh(const Complex& z);
Complex Atanh(const Complex& z);

}  // namespace tallow::compiler
