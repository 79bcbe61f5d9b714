#include "kernels/portable/binary.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"

namespace tallow::ops {

Status CheckBroadcast(const KernelContext& call, DType result) {
  Shape shape;
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (!BroadcastInto(call.input(i).shape, &shape)) {
      return TALLOW_REJECT(call, "shapes that broadcast");
    }
  }
  return call.ExpectOutput(result, shape);
}

Status CheckArithmetic(const KernelContext& call) {
  TALLOW_REQUIRE(call, HaveOneType(call));
  return CheckBroadcast(call, call.input(0).type);
}

void ForEachBroadcastRow(const KernelContext& call, FunctionRef<void(const Row&)> visit) {
  const Tensor& output = call.output();
  ForEachRow(output.shape,
             {Contiguous(output), Broadcast(call.input(0), output.rank()),
              Broadcast(call.input(1), output.rank())},
             visit);
}

namespace {

constexpr TypeSet kCheapTypes = kNumbers | kUnsigned;
constexpr TypeSet kShifted = kIntegers | SetOf(DType::kUInt8);

Status CheckComparison(const KernelContext& call) {
  TALLOW_REQUIRE(call, HaveOneType(call));
  return CheckBroadcast(call, DType::kBool);
}

// Integers round towards zero. The cases that would trap are taken apart.
template <typename T>
T Quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (b == -1) return Minus<T>(0, a);
  }
  return a / b;
}

template <typename T>
T TruncatedRest(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

template <typename T>
bool RoundsDown(T rest, T divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0);
}

template <typename T>
T FlooredRest(T a, T b) {
  const T rest = TruncatedRest(a, b);
  return RoundsDown(rest, b) ? rest + b : rest;
}

template <typename T>
T FlooredQuotient(T a, T b) {
  if (b == 0) return Quotient(a, b);
  if constexpr (std::is_integral_v<T>)
    return b == -1 ? Quotient(a, b) : a / b - (RoundsDown<T>(a % b, b) ? 1 : 0);
  const T rest = TruncatedRest(a, b);
  const T quotient = Quotient<T>(a - rest, b) - (RoundsDown(rest, b) ? 1 : 0);
  if constexpr (std::is_floating_point_v<T>) {
    if (quotient == 0) return std::copysign(T{0}, a / b);
    const T floor = std::floor(quotient);
    return quotient - floor > T(0.5) ? floor + 1 : floor;
  }
  return quotient;
}

template <typename T>
T Raised(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T result = 1;
    for (auto bits = Wrapping(exponent); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = Times(result, base);
      base = Times(base, base);
    }
    return result;
  }
}

template <typename T>
bool IsShift(T bits) {
  return Wrapping(bits) < sizeof(T) * 8;
}

Status RefuseZeroDivisors(const KernelContext& call) {
  const Tensor& divisor = call.input(1);
  if (IsFloat(divisor.type)) return {};
  return Dispatch<kIntegers>(divisor.type, [&](auto zero) {
    const auto* begin = divisor.as<decltype(zero)>();
    const auto* end = begin + divisor.count();
    if (std::find(begin, end, zero) == end) return Status();
    return TALLOW_FAIL(call.diagnostic(), kBadData, "an integer is divided by zero");
  });
}

Status CheckWhere(const KernelContext& call) {
  TALLOW_REQUIRE(call, call.input(1).type == call.input(2).type);
  return CheckBroadcast(call, call.input(1).type);
}

Status RunWhere(const KernelContext& call) {
  const Tensor& output = call.output();
  const int rank = output.rank();
  DispatchWidth(ElementBytes(output.type), [&](auto zero) {
    using T = decltype(zero);
    ForEachRow(output.shape,
               {Contiguous(output), Broadcast(call.input(0), rank), Broadcast(call.input(1), rank),
                Broadcast(call.input(2), rank)},
               [](const Row& row) {
                 for (int64_t i = 0; i < row.count; ++i) {
                   row.at<T>(0, i) = row.at<T>(row.at<uint8_t>(1, i) != 0 ? 2 : 3, i);
                 }
               });
  });
  return {};
}

}  // namespace

