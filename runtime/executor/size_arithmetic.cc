#include "runtime/executor/size_arithmetic.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/checked.h"
#include "runtime/core/tensor.h"

namespace tallow {
namespace {

using schema::SizeOp;

bool ApplyFloatOp(SizeOp op, int64_t left, int64_t right, int64_t* result) {
  const double a = DoubleOf(left);
  const double b = DoubleOf(right);
  switch (op) {
    case SizeOp::ToFloat:
      *result = BitsOf(static_cast<double>(left));
      return true;
    case SizeOp::FloatAdd:
      *result = BitsOf(a + b);
      return true;
    case SizeOp::FloatMultiply:
      *result = BitsOf(a * b);
      return true;
    case SizeOp::FloatDivide:
      *result = BitsOf(a / b);
      return true;
    case SizeOp::FloatPower:
      *result = BitsOf(std::pow(a, b));
      return true;
    case SizeOp::FloatLess:
      *result = a < b;
      return true;
    case SizeOp::FloatFloor:
      if (!(std::fabs(a) < 0x1p63)) return false;
      *result = static_cast<int64_t>(std::floor(a));
      return true;
    default:
      return false;
  }
}

}  // namespace

bool ApplySizeOp(SizeOp op, int64_t left, int64_t right, int64_t* result) {
  switch (op) {
    case SizeOp::Add:
      return CheckedAdd(left, right, result);
    case SizeOp::Multiply:
      return CheckedMultiply(left, right, result);
    case SizeOp::FloorDivide:
    case SizeOp::Modulo: {
      if (right == 0 || (right == -1 && left == INT64_MIN)) return false;
      const int64_t remainder = left % right;
      const bool rounded_up = remainder != 0 && (remainder < 0) != (right < 0);
      *result = op == SizeOp::Modulo ? remainder + (rounded_up ? right : 0)
                                     : left / right - (rounded_up ? 1 : 0);
      return true;
    }
    case SizeOp::Min:
      *result = std::min(left, right);
      return true;
    case SizeOp::Max:
      *result = std::max(left, right);
      return true;
    case SizeOp::Equal:
      *result = left == right;
      return true;
    case SizeOp::Less:
      *result = left < right;
      return true;
    default:
      return Contains(kBuiltTypes, DType::kFloat64) && ApplyFloatOp(op, left, right, result);
  }
}

}  // namespace tallow
