#version 450
// One elementwise operator on integers or bools, in 64 bits.
#include "types.glsl"
#include "strided.glsl"

PARAMS {
  Header header;
  Box box;
  // For int8: each operand's zero point and ratio, and the result's range.
  ivec4 terms;
  ivec4 range;
  uvec2 constant;
} p;

// As IntegerOp.
const int CAST = 0, ADD = 1, SUBTRACT = 2, MULTIPLY = 3, MAXIMUM = 4, MINIMUM = 5, EQUAL = 6;
const int NOT_EQUAL = 7, LESS = 8, LESS_EQUAL = 9, AND = 10, OR = 11, XOR = 12, SHIFT_LEFT = 13;
const int SHIFT_RIGHT = 14, ABS = 15, NEGATE = 16, WHERE = 17, DIVIDE = 18, FLOOR_DIVIDE = 19;
const int FMOD = 20, REMAINDER = 21, QUANTIZED_ADD = 22, QUANTIZED_MULTIPLY = 23, LOOKUP = 24;
const int IOTA = 25, CONSTANT = 26;

layout(constant_id = 2) const bool FOURS = false;
layout(constant_id = 3) const int OP = CAST;

#include "operands.glsl"

uvec2 Truth(bool holds) { return uvec2(holds, 0); }

uvec2 Divided(uvec2 a, uvec2 b) {
  if (b == uvec2(0)) {
    Fail(ZERO_DIVISOR);
    return b;
  }
  const uvec2 quotient = Quotient(a, b), rest = Add(a, Negate(Multiply(quotient, b)));
  const bool rounds_down = rest != uvec2(0) && IsNegative(rest) != IsNegative(b);
  if (OP == FLOOR_DIVIDE && rounds_down) return Add(quotient, LongOf(-1));
  if (OP == REMAINDER && rounds_down) return Add(rest, b);
  return OP == DIVIDE || OP == FLOOR_DIVIDE ? quotient : rest;
}

uvec2 Requantized(int a, int b) {
  const uvec2 left = Multiply(LongOf(a - p.terms.x), LongOf(p.terms.y));
  const uvec2 right = LongOf(b - p.terms.z);
  return LongOf(RoundToRange(
      OP == QUANTIZED_ADD ? Add(left, Multiply(right, LongOf(p.terms.w))) : Multiply(left, right),
      p.range.xyz));
}

uvec2 Compute(uvec2 a, uvec2 b, uvec2 c) {
  const bool is_shift = IsBelow(b, uvec2(8 * SIZE0, 0));
  if (OP == CAST) return TYPE(0) == BOOL || OUTPUT_TYPE == BOOL ? Truth(a != uvec2(0)) : a;
  if (OP == ADD) return Add(a, b);
  if (OP == SUBTRACT) return Add(a, Negate(b));
  if (OP == MULTIPLY) return Multiply(a, b);
  if (OP == MAXIMUM) return IsLess(a, b) ? b : a;
  if (OP == MINIMUM) return IsLess(a, b) ? a : b;
  if (OP == EQUAL) return Truth(a == b);
  if (OP == NOT_EQUAL) return Truth(a != b);
  if (OP == LESS) return Truth(IsLess(a, b));
  if (OP == LESS_EQUAL) return Truth(!IsLess(b, a));
  if (OP == AND) return a & b;
  if (OP == OR) return a | b;
  if (OP == XOR) return a ^ b;
  if (OP == SHIFT_LEFT) return is_shift ? ShiftLeft(a, b.x) : uvec2(0);
  if (OP == SHIFT_RIGHT) return ShiftRight(a, is_shift ? b.x : 63);
  if (OP == ABS) return Abs(a);
  if (OP == NEGATE) return Negate(a);
  if (OP == WHERE) return a.x != 0 ? b : c;
  if (OP >= DIVIDE && OP <= REMAINDER) return Divided(a, b);
  if (OP == QUANTIZED_ADD || OP == QUANTIZED_MULTIPLY) return Requantized(int(a.x), int(b.x));
  return OP == LOOKUP ? Long3(int(a.x) + 128) : p.constant;
}

void main() {
  if (gl_GlobalInvocationID.x >= p.box.count) return;
  LOCATE(place)
  uvec4 results;
  [[unroll]] for (int k = 0; k < (FOURS ? 4 : 1); ++k) {
#define READ(n) (HAS(n) ? Long##n(AT(n) + (VARIES(n) ? k : 0)) : uvec2(0))
    const uvec2 result = OP == IOTA ? LongOf(place.result + k) : Compute(READ(0), READ(1), READ(2));
    if (RESULT_SIZE == 8) StoreBits(place.result + k, result.xyxy);
    results[k] = result.x;
  }
  if (RESULT_SIZE < 8) StoreBits(FOURS, place.result, results);
}
