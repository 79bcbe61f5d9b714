// The numbers that Vulkan blobs store for operators. Never change one.
#include "delegates/vulkan/lowering/operators.h"
#include "gtest/gtest.h"
#include "kernels/operators.h"

namespace tallow::ops {
namespace {

TEST(StoredNumbers, VulkanOperators) {
  uint8_t number = 0;
  // clang-format off
  for (const Operator* op : {
      &kReshape, &kCopy, &kExpand, &kPermute, &kSlice, &kSliceScatter, &kAsStrided, &kConcat,
      &kPad, &kPadEdges, &kBitcast, &kIndex, &kIndexPut, &kGather, &kScatter, &kChain, &kCast,
      &kAdd, &kSubtract, &kMultiply, &kDivide, &kMaximum, &kMinimum, &kClamp, &kLeakyRelu, &kAbs,
      &kNegate, &kSqrt, &kRsqrt, &kExp, &kErf, &kTanh, &kSigmoid, &kSilu, &kGelu, &kGeluTanh,
      &kHardSigmoid, &kHardSwish, &kEqual, &kNotEqual, &kLess, &kLessEqual, &kWhere, &kCeil,
      &kFloor, &kRound, &kTruncate, &kCopySign, &kElu, &kSoftplus, &kAcos, &kAcosh, &kAsin,
      &kAsinh, &kAtan, &kAtanh, &kCos, &kCosh, &kErfc, &kExp2, &kExpm1, &kLog, &kLog10, &kLog1p,
      &kLog2, &kSin, &kSinh, &kTan, &kAtan2, &kHypot, &kPower, &kFmod, &kRemainder, &kFloorDivide,
      &kPrelu, &kBitwiseAnd, &kBitwiseOr, &kBitwiseXor, &kShiftLeft, &kShiftRight, &kIota,
      &kSizeValue, &kQuantize, &kDequantize, &kLookup, &kQuantizedAdd, &kQuantizedMultiply, &kSum,
      &kMean, &kProduct, &kMax, &kMin, &kArgMax, &kArgMin, &kCumSum, &kSoftmax, &kLogSoftmax,
      &kLayerNorm, &kRmsNorm, &kAddLayerNorm, &kAddRmsNorm, &kGroupNorm, &kMaxPool, &kAveragePool,
      &kQuantizedAveragePool, &kResize, &kLinear, &kFusedLinear, &kMatmul, &kDynamicLinear,
      &kConvolution, &kFusedConvolution, &kTransposedConvolution, &kQuantizedConvolution,
      &kQuantizedLinear, &kAttention, &kStridedAttention, &kCachedAttention})
    EXPECT_EQ(vulkan::NumberOf(*op), number++) << op->name;
  // clang-format on
  EXPECT_EQ(vulkan::kMayRound, 0x80);
}

}  // namespace
}  // namespace tallow::ops
