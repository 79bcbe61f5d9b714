// The functions that no layer has as its activation.

// Of a positive, finite x: gives m, below 2^24, so that x is m * 2^exponent. Denormals count.
uint Significand(float x, out int exponent) {
  const uint bits = Magnitude(x);
  const int shift = bits < 0x800000u ? 23 - findMSB(bits) : 0;
  exponent = max(int(bits >> 23), 1) - 150 - shift;
  return bits << shift & 0x7fffffu | 0x800000u;
}

// Gives the logarithm of m, which is near 1, so that x is m * 2^exponent.
float LogOfSignificand(float x, out int exponent) {
  const uint bits = Significand(x, exponent);
  const int shift = bits > 0xb504f3u ? 24 : 23;
  exponent += shift;
  const float m = ldexp(float(bits), -shift), s = Divide(m - 1, m + 1), t = s * s;
  return 2 * s + 2 * s * t * (1.0 / 3 + t * (1.0 / 5 + t * (1.0 / 7 + t * (1.0 / 9))));
}

// In the base for which these are the logarithms of 2 and of e.
float Logarithm(float x, float of_2, float of_e) {
  if (Magnitude(x) == 0) return -INFINITY;
  if (IsNegative(x) || !IsFinite(x)) return IsNegative(x) ? NAN : x;
  int exponent;
  const float rest = LogOfSignificand(x, exponent);
  return exponent * of_2 + rest * of_e;
}
float Log(float x) { return Logarithm(x, LN2, 1); }

float Log1p(float x) {
  precise float sum = 1 + x, kept = sum - 1;
  return sum == 1 ? x : x > 1e8 ? Log(x) : Log(sum) * (x / kept);
}

float Exp2(float x) {
  const float bounded = clamp(x, -151.0, 128.0), n = roundEven(bounded);
  if (IsNan(x) || x >= 128) return IsNan(x) ? x : INFINITY;
  return Scaled(1 + SmallExpm1((bounded - n) * LN2), int(n));
}

float WholePower(float x, int n) {
  float result = 1;
  for (int bits = abs(n); bits != 0; bits >>= 1, x *= x) result *= (bits & 1) != 0 ? x : 1;
  return n < 0 ? Divide(1, result) : result;
}

float Log10(float x) {
  const float y = Logarithm(x, 0.30103001, 0.434294492), whole = roundEven(y);
  return abs(whole) <= 10 && WholePower(10, int(whole)) == x ? whole : y;
}

float Power(float x, float y) {
  if (y == 0 || x == 1) return 1;
  if (IsNan(x) || IsNan(y)) return NAN;
  const bool is_whole = y == floor(y), is_odd = is_whole && abs(y) < 2e7 && (int(y) & 1) != 0;
  if (x < 0 && IsFinite(x) && !is_whole) return NAN;
  if (is_whole && abs(y) <= 16 && (y > 0 || (abs(x) > 0.01 && abs(x) < 100)))
    return WholePower(x, int(y));
  float size = abs(x) == 1 ? 1.0 : (abs(x) > 1) == (y > 0) ? INFINITY : 0.0;
  if (Magnitude(x) != 0 && IsFinite(x) && IsFinite(y)) {
    int exponent;
    const float rest = LogOfSignificand(x, exponent) * LOG2E, n = roundEven(y * (exponent + rest));
    if (abs(n) < 200) size = Scaled(Exp2(y * rest - Residual(n, y, exponent)), int(n));
  }
  return is_odd ? CopySign(size, x) : size;
}