#define TALLOW_DIVISION(id, name, traits, function)                                          \
  const Operator k##id = {name,                                                              \
                          kNumbers,                                                          \
                          {2},                                                               \
                          CheckArithmetic,                                                   \
                          [](const KernelContext& division) {                                \
                            TALLOW_TRY(RefuseZeroDivisors(division));                        \
                            return TALLOW_BINARY_KERNEL(kNumbers, function(a, b))(division); \
                          },                                                                 \
                          kElementwise | (traits)}

#define TALLOW_COMPARISON(id, name, ...)                                  \
  const Operator k##id = {name,                                           \
                          kCheapTypes,                                    \
                          {2},                                            \
                          CheckComparison,                                \
                          TALLOW_BINARY_KERNEL(kCheapTypes, __VA_ARGS__), \
                          kElementwise | kStaysInRange}

TALLOW_BINARY(Add, "add", kCheapTypes, kIsSmooth | kHasInt8Form, Plus(a, b));
TALLOW_BINARY(Subtract, "subtract", kCheapTypes, kIsSmooth | kHasInt8Form, Minus(a, b));
TALLOW_BINARY(Multiply, "multiply", kCheapTypes, kIsSmooth | kKeepsRange | kHasInt8Form,
              Times(a, b));
TALLOW_BINARY(Power, "power", kNumbers, 0, Raised(a, b));
TALLOW_BINARY(Maximum, "maximum", kCheapTypes, kIsSmooth | kKeepsRange | kStaysInRange,
              Larger(a, b));
TALLOW_BINARY(Minimum, "minimum", kCheapTypes, kIsSmooth | kStaysInRange, Smaller(a, b));
TALLOW_BINARY(Atan2, "atan2", kFloats, 0, std::atan2(a, b));
TALLOW_BINARY(CopySign, "copy_sign", kFloats, 0, std::copysign(a, b));
TALLOW_BINARY(Prelu, "prelu", kFloats, 0, a > 0 ? a : a * b);
TALLOW_BINARY(Hypot, "hypot", kFloats, 0, std::hypot(a, b));

TALLOW_BINARY(BitwiseAnd, "bitwise_and", kIntegers | kUnsigned, kStaysInRange, (a & b));
TALLOW_BINARY(BitwiseOr, "bitwise_or", kIntegers | kUnsigned, kStaysInRange, a | b);
TALLOW_BINARY(BitwiseXor, "bitwise_xor", kIntegers | kUnsigned, kStaysInRange, a ^ b);
TALLOW_BINARY(ShiftLeft, "shift_left", kShifted, 0, IsShift(b) ? Wrapping(a) << b : 0);
TALLOW_BINARY(ShiftRight, "shift_right", kShifted, kStaysInRange,
              IsShift(b) ? a >> b : a >> (sizeof(a) * 8 - 1) >> 1);

TALLOW_DIVISION(Divide, "divide", kKeepsRange, Quotient);
TALLOW_DIVISION(FloorDivide, "floor_divide", 0, FlooredQuotient);
TALLOW_DIVISION(Fmod, "fmod", 0, TruncatedRest);
TALLOW_DIVISION(Remainder, "remainder", 0, FlooredRest);

TALLOW_COMPARISON(Equal, "equal", a == b);
TALLOW_COMPARISON(NotEqual, "not_equal", a != b);
TALLOW_COMPARISON(Less, "less", a < b);
TALLOW_COMPARISON(LessEqual, "less_equal", a <= b);

// Inputs: condition, if true, if false.
const Operator kWhere = {"where", kBools, {3}, CheckWhere, RunWhere, kElementwise | kMovesElements};

}  // namespace tallow::ops
