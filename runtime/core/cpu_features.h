// What a CPU can do. It picks microkernels and bodies, and keys the cache of packed weights.
#pragma once

#include <cstdint>

namespace tallow {

// Stored in files.
enum CpuFeature : uint32_t {
  kAvx2 = 1 << 0,    // with FMA, F16C and BMI2
  kAvx512 = 1 << 1,  // F, CD, VL, DQ and BW
  kAvxVnni = 1 << 2,
  kAvx512Vnni = 1 << 3,
  kAvx512Bf16 = 1 << 4,  // only where it is faster than float32
  kArm64 = 1 << 5,
  kDotProd = 1 << 6,
  kAmx = 1 << 7,   // for int8 and bfloat16, with the system's leave to use it
  kFp16 = 1 << 8,  // Arm's arithmetic in float16
  kI8mm = 1 << 9,
  kArmBf16 = 1 << 10,  // only where it is faster than float32
  kSme2 = 1 << 11,     // with vectors of 512 bits
};
using CpuFeatures = uint32_t;

// By bit.
inline constexpr const char* kCpuFeatureNames[] = {
    "avx2",    "avx512", "avx_vnni", "avx512_vnni", "avx512_bf16", "arm64",
    "dotprod", "amx",    "fp16",     "i8mm",        "bf16",        "sme2"};

constexpr bool HasAll(CpuFeatures cpu, CpuFeatures needs) { return (cpu & needs) == needs; }

}  // namespace tallow
