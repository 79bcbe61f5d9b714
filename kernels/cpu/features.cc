#include "kernels/cpu/features.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <string_view>

#include "cpuinfo.h"
#include "hwy/targets.h"
#include "kernels/cpu/ukernels/arm/assembly.h"
#include "runtime/platform/system.h"

namespace tallow::simd {

namespace {

CpuFeatures Detect() {
  // Highway knows all that its code for a target needs.
  [[maybe_unused]] const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  CpuFeatures cpu = HWY_ARCH_ARM_A64 ? CpuFeatures{kArm64} : 0;
  const auto add = [&](CpuFeatures feature, bool has) { cpu |= has ? feature : 0; };
  add(kAvx2, (targets & (HWY_AVX2 | HWY_AVX3)) != 0);
  add(kAvx512, (targets & HWY_AVX3) != 0);
  if (!cpuinfo_initialize()) return cpu;
  add(kAvxVnni, cpuinfo_has_x86_avxvnni());
  add(kAvx512Vnni, cpuinfo_has_x86_avx512vnni());
  // Intel's cores with AVX-512 FP16 multiply bfloat16 at half their rate for float32.
  add(kAvx512Bf16,
      cpuinfo_has_x86_avx512bf16() &&
          !(cpuinfo_get_core(0)->vendor == cpuinfo_vendor_intel && cpuinfo_has_x86_avx512fp16()));
  add(kDotProd, cpuinfo_has_arm_neon_dot());
  add(kFp16, cpuinfo_has_arm_neon_fp16_arith());
  add(kI8mm, cpuinfo_has_arm_i8mm());
  // Apple's cores multiply bfloat16 no faster than float32.
  add(kArmBf16, cpuinfo_has_arm_bf16() && cpuinfo_get_core(0)->vendor != cpuinfo_vendor_apple);
#if HWY_ARCH_ARM_A64
  add(kSme2, cpuinfo_has_arm_sme2() && tlw_matrix_vector_bytes() == 64);
#endif
  add(kAmx, cpuinfo_has_x86_amx_int8() && cpuinfo_has_x86_amx_bf16() && os::MayUseTiles());
  return cpu;
}

// A bit for each of cpuinfo's kinds of core that loads only 64 bits beside a product.
uint32_t InOrderKinds() {
  uint32_t kinds = 0;
  for (uint32_t i = 0;
       HWY_ARCH_ARM_A64 && cpuinfo_initialize() && i < std::min(cpuinfo_get_uarchs_count(), 32U);
       ++i) {
    const cpuinfo_uarch kind = cpuinfo_get_uarch(i)->uarch;
    if (kind == cpuinfo_uarch_cortex_a53 || kind == cpuinfo_uarch_cortex_a55r0 ||
        kind == cpuinfo_uarch_cortex_a55)
      kinds |= 1U << i;
  }
  return kinds;
}

struct Mask {
  Mask() {
    const char* text = std::getenv("TALLOW_CPU_DISABLE");
    while (text != nullptr && *text != '\0') {
      const std::string_view name(text, std::strcspn(text, ", "));
      const auto* found = std::find(std::begin(kCpuFeatureNames), std::end(kCpuFeatureNames), name);
      if (found != std::end(kCpuFeatureNames)) {
        kept &= ~(1U << (found - kCpuFeatureNames));
      } else if (!name.empty()) {
        is_known = false;
      }
      text += std::max<size_t>(name.size(), 1);
    }
  }

  CpuFeatures kept = UINT32_MAX;
  bool is_known = true;
};

struct State {
  State() {
    Keep(mask.kept);
    in_order_kinds = InOrderKinds();
  }

  void Keep(CpuFeatures kept) {
    cpu = detected & kept;
    if (!HasAll(cpu, kAvx2)) cpu &= ~(kAvx512 | kAvxVnni);
    if (!HasAll(cpu, kAvx512)) cpu &= ~(kAvx512Vnni | kAvx512Bf16 | kAmx);
    if (!HasAll(cpu, kArm64)) cpu &= ~(kDotProd | kFp16 | kI8mm | kArmBf16 | kSme2);
    // The drivers' own vectors must be no wider than those of their microkernels.
    hwy::DisableTargets(~HWY_STATIC_TARGET & ((HasAll(cpu, kAvx2) ? 0 : HWY_AVX2) |
                                              (HasAll(cpu, kAvx512) ? 0 : HWY_AVX3)));
  }

  const Mask mask;
  const CpuFeatures detected = Detect();
  CpuFeatures cpu = 0;
};

State& TheState() {
  static State state;
  return state;
}

}  // namespace

CpuFeatures Cpu() { return TheState().cpu; }

uint32_t in_order_kinds = 0;

bool IsThisCoreInOrder() {
  if (in_order_kinds == UINT32_MAX) return true;
  // Asking may take a system call, and a thread seldom moves.
  thread_local uint32_t calls = 0;
  thread_local uint32_t kind = 0;
  if (calls++ % 64 == 0) kind = cpuinfo_get_current_uarch_index() % 32;
  return (in_order_kinds >> kind & 1) != 0;
}

Status CheckCpuMask(Diagnostic& diagnostic) {
  if (TheState().mask.is_known) return {};
  const char* text = std::getenv("TALLOW_CPU_DISABLE");
  const Status status = TALLOW_FAIL(
      diagnostic, kBadCall,
      "TALLOW_CPU_DISABLE={} names a feature that Tallow does not know"  //
      TALLOW_CAUSE("the name is misspelt") TALLOW_FIX("separate some of these by commas:"),
      text != nullptr ? text : "");
  for (const char* name : kCpuFeatureNames) diagnostic.Append(" {}", name);
  return status;
}

void MaskCpu(CpuFeatures kept) { TheState().Keep(kept); }

}  // namespace tallow::simd
