// Vulkan lets its own functions be far off, and leaves them undefined at the ends of their range.
// These give the C library's results to rounding, on any device.

const float LN2 = 0.693147182, LOG2E = 1.44269502, PI = 3.14159274;

float Larger(float a, float b) { return a > b || IsNan(a) ? a : IsNan(b) ? NAN : b; }
float Smaller(float a, float b) { return a < b || IsNan(a) ? a : IsNan(b) ? NAN : b; }

float Clamp(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return IsNan(x) ? x : raised > high ? high : raised;
}

// x * 2^n, for n from -252 to 254.
float Scaled(float x, int n) {
  precise float y = x * intBitsToFloat((n / 2 + 127) << 23);
  y *= intBitsToFloat((n - n / 2 + 127) << 23);
  return y;
}

// c - a * b. Halves of 12 bits have exact products, with a fused multiply-add or without.
float Residual(float c, float a, float b) {
  const vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a, b)) & 0xfffff000u);
  precise vec2 low = vec2(a, b) - high;
  precise float rest = c - high.x * high.y - high.x * low.y - low.x * high.y - low.x * low.y;
  return rest;
}

// A quotient that float32 can hold is exact, which floor(a / b) relies on.
float Divide(float a, float b) {
  const float shrink = abs(b) > 1e37 ? 0.0625 : 1.0;
  precise float top = a * shrink, bottom = b * shrink;
  precise float quotient = top / bottom;
  const float rest = Residual(top, quotient, bottom);
  if (IsFinite(rest) && rest != 0 && abs(top) > 1e-30) quotient += rest / bottom;
  return quotient;
}

float Sqrt(float x) {
  if (!(x > 0) || !IsFinite(x)) return x < 0 ? NAN : x;
  precise float root = sqrt(x);
  if (x > 1e-30 && x < 1e38) root += Residual(x, root, root) / (2 * root);
  return root;
}

// e^r - 1, where r is at most half of ln 2 in size.
float SmallExpm1(float r) {
  const float tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040));
  return r + r * r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail)));
}

// Gives r, so that x is n ln 2 + r.
float ReduceByLn2(float x, out int n) {
  const float steps = roundEven(x * LOG2E);
  precise float rest = x - steps * 0.693145752 - steps * 1.42860677e-6;
  n = int(steps);
  return rest;
}

float Exp(float x) {
  int n;
  const float r = ReduceByLn2(clamp(x, -104.0, 89.0), n);
  return IsNan(x) ? x : x > 88.72284 ? INFINITY : x < -104 ? 0.0 : Scaled(1 + SmallExpm1(r), n);
}

float Expm1(float x) {
  if (!(abs(x) < 20)) return Exp(x) - 1;
  int n;
  const float small = SmallExpm1(ReduceByLn2(x, n));
  precise float whole = Scaled(1, n) - 1;
  return n == 0 ? CopySign(small, x) : Scaled(small, n) + whole;
}

float Tanh(float x) {
  const float grown = Expm1(2 * min(abs(x), 10.0));
  return IsNan(x) ? x : CopySign(abs(x) > 9 ? 1.0 : grown / (grown + 2), x);
}

// x / (1 + e^-x), where a device need not divide by more than 2^126.
float OverLogistic(float top, float x) {
  const float bottom = 1 + Exp(-x);
  return x > 17 ? top : x < -87 ? top * Exp(x) : top / bottom;
}

// For x from 1 on. This polynomial and the next are least-squares fits, within 1e-7.
float LargeErfc(float x) {
  const float t = 1 / (1 + 0.5 * min(x, 10.2));
  float sum = 0.0943702012;
  sum = sum * t - 0.228776515;
  sum = sum * t + 0.0854473263;
  sum = sum * t + 0.0590968765;
  sum = sum * t + 0.179484472;
  sum = sum * t + 0.246813759;
  sum = sum * t + 0.28205663;
  sum = sum * t + 0.282097608;
  return Exp(-x * x) * t * sum;
}

float Erf(float x) {
  if (!(abs(x) < 1)) return IsNan(x) ? x : CopySign(1 - LargeErfc(abs(x)), x);
  const float s = x * x;
  float sum = 7.84725926e-05;
  sum = sum * s - 0.000800818962;
  sum = sum * s + 0.00518809911;
  sum = sum * s - 0.0268536918;
  sum = sum * s + 0.112835824;
  sum = sum * s - 0.37612626;
  sum = sum * s + 1.12837911;
  return x * sum;
}
