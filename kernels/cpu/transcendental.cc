// The steps of a chain that few models spend their time in. Most are Highway's functions, with what
// those leave undefined filled in.
#include <cfloat>

#include "kernels/cpu/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transcendental.cc"
#include "hwy/foreach_target.h"
// Only after that.
#include "hwy/contrib/math/math-inl.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

using DBits = hn::RebindToUnsigned<D>;
using Wide = hn::Repartition<double, D>;
using Mask = hn::Mask<D>;

// A NaN that asks for the portable kernel's answer.
constexpr uint32_t kUnsure = 0x7fd5a5a5;

HWY_INLINE V SureIf(Mask holds, V value) {
  return hn::IfThenElse(holds, value, hn::BitCast(D(), hn::Set(DBits(), kUnsure)));
}
HWY_INLINE Mask IsWithin(V x, float limit) { return hn::Le(hn::Abs(x), Splat(limit)); }
HWY_INLINE V NanIf(Mask is_outside, V value) {
  return hn::IfThenElse(is_outside, Splat(NAN), value);
}

// Given what a logarithm gives for the finite x above its pole.
HWY_INLINE V Logarithm(V x, float pole, V value) {
  value = hn::IfThenElse(hn::Eq(x, Splat(pole)), Splat(-INFINITY), value);
  return NanIf(hn::Lt(x, Splat(pole)), hn::IfThenElse(hn::Le(x, Splat(FLT_MAX)), value, x));
}

HWY_NOINLINE V Log(V x) { return Logarithm(x, 0, hn::Log(D(), x)); }
HWY_NOINLINE V Log1p(V x) { return Logarithm(x, -1, hn::Log1p(D(), x)); }
HWY_NOINLINE V Exponential(V x) { return Exp(x); }

HWY_NOINLINE V Expm1(V x) {
  const V value = hn::CopySign(hn::Expm1(D(), AtLeast(x, -30)), x);
  return SureIf(hn::Le(x, Splat(88)), value);
}

constexpr float kLargestAngle = 8192;
HWY_NOINLINE V Sin(V x) { return hn::Sin(D(), x); }
HWY_NOINLINE V Cos(V x) { return hn::Cos(D(), x); }

// Near a zero, Highway's functions are right to a share of the angle, and not of the result.
HWY_INLINE Mask KeepsDigits(V x, V sine) {
  return hn::And(IsWithin(x, kLargestAngle),
                 hn::Ge(hn::Abs(sine), hn::Mul(hn::Abs(x), Splat(1e-6F))));
}

HWY_INLINE V Erfc(V x) {
  const V size = AtMost(hn::Abs(x), 10.1F);
  const V t = hn::Div(Splat(2), hn::Add(Splat(2), size));
  const V scaled = Polynomial(hn::Sub(t, Splat(0.5F)), 0.510791357F, 0.687160925F, 0.55894304F,
                              0.145743605F, -0.172022537F, -0.102963359F, 0.0973736095F,
                              0.0464864421F, -0.0677323294F, 0.0119833215F);
  // The square of the first twelve bits is exact.
  const V high = hn::And(size, hn::BitCast(D(), hn::Set(DBits(), 0xfffff000)));
  const V rest = Exponential(hn::Mul(hn::Sub(high, size), hn::Add(high, size)));
  const V tail =
      hn::Mul(hn::Mul(hn::Mul(t, scaled), rest), Exponential(hn::Neg(hn::Mul(high, high))));
  return IfLess(x, Splat(0), hn::Sub(Splat(2), tail), tail);
}

HWY_INLINE V InverseErf(V x) {
  const V w = hn::Neg(Log(hn::Mul(hn::Sub(Splat(1), x), hn::Add(Splat(1), x))));
  const V centre = Polynomial(hn::Sub(w, Splat(2.5F)), 1.50140942F, 0.246640726F, -0.00417770773F,
                              -0.00125370756F, 0.000218602175F, -4.39676709e-06F, -3.528854e-06F,
                              3.4372565e-07F, 2.85342945e-08F);
  const V tail = Polynomial(hn::Sub(hn::Sqrt(w), Splat(3)), 2.83297691F, 1.00167403F,
                            0.00943935522F, -0.00762141463F, 0.00573647929F, -0.00367700038F,
                            0.0013558842F, 0.000104309559F, -0.000204970521F);
  return SureIf(hn::Ne(hn::Abs(x), Splat(1)), hn::Mul(x, IfLess(w, Splat(5), centre, tail)));
}

HWY_INLINE V Atan2(V y, V x) {
  const V larger = hn::Max(hn::Abs(x), hn::Abs(y));
  const V ratio = hn::Div(hn::Min(hn::Abs(x), hn::Abs(y)), larger);
  V angle = hn::IfThenZeroElse(hn::Eq(larger, Splat(0)), hn::Atan(D(), ratio));
  angle = IfLess(hn::Abs(x), hn::Abs(y), hn::Sub(Splat(1.57079633F), angle), angle);
  angle = hn::IfNegativeThenElse(x, hn::Sub(Splat(3.14159265F), angle), angle);
  return SureIf(hn::And(hn::IsFinite(x), hn::IsFinite(y)), hn::CopySign(angle, y));
}

