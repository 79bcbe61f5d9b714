"""Puts the inner loops for 64-bit Arm through llvm-mca, beside XNNPACK's for the same core."""

import re
import subprocess
from collections.abc import Iterator

from tools.bench.instructions import ROOT, build_for_arm, disassemble

COLUMNS = ("Loop", "Core", "Tallow", "XNNPACK", "Ratio")
_A55, _A510, _V1 = "cortex-a55", "cortex-a510", "neoverse-v1"
_F32 = "xnn_f32_gemm_minmax_ukernel_6x8__asm_aarch64_neonfma_"
_F16 = "xnn_f16_gemm_minmax_ukernel_6x16__asm_aarch64_neonfp16arith_"
_INT8 = "xnn_qs8_qc8w_gemm_minmax_fp32_ukernel_"
_INT4 = "xnn_qd8_f32_qb4w_gemm_minmax_ukernel_"
_F32_DEPTHWISE = "xnn_f32_dwconv_minmax_ukernel_9p8c__neonfma"
_INT8_DEPTHWISE = "xnn_qs8_qc8w_dwconv_minmax_fp32_ukernel_9p16c__neonv8_mla8_ld64"
# For each core: Tallow's function, and the one that XNNPACK chooses there.
_LOOPS = {
    "fp32": {
        _A55: ("sums_float_in_order", _F32 + "cortex_a55"),
        _A510: ("sums_float_4", _F32 + "ld128"),
        _V1: ("sums_float_4", _F32 + "cortex_a75_prfm"),
    },
    "fp16": {
        _A55: ("sums_half_in_order", _F16 + "cortex_a55"),
        _V1: ("sums_half_4", _F16 + "cortex_a75"),
    },
    "int8": {
        _A55: ("sums_pairs_4", _INT8 + "4x16__asm_aarch64_neon_mlal_lane_cortex_a53"),
        _V1: ("sums_pairs_4", _INT8 + "2x8c8__asm_aarch64_neon_mlal"),
    },
    "int8, dotprod": {
        _A55: ("sums_dot_in_order", _INT8 + "4x16c4__asm_aarch64_neondot_cortex_a55"),
        _V1: ("sums_dot_4", _INT8 + "4x16c4__asm_aarch64_neondot_ld128"),
    },
    "int8, i8mm": dict.fromkeys((_A510, _V1), ("sums_i8mm_4", _INT8 + "4x16c8__neoni8mm")),
    "bf16": dict.fromkeys((_A510, _V1), ("sums_bf16_4", _F32 + "ld128")),
    "int4": dict.fromkeys((_A55, _V1), ("groups_pairs4_4", _INT4 + "6x16__neon_mlal_lane")),
    "int4, dotprod": dict.fromkeys((_A55, _V1), ("groups_split_dot_4", _INT4 + "4x16c4__neondot")),
    "int4, i8mm": dict.fromkeys((_A510, _V1), ("groups_split_i8mm_4", _INT4 + "4x16c8__neoni8mm")),
    "fp32 depthwise": dict.fromkeys((_A55, _V1), ("depthwise_float_4", _F32_DEPTHWISE)),
    "int8 depthwise": dict.fromkeys((_A55, _V1), ("depthwise_shorts", _INT8_DEPTHWISE)),
    "int8 depthwise, dotprod": dict.fromkeys((_A55, _V1), ("depthwise_dot", _INT8_DEPTHWISE)),
}
# These inner loops leave the scaling to the loop round them, whose turn has so many products: a 3x3
# kernel for 4 pixels, or a group of 32 for a tile.
_OUTER_PRODUCTS = {
    "tlw_depthwise_float_4": 9 * 64,
    "tlw_depthwise_shorts": 9 * 64,
    "tlw_depthwise_dot": 12 * 64,
    _INT4 + "6x16__neon_mlal_lane": 32 * 96,
    _INT4 + "4x16c4__neondot": 32 * 64,
    _INT4 + "4x16c8__neoni8mm": 32 * 64,
}
_PRODUCTS = {
    r"fmla\tv\d+\.4s": 4,
    r"fmla\tv\d+\.8h": 8,
    r"sm(lal|ull)2?\tv\d+\.4s": 4,
    r"sm(lal|ull)2?\tv\d+\.8h": 8,
    r"sdot\t": 16,
    r"bfmmla\t": 16,
    r"smmla\t": 32,
}


def _products(code: list[str]) -> int:
    """Among integers, a float's product only scales."""
    counts = {
        pattern: each * sum(re.match(pattern, line) is not None for line in code)
        for pattern, each in _PRODUCTS.items()
    }
    return sum(count for name, count in counts.items() if name[0] == "s") or sum(counts.values())


def _hot_loop(lines: list[str], outer_products: int) -> list[str]:
    addresses = [int(line.split(":")[0], 16) for line in lines]
    code = [line.split("\t", 2)[2].split("//")[0] for line in lines]
    loops = []
    for end, line in enumerate(code):
        if found := re.match(r"(b|b\.\w+|[ct]bn?z)\t(.*, )?(\w+) <", line):
            code[end] = f"{found[1]}\t{found[2] or ''}loop"
            if addresses[0] <= (target := int(found[3], 16)) <= addresses[end]:
                loops.append(range(addresses.index(target), end + 1))
    loops = [loop for loop in loops if _products(code[loop.start : loop.stop]) > 0]
    innermost = [a for a in loops if not any(b != a and b[0] in a and b[-1] in a for b in loops)]
    inner = max(innermost, key=lambda loop: _products(code[loop.start : loop.stop]))
    body = code[inner.start : inner.stop]
    if outer_products == 0:
        return body
    outer = min((loop for loop in loops if loop.start < inner.start and inner[-1] in loop), key=len)
    # Further products of integers are for a remainder, which these sizes do not have.
    rest = max(i for i in outer if i in inner or re.match(r"sdot|smmla|smlal", code[i])) + 1
    turns = outer_products // _products(body)
    return code[outer.start : inner.start] + body * turns + code[rest : outer.stop]


def measure() -> Iterator[list[str]]:
    """Multiply-adds in a cycle, with all operands in the L1 cache."""
    script = 'source tools/environment.sh; conda_environment llvm llvm-tools=22.1.2; echo "$cache"'
    cache = subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True).strip()
    functions = disassemble(build_for_arm("//tools/cli:tallow-run-with-symbols"))

    def rate(name: str, core: str) -> float:
        code = _hot_loop(functions[name][1], _OUTER_PRODUCTS.get(name, 0))
        command = [f"{cache}/llvm/bin/llvm-mca", "-mtriple=aarch64", f"-mcpu={core}"]
        printed = subprocess.check_output(
            [*command, "-iterations=100"], input="\n".join(["loop:", *code, ""]), text=True
        )
        # A dot product takes four lines, where a 3x3 kernel has three.
        useful = 0.75 if name == "tlw_depthwise_dot" else 1
        return 100 * useful * _products(code) / int(re.findall(r"Total Cycles: +(\d+)", printed)[0])

    for name, cores in _LOOPS.items():
        for core, (own, other) in cores.items():
            rates = rate(f"tlw_{own}", core), rate(other, core)
            yield [name, core, *(f"{each:.1f}" for each in rates), f"{rates[0] / rates[1]:.2f}"]
