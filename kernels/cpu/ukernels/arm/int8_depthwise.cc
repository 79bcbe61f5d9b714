// The rows for the depthwise tiles of int8_rows.S, and the cells that they read.
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "kernels/cpu/vectors-inl.h"

#if HWY_ARCH_ARM_A64
namespace tallow::simd::HWY_NAMESPACE {
namespace {

// The last vector overlaps the one before.
template <typename Function>
HWY_INLINE void ForEachSixteen(int64_t count, const Function& visit) {
  int64_t i = 0;
  for (; i + 64 <= count; i += 64) Unrolled<4>([&](int j) TALLOW_LAMBDA { visit(i + 16 * j); });
  for (; i < count; i += 16) visit(std::min(i, count - 16));
}

void Interleave(const int8_t* const* lines, int64_t count, void* cells) {
  const int8_t* own[] = {lines[0], lines[1], lines[2], lines[3]};
  ForEachSixteen(count, [&](int64_t i) TALLOW_LAMBDA {
    const int8x16x4_t bytes = {
        {vld1q_s8(own[0] + i), vld1q_s8(own[1] + i), vld1q_s8(own[2] + i), vld1q_s8(own[3] + i)}};
    vst4q_s8(static_cast<int8_t*>(cells) + 4 * i, bytes);
  });
}

void Widen(const int8_t* const* lines, int64_t count, void* cells) {
  const int8_t* line = lines[0];
  ForEachSixteen(count, [&](int64_t i) TALLOW_LAMBDA {
    const int8x16_t bytes = vld1q_s8(line + i);
    vst1q_s16(static_cast<int16_t*>(cells) + i, vmovl_s8(vget_low_s8(bytes)));
    vst1q_s16(static_cast<int16_t*>(cells) + i + 8, vmovl_high_s8(bytes));
  });
}

}  // namespace

extern constexpr DepthwiseKernel kDepthwiseDotProd = {
    {"i8_depthwise_dotprod", kArm64 | kDotProd}, 4, Interleave, tlw_depthwise_dot};
extern constexpr DepthwiseKernel kDepthwiseNeon = {
    {"i8_depthwise_neon", 0}, 1, Widen, tlw_depthwise_shorts};

}  // namespace tallow::simd::HWY_NAMESPACE
#endif