// The sine of x plus so many quarter turns. Whole turns are taken off in integers, which is exact
// for any x (Payne and Hanek).
float Sine(float x, uint quarters) {
  const uint TURNS_PER_RADIAN[8] = {0,           0x28be60dbu, 0x9391054au, 0x7f09d5f4u,
                                    0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau};
  if (!IsFinite(x)) return NAN;
  float r = x;
  if (abs(x) > PI / 4) {
    int exponent;
    const uint significand = Significand(x, exponent);
    const int word = (exponent + 32) / 32, shift = (exponent + 32) % 32;
    uvec3 bits;
    [[unroll]] for (int i = 0; i < 3; ++i)
      bits[i] = ShiftLeft(uvec2(TURNS_PER_RADIAN[word + i + 1], TURNS_PER_RADIAN[word + i]), shift).y;
    const uvec2 factor = uvec2(significand, 0);
    uvec2 turns = Add(Multiply(bits.yx, factor), uvec2(Multiply(uvec2(bits.z, 0), factor).y, 0));
    if (x < 0) turns = Negate(turns);
    const uint nearest = (turns.y + 0x20000000u) >> 30;
    quarters += nearest;
    r = ldexp(FloatOf(turns - uvec2(0, nearest << 30)), -64) * (2 * PI);
  }
  const float s = r * r;
  const float sine = r * (1 + s * (-1.0 / 6 + s * (1.0 / 120 + s * (-1.0 / 5040 + s * (1.0 / 362880)))));
  const float cosine =
      1 + s * (-0.5 + s * (1.0 / 24 + s * (-1.0 / 720 + s * (1.0 / 40320 - s * (1.0 / 3628800)))));
  const float value = (quarters & 1) != 0 ? cosine : sine;
  return (quarters & 2) != 0 ? -value : value;
}

float Atan2(float y, float x) {
  if (IsNan(x) || IsNan(y)) return NAN;
  const float small = min(abs(x), abs(y)), large = max(abs(x), abs(y));
  const float ratio = small == 0 ? 0.0 : small == large ? 1.0 : Divide(small, large);
  const bool is_turned = ratio > 0.41421357;
  const float t = is_turned ? (ratio - 1) / (ratio + 1) : ratio;
  float sum = 0;
  [[unroll]] for (int n = 19; n > 0; n -= 2) sum = 1.0 / n - t * t * sum;
  float angle = t * sum + (is_turned ? PI / 4 : 0.0);
  if (abs(y) > abs(x)) angle = PI / 2 - angle;
  return CopySign(IsNegative(x) ? PI - angle : angle, y);
}

// (e^|x| + sign * e^-|x|) / 2
float Hyperbolic(float x, float sign_of_second) {
  if (!(abs(x) < 20)) {
    const float root = Exp(abs(x) / 2);
    precise float halved = root / 2;
    return halved * root;
  }
  const float grown = Expm1(abs(x)), shrunk = grown / (grown + 1);
  return sign_of_second < 0 ? (grown + shrunk) / 2 : 1 + grown * shrunk / 2;
}

float Asinh(float x) {
  const float a = abs(x);
  return CopySign(a > 1e8 ? Log(a) + LN2 : Log1p(a + a * a / (1 + Sqrt(1 + a * a))), x);
}

float Acosh(float x) {
  return x < 1 ? NAN : x > 1e8 ? Log(x) + LN2 : Log1p(x - 1 + Sqrt((x - 1) * (x + 1)));
}

float Atanh(float x) {
  const float a = abs(x);
  return a > 1 ? NAN : CopySign(a == 1 ? INFINITY : Log1p(2 * a / (1 - a)) / 2, x);
}

float Hypot(float a, float b) {
  if (IsInfinite(a) || IsInfinite(b)) return INFINITY;
  const float large = Larger(abs(a), abs(b));
  const float shrink = large > 1e15 ? ldexp(1.0, -80) : large < 1e-15 ? ldexp(1.0, 80) : 1.0;
  precise vec2 sides = vec2(a, b) * shrink;
  return Divide(Sqrt(sides.x * sides.x + sides.y * sides.y), shrink);
}

// By long division of the significands, which is exact.
float Fmod(float a, float b) {
  if (!IsFinite(a) || IsNan(b) || Magnitude(b) == 0) return NAN;
  if (Magnitude(a) < Magnitude(b)) return a;
  int from, to;
  const uint divisor = Significand(b, to);
  uint rest = Significand(a, from) % divisor;
  for (; from > to; from -= 8) rest = (rest << min(from - to, 8)) % divisor;
  return CopySign(Scaled(float(rest), to), a);
}

bool RoundsDown(float rest, float divisor) { return rest != 0 && (rest < 0) != (divisor < 0); }

float Remainder(float a, float b) {
  const float rest = Fmod(a, b);
  return RoundsDown(rest, b) ? rest + b : rest;
}

float FloorDivide(float a, float b) {
  if (b == 0) return a / b;
  const float rest = Fmod(a, b), quotient = Divide(a - rest, b) - float(RoundsDown(rest, b));
  if (quotient == 0) return IsNegative(a) != IsNegative(b) ? CopySign(0, -1) : 0.0;
  return floor(quotient) + float(quotient - floor(quotient) > 0.5);
}
