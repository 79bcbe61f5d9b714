// Float32 depthwise convolution, for 16 channels of four pixels or of one. Each function takes a
// DepthwiseArgs.
#ifdef __aarch64__

#include "kernels/cpu/ukernels/arm/assembly.inc"

.macro PRODUCTS a, b, c, d, x0, x1, x2, x3
  fmla v\a\().4s, v\x0\().4s, v8.4s
  fmla v\b\().4s, v\x1\().4s, v9.4s
  fmla v\c\().4s, v\x2\().4s, v10.4s
  fmla v\d\().4s, v\x3\().4s, v11.4s
.endm

.macro LOAD_BIASES a, b, c, d
  ld1 {v\a\().4s-v\d\().4s}, [x12]
.endm

.macro STORE_PIXEL a, b, c, d
  st1 {v\a\().4s-v\d\().4s}, [x12], x6
.endm

// x1 and x2: the table of taps. x3: from pixel to pixel. x4: the tile's place in the input. x5: its
// output. x6: the bytes of a pixel. x7: the tiles left. x8: the biases. x10: the panel's offset.
.macro DEPTHWISE name, pixels
  BEGIN \name
  ldp x1, x2, [x0]
  ldp x3, x4, [x0, #16]
  ldp x5, x6, [x0, #32]
  ldp x7, x8, [x0, #48]
  LOAD_BOUNDS 64, w17
  sub x9, x6, #64
1:
  mov x10, #0
2:
  add x12, x8, x10
  EACH_ROW LOAD_BIASES, \pixels
  add x14, x4, x10
  mov x11, x1
3:
  ldp x12, x13, [x11], #16
  add x13, x13, x10
  add x12, x12, x14
  ld1 {v8.4s-v11.4s}, [x13]
  ld1 {v0.4s-v3.4s}, [x12], x3
  cmp x11, x2
  .if \pixels > 1
    ld1 {v12.4s-v15.4s}, [x12], x3
    PRODUCTS 16, 17, 18, 19, 0, 1, 2, 3
    ld1 {v0.4s-v3.4s}, [x12], x3
    PRODUCTS 20, 21, 22, 23, 12, 13, 14, 15
    ld1 {v12.4s-v15.4s}, [x12]
    PRODUCTS 24, 25, 26, 27, 0, 1, 2, 3
    PRODUCTS 28, 29, 30, 31, 12, 13, 14, 15
  .else
    PRODUCTS 16, 17, 18, 19, 0, 1, 2, 3
  .endif
  b.ne 3b
  CLAMP \pixels, w17
  add x12, x5, x10
  EACH_ROW STORE_PIXEL, \pixels
  // The last panel overlaps the one before.
  cmp x10, x9
  b.eq 4f
  add x10, x10, #64
  cmp x10, x9
  csel x10, x10, x9, lo
  b 2b
4:
  add x4, x4, x3, lsl #(\pixels / 2)
  add x5, x5, x6, lsl #(\pixels / 2)
  subs x7, x7, #1
  b.ne 1b
  END \name
.endm

DEPTHWISE tlw_depthwise_float_1, 1
DEPTHWISE tlw_depthwise_float_4, 4

#endif

#ifdef __ELF__
.section .note.GNU-stack, "", %progbits
#endif
