// What static int8 has besides the tiles: requantization, and depthwise convolution.
#ifdef __aarch64__

#include "kernels/cpu/ukernels/arm/assembly.inc"

.macro LOAD_SUMS a, b, c, d
  ld1 {v\a\().4s-v\d\().4s}, [x1], #64
.endm

// v7 is the residual's zero point, and v8 its ratio.
.macro ADD_RESIDUAL a, b, c, d
  ld1 {v9.16b}, [x7], x4
  ssubl v10.8h, v9.8b, v7.8b
  ssubl2 v11.8h, v9.16b, v7.16b
  sxtl v12.4s, v10.4h
  sxtl2 v13.4s, v10.8h
  sxtl v14.4s, v11.4h
  sxtl2 v15.4s, v11.8h
  EACH scvtf, 4s, 4s, 12, 13, 14, 15
  fmla v\a\().4s, v12.4s, v8.4s
  fmla v\b\().4s, v13.4s, v8.4s
  fmla v\c\().4s, v14.4s, v8.4s
  fmla v\d\().4s, v15.4s, v8.4s
.endm

.macro REQUANTIZE rows, is_fixed
  EACH_ROW LOAD_SUMS, \rows
  .if \is_fixed
    EACH_ROW SCALE_FIXED, \rows
  .else
    EACH_ROW SCALE_FLOAT, \rows
    cbz x7, 20f
    EACH_ROW ADD_RESIDUAL, \rows
20:
    EACH_ROW ROUND_FLOAT, \rows
  .endif
  STORE_BYTES \rows, x3, x4, w6
.endm

// Takes a RequantizeArgs.
.macro REQUANTIZE_ROWS name, is_fixed
  BEGIN \name
  ldp x1, x2, [x0]
  ldp x3, x4, [x0, #16]
  ldp x5, x7, [x0, #32]
  ld1 {v0.4s-v3.4s}, [x5]
  LOAD_RANGE 48, w6
  ldp w16, w17, [x0, #64]
  dup v7.16b, w16
  dup v8.4s, w17
  subs x2, x2, #4
  b.lo 2f
1:
  REQUANTIZE 4, \is_fixed
  subs x2, x2, #4
  b.hs 1b
2:
  adds x2, x2, #4
  b.eq 4f
3:
  REQUANTIZE 1, \is_fixed
  subs x2, x2, #1
  b.ne 3b
4:
  END \name
.endm

REQUANTIZE_ROWS tlw_requantize_fixed, 1
REQUANTIZE_ROWS tlw_requantize_float, 0

.macro PIXEL_shorts a, b, c, d, low, high
  smlal v\a\().4s, v\low\().4h, v8.4h
  smlal2 v\b\().4s, v\low\().8h, v8.8h
  smlal v\c\().4s, v\high\().4h, v9.4h
  smlal2 v\d\().4s, v\high\().8h, v9.8h
.endm

.macro PIXEL_dot a, b, c, d, x0, x1, x2, x3
  DOT_VECTORS \a, \x0, 8
  DOT_VECTORS \b, \x1, 9
  DOT_VECTORS \c, \x2, 10
  DOT_VECTORS \d, \x3, 11
.endm

// One tap of four pixels. Each is loaded ahead of the one before.
.macro TAKE_dot
  ld1 {v8.16b-v11.16b}, [x9], #64
  ld1 {v0.16b-v3.16b}, [x12], x3
  ld1 {v12.16b-v15.16b}, [x12], x3
  PIXEL_dot 16, 17, 18, 19, 0, 1, 2, 3
  ld1 {v0.16b-v3.16b}, [x12], x3
  PIXEL_dot 20, 21, 22, 23, 12, 13, 14, 15
  ld1 {v12.16b-v15.16b}, [x12]
  PIXEL_dot 24, 25, 26, 27, 0, 1, 2, 3
  PIXEL_dot 28, 29, 30, 31, 12, 13, 14, 15
.endm

.macro TAKE_shorts
  ldp q8, q9, [x9], #32
  ld1 {v0.16b, v1.16b}, [x12], x3
  ld1 {v2.16b, v3.16b}, [x12], x3
  ld1 {v12.16b, v13.16b}, [x12], x3
  ld1 {v14.16b, v15.16b}, [x12]
  PIXEL_shorts 16, 17, 18, 19, 0, 1
  PIXEL_shorts 20, 21, 22, 23, 2, 3
  PIXEL_shorts 24, 25, 26, 27, 12, 13
  PIXEL_shorts 28, 29, 30, 31, 14, 15
.endm

.macro LOAD_BIASES a, b, c, d
  ld1 {v\a\().4s-v\d\().4s}, [x9]
.endm

// Takes a DepthwiseTile and, after it, a ByteRange. x10 is the panel's first channel.
.macro DEPTHWISE name, kind, log_cell_bytes
  BEGIN \name
  ldp x1, x2, [x0]
  ldp x3, x4, [x0, #16]
  ldp x5, x7, [x0, #32]
  ldp x8, x9, [x0, #48]
  LOAD_RANGE 64, w6
  sub x8, x8, #16
  mov x10, #0
1:
  EACH_ROW LOAD_BIASES, 4
  add x13, x9, #64
  add x9, x9, #144
  add x14, x4, x10, lsl #\log_cell_bytes
  mov x11, x1
2:
  ldr x12, [x11], #8
  add x12, x12, x14
  cmp x11, x2
  TAKE_\kind
  b.ne 2b
  ld1 {v0.4s-v3.4s}, [x13], #64
  ldr w13, [x13]
  add x15, x5, x10
  cbz w13, 4f
  EACH_ROW SCALE_FIXED, 4
3:
  STORE_BYTES 4, x15, x7, w6
  // The last panel overlaps the one before.
  cmp x10, x8
  b.eq 5f
  add x10, x10, #16
  cmp x10, x8
  csel x10, x10, x8, lo
  b 1b
4:
  EACH_ROW SCALE_FLOAT, 4
  EACH_ROW ROUND_FLOAT, 4
  b 3b
5:
  END \name
.endm

DEPTHWISE tlw_depthwise_dot, dot, 2
DEPTHWISE tlw_depthwise_shorts, shorts, 1

#endif

#ifdef __ELF__
.section .note.GNU-stack, "", %progbits
#endif
