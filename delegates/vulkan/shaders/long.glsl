// 64-bit integers as their low and high halves, as few phones have a type for them.

uvec2 LongOf(int x) { return uvec2(x, x >> 31); }
bool IsNegative(uvec2 x) { return int(x.y) < 0; }
bool IsBelow(uvec2 a, uvec2 b) { return a.y != b.y ? a.y < b.y : a.x < b.x; }
bool IsLess(uvec2 a, uvec2 b) { return a.y != b.y ? int(a.y) < int(b.y) : a.x < b.x; }

uvec2 Add(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
uvec2 Negate(uvec2 x) { return Add(~x, uvec2(1, 0)); }
uvec2 Abs(uvec2 x) { return IsNegative(x) ? Negate(x) : x; }

uvec2 Multiply(uvec2 a, uvec2 b) {
  uvec2 product;
  umulExtended(a.x, b.x, product.y, product.x);
  return product + uvec2(0, a.x * b.y + a.y * b.x);
}

// These two take 0 to 63 bits.
uvec2 ShiftLeft(uvec2 x, uint bits) {
  if (bits >= 32) return uvec2(0, x.x << (bits - 32));
  return uvec2(x.x << bits, x.y << bits | x.x >> 1 >> (31 - bits));
}

uvec2 ShiftRight(uvec2 x, uint bits) {
  if (bits >= 32) return LongOf(int(x.y) >> (bits - 32));
  return uvec2(x.x >> bits | x.y << 1 << (31 - bits), int(x.y) >> bits);
}

// Towards zero. The divisor is not 0.
uvec2 Quotient(uvec2 a, uvec2 b) {
  const uvec2 divisor = Abs(b);
  uvec2 quotient = Abs(a);
  if ((quotient.y | divisor.y) == 0) {
    quotient.x /= max(divisor.x, 1);
  } else {
    uvec2 rest = uvec2(0);
    for (int i = 0; i < 64; ++i) {
      rest = ShiftLeft(rest, 1) | uvec2(quotient.y >> 31, 0);
      quotient = ShiftLeft(quotient, 1);
      if (IsBelow(rest, divisor)) continue;
      rest = Add(rest, Negate(divisor));
      quotient.x |= 1;
    }
  }
  return IsNegative(a) != IsNegative(b) ? Negate(quotient) : quotient;
}

float FloatOf(uvec2 x) {
  const uvec2 size = Abs(x);
  const int dropped = findMSB(size.y) + 1;
  float value = float(size.x);
  if (dropped > 0) {
    // The lowest bit stands for all that are dropped, so that this rounds once.
    const uvec2 top = ShiftLeft(size, 32 - dropped);
    value = ldexp(float(top.y | uint(top.x != 0)), dropped);
  }
  return IsNegative(x) ? -value : value;
}

// What is out of range gives the least number, as on x86.
uvec2 LongOf(float x) {
  const int exponent = int(Magnitude(x) >> 23) - 127;
  if (exponent >= 63) return uvec2(0, 0x80000000u);
  if (exponent < 30) return LongOf(int(x));
  const uvec2 size = ShiftLeft(uvec2(Magnitude(x) & 0x7fffffu | 0x800000u, 0), exponent - 23);
  return IsNegative(x) ? Negate(size) : size;
}

// As Int8Range::Round. The range is the zero point, the least and the most.
const uint FRACTION_BITS = 24;
int RoundToRange(uvec2 number, ivec3 range) {
  const uvec2 half_step = uvec2(1 << (FRACTION_BITS - 1), 0);
  const uvec2 level = Add(ShiftRight(Add(number, half_step), FRACTION_BITS), LongOf(range.x));
  return IsLess(level, LongOf(range.y))   ? range.y
         : IsLess(LongOf(range.z), level) ? range.z
                                          : int(level.x);
}