#if HWY_HAVE_FLOAT64
template <typename Function>
HWY_INLINE V InDoubles(V a, V b, const Function& function) {
  const hn::Half<D> half;
  const auto low = function(hn::PromoteLowerTo(Wide(), a), hn::PromoteLowerTo(Wide(), b));
  const auto high = function(hn::PromoteUpperTo(Wide(), a), hn::PromoteUpperTo(Wide(), b));
  return hn::Combine(D(), hn::DemoteTo(half, high), hn::DemoteTo(half, low));
}

HWY_INLINE V Power(V x, V y) {
  V size = InDoubles(hn::Abs(x), y, [](auto base, auto exponent) TALLOW_LAMBDA {
    const auto product = hn::Mul(hn::Log(Wide(), base), exponent);
    return hn::Exp(Wide(), hn::Clamp(product, hn::Set(Wide(), -200), hn::Set(Wide(), 200)));
  });
  const Mask is_zero = hn::Eq(x, Splat(0));
  size = hn::IfThenZeroElse(is_zero, size);
  const Mask is_whole = hn::Eq(hn::Trunc(y), y);
  const V half = hn::Mul(y, Splat(0.5F));
  const Mask is_odd = hn::And(is_whole, hn::Ne(hn::Trunc(half), half));
  const V value = NanIf(hn::AndNot(is_whole, hn::Lt(x, Splat(0))),
                        hn::IfThenElse(is_odd, hn::CopySign(size, x), size));
  const Mask is_finite = hn::And(hn::IsFinite(x), hn::IsFinite(y));
  return SureIf(hn::AndNot(hn::And(is_zero, hn::Le(y, Splat(0))), is_finite), value);
}

// Models take the floor of a logarithm, so where it is nearly whole it is computed in doubles.
HWY_NOINLINE V LogarithmTimes(V x, double factor) {
  const V value = hn::Mul(Log(x), Splat(static_cast<float>(factor)));
  const V whole = hn::Round(value);
  const Mask is_near =
      hn::Lt(hn::Abs(hn::Sub(value, whole)), hn::Mul(hn::Abs(whole), Splat(5e-7F)));
  if (HWY_LIKELY(hn::AllFalse(D(), is_near))) return value;
  const V exact = InDoubles(x, x, [=](auto wide, auto) TALLOW_LAMBDA {
    return hn::Mul(hn::Log(Wide(), wide), hn::Set(Wide(), factor));
  });
  return hn::IfThenElse(is_near, exact, value);
}

// With a quotient of up to 28 bits, each step is exact.
HWY_NOINLINE V Fmod(V a, V b) {
  const V rest = InDoubles(a, b, [](auto x, auto y) TALLOW_LAMBDA {
    return hn::NegMulAdd(hn::Trunc(hn::Div(x, y)), y, x);
  });
  return SureIf(hn::And(hn::Lt(hn::Abs(a), hn::Mul(hn::Abs(b), Splat(0x1p28F))), hn::IsFinite(b)),
                hn::CopySign(rest, a));
}
#else
HWY_INLINE V LogarithmTimes(V x, double /*factor*/) { return SureIf(hn::MaskFalse(D()), x); }
HWY_INLINE V Power(V x, V /*y*/) { return SureIf(hn::MaskFalse(D()), x); }
HWY_INLINE V Fmod(V a, V /*b*/) { return SureIf(hn::MaskFalse(D()), a); }
#endif

HWY_INLINE Mask RoundsDown(V rest, V divisor) {
  return hn::And(hn::Gt(hn::Abs(rest), Splat(0)), hn::IsNegative(hn::Xor(rest, divisor)));
}

HWY_INLINE V FloorDivide(V a, V b) {
  const V rest = Fmod(a, b);
  const V quotient =
      hn::Sub(hn::Div(hn::Sub(a, rest), b), hn::IfThenElseZero(RoundsDown(rest, b), Splat(1)));
  const V floor = hn::Floor(quotient);
  const V value = IfLess(Splat(0.5F), hn::Sub(quotient, floor), hn::Add(floor, Splat(1)), floor);
  return SureIf(hn::IsFinite(rest), hn::CopySign(value, hn::Xor(a, b)));
}

