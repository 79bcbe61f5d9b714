// One step of a chain, or a layer's activation. The includer defines USES(op), so that the driver
// compiles only the functions in use, and ALL_OPS unless it needs only activations.
#include "math.glsl"

// As ElementOp.
const int ADD = 0, SUBTRACT = 1, MULTIPLY = 2, DIVIDE = 3, MAXIMUM = 4, MINIMUM = 5, CLAMP = 6;
const int LEAKY_RELU = 7, ABS = 8, NEGATE = 9, SQRT = 10, RSQRT = 11, EXP = 12, ERF = 13, TANH = 14;
const int SIGMOID = 15, SILU = 16, GELU = 17, GELU_TANH = 18, HARD_SIGMOID = 19, HARD_SWISH = 20;

#define CASE(name, result) \
  if (USES(name) && op == name) return result

float Activate(int op, float x) {
  CASE(ABS, CopySign(x, 1));
  CASE(NEGATE, uintBitsToFloat(floatBitsToUint(x) ^ 0x80000000u));
  CASE(SQRT, Sqrt(x));
  CASE(RSQRT, Divide(1, Sqrt(x)));
  CASE(EXP, Exp(x));
  CASE(ERF, Erf(x));
  CASE(TANH, Tanh(x));
  CASE(SIGMOID, OverLogistic(1, x));
  CASE(SILU, OverLogistic(x, x));
  CASE(GELU, x / 2 * (1 + Erf(x * 0.707106769)));
  CASE(GELU_TANH, x / 2 * (1 + Tanh(0.797884583 * (x + 0.044715 * x * x * x))));
  CASE(HARD_SIGMOID, Clamp(x + 3, 0, 6) * (1.0 / 6));
  CASE(HARD_SWISH, Clamp(x + 3, 0, 6) * (1.0 / 6) * x);
  return x;
}

#ifdef ALL_OPS
#include "rare_math.glsl"

const int EQUAL = 21, NOT_EQUAL = 22, LESS = 23, LESS_EQUAL = 24, WHERE = 25, CEIL = 26, FLOOR = 27;
const int ROUND = 28, TRUNCATE = 29, COPY_SIGN = 30, ELU = 31, SOFTPLUS = 32, ACOS = 33, ACOSH = 34;
const int ASIN = 35, ASINH = 36, ATAN = 37, ATANH = 38, COS = 39, COSH = 40, ERFC = 41, EXP2 = 42;
const int EXPM1 = 43, LOG = 44, LOG10 = 45, LOG1P = 46, LOG2 = 47, SIN = 48, SINH = 49, TAN = 50;
const int ATAN2 = 51, HYPOT = 52, POWER = 53, FMOD = 54, REMAINDER = 55, FLOOR_DIVIDE = 56;
const int PRELU = 58;
// These two are no ElementOp.
const int QUANTIZE = 62, DEQUANTIZE = 63;

// The parameters are the factor, the least and the most steps, and the zero point.
float Quantize(float x, vec4 parameters) {
  const float steps = x * parameters.x;
  if (IsNan(steps)) Fail(NAN_QUANTIZED);
  return roundEven(Clamp(steps, parameters.y, parameters.z)) + parameters.w;
}

bool AreOrdered(float a, float b) { return !IsNan(a) && !IsNan(b); }

float TakeStep(int op, float a, float b, float c, vec4 k) {
  // One step's product must not be fused into the next one's sum.
  precise float sum = a + b, difference = a - b, product = a * b;
  CASE(ADD, sum);
  CASE(SUBTRACT, difference);
  CASE(MULTIPLY, product);
  CASE(DIVIDE, Divide(a, b));
  CASE(MAXIMUM, Larger(a, b));
  CASE(MINIMUM, Smaller(a, b));
  CASE(CLAMP, Clamp(a, k.x, k.y));
  CASE(LEAKY_RELU, a > 0 ? a : a * k.x);
  CASE(EQUAL, float(AreOrdered(a, b) && a == b));
  CASE(NOT_EQUAL, float(!AreOrdered(a, b) || a != b));
  CASE(LESS, float(AreOrdered(a, b) && a < b));
  CASE(LESS_EQUAL, float(AreOrdered(a, b) && a <= b));
  CASE(WHERE, Magnitude(a) != 0 ? b : c);
  CASE(CEIL, CopySign(ceil(a), a));
  CASE(FLOOR, floor(a));
  CASE(ROUND, CopySign(roundEven(a), a));
  CASE(TRUNCATE, CopySign(trunc(a), a));
  CASE(COPY_SIGN, CopySign(a, b));
#ifdef RARE
  CASE(ELU, a > 0 ? k.y * a : k.x * k.y * Expm1(a * k.z));
  CASE(SOFTPLUS, k.x * a > k.y ? a : Log1p(Exp(k.x * a)) / k.x);
  CASE(ACOS, Atan2(Sqrt((1 - a) * (1 + a)), a));
  CASE(ACOSH, Acosh(a));
  CASE(ASIN, Atan2(a, Sqrt((1 - a) * (1 + a))));
  CASE(ASINH, Asinh(a));
  CASE(ATAN, Atan2(a, 1));
  CASE(ATANH, Atanh(a));
  CASE(COS, Sine(a, 1));
  CASE(COSH, Hyperbolic(a, 1));
  CASE(ERFC, a >= 1 ? LargeErfc(a) : 1 - Erf(a));
  CASE(EXP2, Exp2(a));
  CASE(EXPM1, Expm1(a));
  CASE(LOG, Log(a));
  CASE(LOG10, Log10(a));
  CASE(LOG1P, Log1p(a));
  CASE(LOG2, Logarithm(a, 1, LOG2E));
  CASE(SIN, Sine(a, 0));
  CASE(SINH, CopySign(Hyperbolic(a, -1), a));
  CASE(TAN, Sine(a, 0) / Sine(a, 1));
  CASE(ATAN2, Atan2(a, b));
  CASE(HYPOT, Hypot(a, b));
  CASE(POWER, Power(a, b));
  CASE(FMOD, Fmod(a, b));
  CASE(REMAINDER, Remainder(a, b));
  CASE(FLOOR_DIVIDE, FloorDivide(a, b));
#endif
  CASE(PRELU, a > 0 ? a : product);
  CASE(QUANTIZE, Quantize(a, k));
  CASE(DEQUANTIZE, (a - k.x) * k.y);
  return Activate(op, a);
}
#endif
