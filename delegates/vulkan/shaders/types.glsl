// What each shader begins with. It then declares its PARAMS, and includes operands.glsl.
#extension GL_EXT_control_flow_attributes : require

// The most that every device allows.
const int THREADS = 128;
layout(local_size_x = THREADS) in;

// As DType. QUAD is 16 bytes that are only moved.
const uint F32 = 0, F64 = 1, F16 = 2, BF16 = 3, I64 = 4, I32 = 5, I16 = 6, I8 = 7, U8 = 8, BOOL = 9;
const uint QUAD = 10, ABSENT = 15;

// A shader's own constants follow these.
layout(constant_id = 0) const uint INPUT_TYPES = 0;  // 4 bits each
layout(constant_id = 1) const uint OUTPUT_TYPE = 0;
#define TYPE(n) (INPUT_TYPES >> (4 * n) & 15u)
#define HAS(n) (TYPE(n) != ABSENT)

// A binding holds only the part of a tensor that the dispatch touches. These are where element 0
// would lie in it.
struct Header {
  ivec4 inputs[2];
  int result;
  int extra;
  int node;
  int unused;
};
#define PARAMS layout(std140, binding = 11) uniform Params

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

// These go by the bits, as a driver may assume that all numbers are finite.
uint Magnitude(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool IsNan(float x) { return Magnitude(x) > 0x7f800000u; }
bool IsInfinite(float x) { return Magnitude(x) == 0x7f800000u; }
bool IsFinite(float x) { return Magnitude(x) < 0x7f800000u; }
bool IsNegative(float x) { return floatBitsToInt(x) < 0; }
float CopySign(float x, float sign_of) {
  return uintBitsToFloat(Magnitude(x) | (floatBitsToUint(sign_of) & 0x80000000u));
}

#define SIZE_OF(type) \
  (type == QUAD ? 16 : type == F64 ? 8 : type == I64 ? 8 : type == F32 ? 4 : type == I32 ? 4 : type < I8 ? 2 : 1)

int CeilDivide(int a, int b) { return (a + b - 1) / b; }