HWY_NOINLINE V Evaluate(const ops::ElementStep& step, V a, V b) {
  using Op = ops::ElementOp;
  const float* parameters = step.parameters;
  switch (step.op) {
    case Op::kElu: {
      const V below = hn::Mul(Splat(parameters[0] * parameters[1]),
                              Expm1(hn::Mul(AtMost(a, 0.0F), Splat(parameters[2]))));
      return SureIf(hn::IsFinite(below),
                    IfLess(Splat(0), a, hn::Mul(a, Splat(parameters[1])), below));
    }
    case Op::kSoftplus: {
      const V scaled = hn::Mul(a, Splat(parameters[0]));
      return IfLess(Splat(parameters[1]), scaled, a,
                    hn::Div(Log1p(Exponential(scaled)), Splat(parameters[0])));
    }
    case Op::kAcos:
      return hn::IfThenElse(IsWithin(a, 1), hn::Acos(D(), a), Splat(NAN));
    case Op::kAcosh:
      return SureIf(hn::IsFinite(a), NanIf(hn::Lt(a, Splat(1)), hn::Acosh(D(), a)));
    case Op::kAsin:
      return hn::IfThenElse(IsWithin(a, 1), hn::Asin(D(), a), Splat(NAN));
    case Op::kAsinh:
      return SureIf(hn::IsFinite(a), hn::Asinh(D(), a));
    case Op::kAtan:
      return SureIf(hn::IsFinite(a), hn::Atan(D(), a));
    case Op::kAtanh:
      return hn::CopySign(
          hn::Mul(Log1p(hn::Div(hn::Add(hn::Abs(a), hn::Abs(a)), hn::Sub(Splat(1), hn::Abs(a)))),
                  Splat(0.5F)),
          a);
    case Op::kCos: {
      const V cosine = Cos(a);
      return SureIf(KeepsDigits(a, cosine), cosine);
    }
    case Op::kCosh: {
      const V power = Exponential(hn::Abs(a));
      return SureIf(IsWithin(a, 88), hn::MulAdd(power, Splat(0.5F), hn::Div(Splat(0.5F), power)));
    }
    case Op::kErfc:
      return Erfc(a);
    case Op::kExp2:
      return hn::IfThenZeroElse(hn::Lt(a, Splat(-151)), SureIf(IsWithin(a, 125), hn::Exp2(D(), a)));
    case Op::kExpm1:
      return Expm1(a);
    case Op::kLog:
      return Log(a);
    case Op::kLog10:
      return LogarithmTimes(a, 0.4342944819032518);
    case Op::kLog1p:
      return Log1p(a);
    case Op::kLog2:
      return LogarithmTimes(a, 1.4426950408889634);
    case Op::kSin: {
      const V sine = Sin(a);
      return SureIf(KeepsDigits(a, sine), sine);
    }
    case Op::kSinh: {
      const V less = Expm1(hn::Abs(a));
      const V twice = hn::Add(less, hn::Div(less, hn::Add(less, Splat(1))));
      return SureIf(IsWithin(a, 88), hn::CopySign(hn::Mul(twice, Splat(0.5F)), a));
    }
    case Op::kTan: {
      const V sine = Sin(a);
      const V cosine = Cos(a);
      return SureIf(KeepsDigits(a, hn::Mul(sine, cosine)), hn::Div(sine, cosine));
    }
    case Op::kAtan2:
      return Atan2(a, b);
    case Op::kHypot:
      return SureIf(hn::And(hn::IsFinite(a), hn::IsFinite(b)), hn::Hypot(D(), a, b));
    case Op::kPower:
      return Power(a, b);
    case Op::kFmod:
      return Fmod(a, b);
    case Op::kRemainder: {
      const V rest = Fmod(a, b);
      return hn::IfThenElse(RoundsDown(rest, b), hn::Add(rest, b), rest);
    }
    case Op::kFloorDivide:
      return FloorDivide(a, b);
    default:
      return InverseErf(a);
  }
}

HWY_NOINLINE void Mend(const ops::ElementStep& step, int64_t first, int64_t count, float* values) {
  for (int64_t i = 0; i < count; ++i) {
    if (hwy::BitCastScalar<uint32_t>(values[i]) != kUnsure) continue;
    ops::ElementStep one = step;
    one.a += first + i;
    one.b += first + i;
    one.output = values + i;
    one.count = 1;
    ops::TakePortableStep(one);
  }
}

void EvaluateAll(const ops::ElementStep& step) {
  ForEachVector(step.count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    V value = Evaluate(step, lanes.Load(step.a + i), lanes.Load(step.b + i));
    if (HWY_UNLIKELY(!hn::AllFalse(
            DBits(), hn::Eq(hn::BitCast(DBits(), value), hn::Set(DBits(), kUnsure))))) {
      float values[kLanes];
      WholeVector::Store(value, values);
      Mend(step, i, std::min(kLanes, step.count - i), values);
      value = WholeVector::Load(values);
    }
    lanes.Store(value, step.output + i);
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(EvaluateAll);

}  // namespace

void TakeTranscendentalStep(const ops::ElementStep& step) {
  HWY_DYNAMIC_DISPATCH(EvaluateAll)(step);
}

}  // namespace tallow::simd
#endif
