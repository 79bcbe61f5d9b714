// Outer products in the matrix unit, for vectors of 512 bits: 16 rows by a panel of 48 columns. Three
// of its four tiles hold the sums. The last transposes the rows, 16 steps at a time.
#ifdef __aarch64__

#include "kernels/cpu/ukernels/arm/assembly.inc"

.arch armv8.2-a
.arch_extension sve
.arch_extension sme

// Older assemblers know only the first SME.
.macro READ_FOUR_STEPS
  .inst 0xc0868460  // mov {z0.s-z3.s}, za3v.s[w12, 0:3]
.endm

.macro PRODUCTS op, type, a
  ld1w {z4.s}, p1/z, [x16]
  ld1w {z5.s}, p2/z, [x16, #1, mul vl]
  ld1w {z6.s}, p3/z, [x16, #2, mul vl]
  add x16, x16, x4
  \op za0.s, p0/m, p0/m, z\a\().\type, z4.\type
  \op za1.s, p0/m, p0/m, z\a\().\type, z5.\type
  \op za2.s, p0/m, p0/m, z\a\().\type, z6.\type
.endm

// A caller may have left its own tiles for the next user to save.
.macro SAVE_DORMANT_TILES
  mrs x9, s3_3_c13_c0_5  // tpidr2_el0
  cbz x9, 52f
  ldr x10, [x9]
  ldrh w11, [x9, #8]
  cbz x10, 51f
  cbz w11, 51f
  mov w15, #0
50:
  str za[w15, 0], [x10]
  add x10, x10, #64
  add w15, w15, #1
  cmp w15, w11
  b.lo 50b
51:
  msr s3_3_c13_c0_5, xzr
52:
.endm

// Takes an OuterArgs. x1 and x2: the rows and their stride. x3 and x4: the panel and its stride.
// x5: the steps. x6: the rows left. x7: the sums.
.macro OUTER name, op, type
  BEGIN \name
  SAVE_DORMANT_TILES
  ldp x1, x2, [x0]
  ldp x3, x4, [x0, #16]
  ldp x5, x6, [x0, #32]
  ldr x7, [x0, #48]
  smstart
  ptrue p0.b
  lsr x9, x4, #2
  mov x21, #16
  mov x22, #32
  whilelt p1.s, xzr, x9
  whilelt p2.s, x21, x9
  whilelt p3.s, x22, x9
1:
  cmp x6, #16
  csel x8, x6, x21, lo
  zero {za}
  mov x16, x3
  mov x9, #0
2:
  whilelt p4.s, x9, x5
  mov x10, x1
  mov w13, #0
3:
  ld1w {za3h.s[w13, 0]}, p4/z, [x10, x9, lsl #2]
  add x10, x10, x2
  add w13, w13, #1
  cmp w13, w8
  b.lo 3b
  sub x11, x5, x9
  cmp x11, #16
  csel x11, x11, x21, lo
  mov w12, #0
4:
  READ_FOUR_STEPS
  .irp a, 0, 1, 2, 3
    PRODUCTS \op, \type, \a
    subs x11, x11, #1
    b.eq 5f
  .endr
  add w12, w12, #4
  b 4b
5:
  add x9, x9, #16
  cmp x9, x5
  b.lo 2b
  mov w13, #0
6:
  st1w {za0h.s[w13, 0]}, p0, [x7]
  st1w {za1h.s[w13, 0]}, p0, [x7, x21, lsl #2]
  st1w {za2h.s[w13, 0]}, p0, [x7, x22, lsl #2]
  add x7, x7, #192
  add w13, w13, #1
  cmp w13, w8
  b.lo 6b
  add x1, x1, x2, lsl #4
  subs x6, x6, x8
  b.ne 1b
  smstop
  END \name
.endm

OUTER tlw_outer_float, fmopa, s
OUTER tlw_outer_half, fmopa, h
OUTER tlw_outer_bf16, bfmopa, h
OUTER tlw_outer_bytes, smopa, b

BEGIN tlw_matrix_vector_bytes
  .inst 0x04bf5820  // rdsvl x0, #1
END tlw_matrix_vector_bytes

#endif

#ifdef __ELF__
.section .note.GNU-stack, "", %progbits
#endif
