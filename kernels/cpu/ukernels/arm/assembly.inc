// What the assembly files share. Macros take vector registers by number.
//
// The loops are assembly so that each compiler gives the same ones, and none needs to know of an
// extension in C++. Clang before 17 cannot turn these instructions on from within a file either, so
// they are spelt as numbers.

.macro ENCODE opcode, d, n, m
  .inst \opcode | (\m << 16) | (\n << 5) | \d
.endm

.macro DOT_VECTORS d, n, m
  ENCODE 0x4e809400, \d, \n, \m
.endm

.macro SDOT_LANE d, n, m, lane
  ENCODE (0x4f80e000|((\lane&1)<<21)|((\lane>>1)<<11)), \d, \n, \m
.endm

// Of float16. m is below 16.
.macro FMLA_LANE d, n, m, lane
  ENCODE (0x4f001000|((\lane&3)<<20)|((\lane>>2)<<11)), \d, \n, \m
.endm

#define SMMLA 0x4e80a400
#define BFMMLA 0x6e40ec00

// An operation on each of four vectors, in place.
.macro EACH op, to, from, a, b, c, d
  \op v\a\().\to, v\a\().\from
  \op v\b\().\to, v\b\().\from
  \op v\c\().\to, v\c\().\from
  \op v\d\().\to, v\d\().\from
.endm

.macro EACH_WITH op, to, from, operand, a, b, c, d
  \op v\a\().\to, v\a\().\from, \operand
  \op v\b\().\to, v\b\().\from, \operand
  \op v\c\().\to, v\c\().\from, \operand
  \op v\d\().\to, v\d\().\from, \operand
.endm

// Its one argument is the address of a struct. It may change x0 to x17, x19 to x22 and all vectors,
// and has 256 bytes at sp.
.macro BEGIN name
  .text
  .p2align 4
#ifdef __APPLE__
  .globl _\name
  .private_extern _\name
_\name:
#else
  .section .text.\name, "ax", %progbits
  .p2align 4
  .globl \name
  .hidden \name
  .type \name, %function
\name:
#endif
  hint #34  // bti c
  sub sp, sp, #352
  stp d8, d9, [sp, #256]
  stp d10, d11, [sp, #272]
  stp d12, d13, [sp, #288]
  stp d14, d15, [sp, #304]
  stp x19, x20, [sp, #320]
  stp x21, x22, [sp, #336]
.endm

.macro END name
  ldp d8, d9, [sp, #256]
  ldp d10, d11, [sp, #272]
  ldp d12, d13, [sp, #288]
  ldp d14, d15, [sp, #304]
  ldp x19, x20, [sp, #320]
  ldp x21, x22, [sp, #336]
  add sp, sp, #352
  ret
#ifndef __APPLE__
  .size \name, . - \name
#endif
.endm

// Requantization. The factors are in v0 to v3, the zero point in v4 as int16, and the bounds in v5
// and v6.

.macro SCALE_FIXED a, b, c, d
  sqrdmulh v\a\().4s, v\a\().4s, v0.4s
  sqrdmulh v\b\().4s, v\b\().4s, v1.4s
  sqrdmulh v\c\().4s, v\c\().4s, v2.4s
  sqrdmulh v\d\().4s, v\d\().4s, v3.4s
.endm

.macro SCALE_FLOAT a, b, c, d
  EACH scvtf, 4s, 4s, \a, \b, \c, \d
  fmul v\a\().4s, v\a\().4s, v0.4s
  fmul v\b\().4s, v\b\().4s, v1.4s
  fmul v\c\().4s, v\c\().4s, v2.4s
  fmul v\d\().4s, v\d\().4s, v3.4s
.endm

.macro ROUND_FLOAT a, b, c, d
  EACH fcvtns, 4s, 4s, \a, \b, \c, \d
.endm

.macro EACH_ROW action, rows
  \action 16, 17, 18, 19
  .if \rows > 1
    \action 20, 21, 22, 23
    \action 24, 25, 26, 27
    \action 28, 29, 30, 31
  .endif
.endm

.macro TO_SHORTS_LOW a, b, c, d
  sqxtn v\a\().4h, v\a\().4s
  sqxtn v\c\().4h, v\c\().4s
.endm

.macro TO_SHORTS_HIGH a, b, c, d
  sqxtn2 v\a\().8h, v\b\().4s
  sqxtn2 v\c\().8h, v\d\().4s
.endm

.macro ADD_ZERO_POINT a, b, c, d
  sqadd v\a\().8h, v\a\().8h, v4.8h
  sqadd v\c\().8h, v\c\().8h, v4.8h
.endm

.macro TO_BYTES_LOW a, b, c, d
  sqxtn v\a\().8b, v\a\().8h
.endm

.macro TO_BYTES_HIGH a, b, c, d
  sqxtn2 v\a\().16b, v\c\().8h
.endm

.macro RAISE a, b, c, d
  smax v\a\().16b, v\a\().16b, v5.16b
.endm

.macro LOWER a, b, c, d
  smin v\a\().16b, v\a\().16b, v6.16b
.endm

// Narrows rows of rounded steps, and stores them at `to`. Each stage goes through all the rows, so
// that an in-order core need not wait.
.macro STORE_BYTES rows, to, stride, clamps
  EACH_ROW TO_SHORTS_LOW, \rows
  EACH_ROW TO_SHORTS_HIGH, \rows
  EACH_ROW ADD_ZERO_POINT, \rows
  EACH_ROW TO_BYTES_LOW, \rows
  EACH_ROW TO_BYTES_HIGH, \rows
  cbz \clamps, 90f
  EACH_ROW RAISE, \rows
  EACH_ROW LOWER, \rows
90:
  st1 {v16.16b}, [\to], \stride
  .if \rows > 1
    st1 {v20.16b}, [\to], \stride
    st1 {v24.16b}, [\to], \stride
    st1 {v28.16b}, [\to], \stride
  .endif
.endm

// From a ByteRange.
.macro LOAD_RANGE at, clamps
  ldp w16, w17, [x0, #\at]
  dup v4.8h, w16
  dup v5.16b, w17
  ldp w16, \clamps, [x0, #\at + 8]
  dup v6.16b, w16
.endm

// From a FloatBounds.
.macro LOAD_BOUNDS at, which
  ldp s4, s5, [x0, #\at]
  ldr \which, [x0, #\at + 8]
  dup v4.4s, v4.s[0]
  dup v5.4s, v5.s[0]
.endm

.macro AT_LEAST a, b, c, d
  EACH_WITH fmax, 4s, 4s, v4.4s, \a, \b, \c, \d
.endm

.macro AT_MOST a, b, c, d
  EACH_WITH fmin, 4s, 4s, v5.4s, \a, \b, \c, \d
.endm

// NaN stays.
.macro CLAMP rows, which
  tbz \which, #0, 91f
  EACH_ROW AT_LEAST, \rows
91:
  tbz \which, #1, 92f
  EACH_ROW AT_MOST, \rows
92:
.endm
