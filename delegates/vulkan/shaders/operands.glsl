// Reads and writes elements of any type through 32-bit words, which needs no optional feature.
// The functions for four elements take an index that is a multiple of 4, of an aligned tensor.
// A driver inlines each call before it drops the types that are not in use, so these are kept short.
#include "long.glsl"

// As ErrorReport.
const uint BAD_INDEX = 1, NAN_QUANTIZED = 2, ZERO_DIVISOR = 3, HALF_OVERFLOW = 4;
layout(binding = 10) buffer Report {
  uint error;
  int node;
  uvec2 index;
  int size;
} report;

// The first one of a run stands.
void Fail(uint error, uvec2 index, int size) {
  if (atomicCompSwap(report.error, 0, error) != 0) return;
  report.node = p.header.node;
  report.index = index;
  report.size = size;
}
void Fail(uint error) { Fail(error, uvec2(0), 0); }

uvec2 ToLong(uint type, uvec2 bits) {
  if (type == I64 || type == F64) return bits;
  if (type >= I32 && type <= I8) return LongOf(bitfieldExtract(int(bits.x), 0, 32 >> (type - I32)));
  return uvec2(bits.x, 0);
}

// Of elements of up to 4 bytes.
vec4 ToFloats(uint type, uvec4 bits) {
  if (type == F32 || type == BF16) return uintBitsToFloat(bits << (type == F32 ? 0 : 16));
  if (type == F16) return vec4(unpackHalf2x16(bits.x | bits.y << 16), unpackHalf2x16(bits.z | bits.w << 16));
  if (type >= U8) return vec4(type == BOOL ? min(bits, 1) : bits);
  return vec4(bitfieldExtract(ivec4(bits), 0, 32 >> (type - I32)));
}

uvec4 ShiftRounded(uvec4 bits, int shift) {
  return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

// Of floats in any type, or of whole numbers that fit in 32 bits.
uvec4 BitsOf(uint type, vec4 x) {
  const uvec4 bits = floatBitsToUint(x), size = bits & 0x7fffffffu;
  const bvec4 is_nan = greaterThan(size, uvec4(0x7f800000u));
  if (type == F32) return bits;
  if (type == BF16) return mix(ShiftRounded(bits, 16), uvec4(0x7fc0u), is_nan);
  if (type != F16) return type == BOOL ? min(size, 1) : uvec4(ivec4(x));
  // packHalf2x16 may round towards zero, and so hide an overflow.
  const uvec4 normal = ShiftRounded(min(size, 0x47800000u) - 0x38000000u, 13);
  const uvec4 denormal = uvec4(roundEven(min(abs(x), 1) * 16777216.0));
  const uvec4 halves = mix(normal, denormal, lessThan(size, uvec4(0x38800000u)));
  return mix(halves, uvec4(0x7e00u), is_nan) | (bits >> 16 & 0x8000u);
}

#define MASK_OF(size) (size == 1 ? 0xffu : size == 2 ? 0xffffu : 0xffffffffu)
uvec4 BytesOf(uint word) { return uvec4(word) >> uvec4(0, 8, 16, 24) & 0xff; }
uint WordOf(uvec4 bytes) {
  const uvec4 placed = (bytes & 0xff) << uvec4(0, 8, 16, 24);
  return placed.x | placed.y | placed.z | placed.w;
}

// Word and Quad give 4 and 16 elements of a byte each. Load gives four, or one four times.
#define INPUT(n)                                                                         \
  layout(binding = n) readonly buffer Words##n { uint words##n[]; };                     \
  layout(binding = n) readonly buffer Pairs##n { uvec2 pairs##n[]; };                    \
  layout(binding = n) readonly buffer Quads##n { uvec4 quads##n[]; };                    \
  const int SIZE##n = SIZE_OF(TYPE(n));                                                  \
  uvec4 Bits##n(int index) {                                                             \
    const int i = p.header.inputs[n / 4][n % 4] + index;                                 \
    if (SIZE##n >= 8) return SIZE##n == 16 ? quads##n[i] : pairs##n[i].xyxy;             \
    return uvec4(words##n[i * SIZE##n >> 2] >> (i * SIZE##n & 3) * 8 & MASK_OF(SIZE##n)); \
  }                                                                                      \
  uvec2 Long##n(int i) { return ToLong(TYPE(n), Bits##n(i).xy); }                        \
  int Int##n(int i) { return int(Long##n(i).x); }                                        \
  uint Word##n(int i) { return words##n[(p.header.inputs[n / 4][n % 4] + i) >> 2]; }     \
  uvec4 Quad##n(int i) { return quads##n[(p.header.inputs[n / 4][n % 4] + i) >> 4]; }    \
  vec4 Load##n(bool takes_four, int index) {                                             \
    const int i = p.header.inputs[n / 4][n % 4] + index;                                 \
    const uvec4 places = takes_four ? uvec4(0, 1, 2, 3) : uvec4(i);                      \
    const uvec4 words = !takes_four    ? uvec4(words##n[i * SIZE##n >> 2])               \
                        : SIZE##n == 4 ? quads##n[i >> 2]                                \
                        : SIZE##n == 2 ? pairs##n[i >> 2].xxyy                           \
                                       : uvec4(words##n[i >> 2]);                        \
    return ToFloats(TYPE(n), words >> (places * SIZE##n & 3) * 8 & MASK_OF(SIZE##n));    \
  }                                                                                      \
  float Load##n(int i) { return Load##n(false, i).x; }

INPUT(0)
INPUT(1)
INPUT(2)
INPUT(3)
INPUT(4)
INPUT(5)
INPUT(6)
INPUT(7)

layout(binding = 8) buffer ResultWords { uint result_words[]; };
layout(binding = 8) writeonly buffer ResultPairs { uvec2 result_pairs[]; };
layout(binding = 8) writeonly buffer ResultQuads { uvec4 result_quads[]; };
// A second result, of 32-bit elements.
layout(binding = 9) buffer Extra { uint extra[]; };

const int RESULT_SIZE = SIZE_OF(OUTPUT_TYPE);

void StoreBits(int index, uvec4 bits) {
  const int i = p.header.result + index, shift = (i * RESULT_SIZE & 3) * 8;
  if (RESULT_SIZE == 16) {
    result_quads[i] = bits;
  } else if (RESULT_SIZE == 8) {
    result_pairs[i] = bits.xy;
  } else if (RESULT_SIZE == 4) {
    result_words[i] = bits.x;
  } else {
    // Other threads write the rest of this word.
    atomicAnd(result_words[i * RESULT_SIZE >> 2], ~(MASK_OF(RESULT_SIZE) << shift));
    atomicOr(result_words[i * RESULT_SIZE >> 2], (bits.x & MASK_OF(RESULT_SIZE)) << shift);
  }
}

// The first element or all four, of up to 4 bytes each.
void StoreBits(bool gives_four, int i, uvec4 bits) {
  const int four = (p.header.result + i) >> 2;
  if (!gives_four) {
    StoreBits(i, bits);
  } else if (RESULT_SIZE == 4) {
    result_quads[four] = bits;
  } else if (RESULT_SIZE == 2) {
    result_pairs[four] = bits.xz & 0xffff | bits.yw << 16;
  } else {
    result_words[four] = WordOf(bits);
  }
}

void Store(bool gives_four, int i, vec4 x) { StoreBits(gives_four, i, BitsOf(OUTPUT_TYPE, x)); }
void Store(int i, float x) { Store(false, i, vec4(x)); }
