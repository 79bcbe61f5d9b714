// Tiles of four rows, or of one, by a panel of 64 bytes across. Each function takes a TileArgs.
#ifdef __aarch64__

#include "kernels/cpu/ukernels/arm/assembly.inc"
#include "kernels/cpu/ukernels/arm/steps.inc"

// x1 and x2: the tile's first row, and the stride. x3: the panel. x4: the bytes of a row or group.
// x5: the tiles left. x6: the sums. x7: their starts. x14 and x15: what to fetch, and its step.

.macro START rows, in_pairs
  ld1 {v16.4s-v19.4s}, [x7]
  .if \in_pairs
    ld1 {v20.4s-v23.4s}, [x22]
  .elseif \rows > 1
    ld1 {v20.4s-v23.4s}, [x7]
  .endif
  .if \rows > 1
    ld1 {v24.4s-v27.4s}, [x7]
    .if \in_pairs
      ld1 {v28.4s-v31.4s}, [x22]
    .else
      ld1 {v28.4s-v31.4s}, [x7]
    .endif
  .endif
.endm

.macro FETCH
  prfm pldl2keep, [x14]
  add x14, x14, x15
.endm

// Blocks of so many bytes, and then the rest.
.macro DEPTH kind, rows, block, in_order
  .if \in_order
    PAIRED_LOOP \kind
  .else
    subs x13, x4, #\block
    b.lo 11f
10:
    FETCH
    subs x13, x13, #\block
    TAKE_\kind \rows, \block
    b.hs 10b
11:
  .endif
  .irp bit, 4, 3, 2
    .if (1 << \bit) < \block
      tbz x4, #\bit, 12f
      TAKE_\kind \rows, (1<<\bit)
12:
    .endif
  .endr
.endm

.macro STORE_ROW a, b, c, d
  st1 {v\a\().4s-v\d\().4s}, [x6], #64
.endm

.macro STORE rows, in_pairs
  .if \in_pairs
    st4 {v16.d-v19.d}[0], [x6], #32
    st4 {v20.d-v23.d}[0], [x6], #32
    .if \rows > 1
      st4 {v16.d-v19.d}[1], [x6], #32
      st4 {v20.d-v23.d}[1], [x6], #32
      .irp lane, 0, 1
        st4 {v24.d-v27.d}[\lane], [x6], #32
        st4 {v28.d-v31.d}[\lane], [x6], #32
      .endr
    .endif
  .else
    EACH_ROW STORE_ROW, \rows
  .endif
.endm

// The sums of float16 are widened, and added to those in memory unless x16 is 0.
.macro STORE_HALVES a, b, c, d
  fcvtl v0.4s, v\a\().4h
  fcvtl2 v1.4s, v\a\().8h
  fcvtl v2.4s, v\b\().4h
  fcvtl2 v3.4s, v\b\().8h
  fcvtl v4.4s, v\c\().4h
  fcvtl2 v5.4s, v\c\().8h
  fcvtl v6.4s, v\d\().4h
  fcvtl2 v7.4s, v\d\().8h
  cbz x16, 30f
  add x17, x6, #64
  ld1 {v8.4s-v11.4s}, [x6]
  ld1 {v12.4s-v15.4s}, [x17]
  fadd v0.4s, v0.4s, v8.4s
  fadd v1.4s, v1.4s, v9.4s
  fadd v2.4s, v2.4s, v10.4s
  fadd v3.4s, v3.4s, v11.4s
  fadd v4.4s, v4.4s, v12.4s
  fadd v5.4s, v5.4s, v13.4s
  fadd v6.4s, v6.4s, v14.4s
  fadd v7.4s, v7.4s, v15.4s
30:
  st1 {v0.4s-v3.4s}, [x6], #64
  st1 {v4.4s-v7.4s}, [x6], #64
.endm

.macro ENTER name
  BEGIN \name
  ldp x1, x2, [x0]
  ldp x3, x4, [x0, #16]
  ldp x5, x6, [x0, #32]
  ldp x7, x16, [x0, #48]
  ldp x14, x15, [x0, #64]
  add x22, x7, #64
.endm

.macro POINT_AT_ROWS rows
  mov x8, x1
  mov x12, x3
  .if \rows > 1
    add x9, x1, x2
    add x10, x1, x2, lsl #1
    add x11, x9, x2, lsl #1
    add x1, x1, x2, lsl #2
  .else
    add x1, x1, x2
  .endif
.endm

.macro SUMS name, kind, rows, block, in_pairs=0, in_order=0
  ENTER \name
1:
  POINT_AT_ROWS \rows
  START \rows, \in_pairs
  DEPTH \kind, \rows, \block, \in_order
  .ifc \kind, half
    EACH_ROW STORE_HALVES, \rows
  .else
    STORE \rows, \in_pairs
  .endif
  subs x5, x5, #1
  b.ne 1b
  END \name
.endm

.macro ADD_ADDEND a, b, c, d
  ld1 {v0.4s-v3.4s}, [x17], x20
  fadd v\a\().4s, v\a\().4s, v0.4s
  fadd v\b\().4s, v\b\().4s, v1.4s
  fadd v\c\().4s, v\c\().4s, v2.4s
  fadd v\d\().4s, v\d\().4s, v3.4s
.endm

.macro STORE_RESULTS a, b, c, d
  st1 {v\a\().4s-v\d\().4s}, [x6], x21
.endm

// Takes a FloatTileArgs, and finishes the sums too.
.macro FLOATS name, rows, in_order=0
  ENTER \name
  ldp x17, x20, [x0, #96]
  ldr x21, [x0, #112]
  ldr w22, [x0, #128]
1:
  POINT_AT_ROWS \rows
  START \rows, 0
  DEPTH float, \rows, (32-16*\in_order), \in_order
  cbz x17, 2f
  EACH_ROW ADD_ADDEND, \rows
2:
  cbz w22, 3f
  LOAD_BOUNDS 120, w22
  CLAMP \rows, w22
3:
  EACH_ROW STORE_RESULTS, \rows
  subs x5, x5, #1
  b.ne 1b
  END \name
.endm

// For groups, the totals lie at sp. They are read from x21, which at first points at zeros.

.macro TO_FLOATS kind, has_nibbles, a, b, c, d
  .ifc \kind, pairs4
    EACH saddlp, 4s, 8h, \a, \b, \c, \d
    EACH scvtf, 4s, 4s, \a, \b, \c, \d
  .else
    .if \has_nibbles
      EACH_WITH scvtf, 4s, 4s, 4, \a, \b, \c, \d
    .else
      EACH scvtf, 4s, 4s, \a, \b, \c, \d
    .endif
  .endif
.endm

// totals += sums * the weights' scales in w0 to w3, if they have any, * the rows' scales in v4
.macro ADD_SCALED kind, has_nibbles, a, b, c, d, w0, w1, w2, w3
  ld1 {v0.4s-v3.4s}, [x21], #64
  TO_FLOATS \kind, \has_nibbles, \a, \b, \c, \d
  .if \has_nibbles
    fmul v\a\().4s, v\a\().4s, v\w0\().4s
    fmul v\b\().4s, v\b\().4s, v\w1\().4s
    fmul v\c\().4s, v\c\().4s, v\w2\().4s
    fmul v\d\().4s, v\d\().4s, v\w3\().4s
  .endif
  fmla v0.4s, v\a\().4s, v4.4s
  fmla v1.4s, v\b\().4s, v4.4s
  fmla v2.4s, v\c\().4s, v4.4s
  fmla v3.4s, v\d\().4s, v4.4s
  st1 {v0.4s-v3.4s}, [x13], #64
.endm

.macro SCALE_ROW kind, has_nibbles, a, b, c, d
  ld1r {v4.4s}, [x19], x20
  ADD_SCALED \kind, \has_nibbles, \a, \b, \c, \d, 8, 9, 10, 11
.endm

.macro SCALE_PAIR kind, has_nibbles, rows, a, b, c, d, e, f, g, h
  ld1r {v4.4s}, [x19], x20
  .if \rows > 1
    ld1r {v5.4s}, [x19], x20
    zip1 v4.2d, v4.2d, v5.2d
  .endif
  ADD_SCALED \kind, \has_nibbles, \a, \b, \c, \d, 8, 9, 10, 11
  ADD_SCALED \kind, \has_nibbles, \e, \f, \g, \h, 12, 13, 14, 15
.endm

.macro SCALE_GROUP kind, rows, has_nibbles, in_pairs
  mov x13, sp
  mov x19, x17
  add x17, x17, #8
  .if \in_pairs
    .if \has_nibbles
      ld4r {v8.4s-v11.4s}, [x12], #16
      ld4r {v12.4s-v15.4s}, [x12], #16
      EACH_WITH shll, 4s, 4h, 16, 8, 9, 10, 11
      EACH_WITH shll, 4s, 4h, 16, 12, 13, 14, 15
    .endif
    SCALE_PAIR \kind, \has_nibbles, \rows, 16, 17, 18, 19, 20, 21, 22, 23
    .if \rows > 1
      SCALE_PAIR \kind, \has_nibbles, \rows, 24, 25, 26, 27, 28, 29, 30, 31
    .endif
  .else
    .if \has_nibbles
      ldp q9, q11, [x12], #32
      shll v8.4s, v9.4h, #16
      shll2 v9.4s, v9.8h, #16
      shll v10.4s, v11.4h, #16
      shll2 v11.4s, v11.8h, #16
    .endif
    SCALE_ROW \kind, \has_nibbles, 16, 17, 18, 19
    .if \rows > 1
      SCALE_ROW \kind, \has_nibbles, 20, 21, 22, 23
      SCALE_ROW \kind, \has_nibbles, 24, 25, 26, 27
      SCALE_ROW \kind, \has_nibbles, 28, 29, 30, 31
    .endif
  .endif
  mov x21, sp
.endm

// A group has whole blocks. One of 4-bit weights is a single block, and their scales follow it.
// Those that are split have a byte each already.
.macro GROUPS name, kind, rows, block, has_nibbles=0, in_pairs=0, in_order=0
  ENTER \name
  ldp x17, x20, [x0, #80]
1:
  POINT_AT_ROWS \rows
  ldr x16, [x0, #56]
  mov x21, x7
2:
  START \rows, \in_pairs
  .if \in_order
    PAIRED_LOOP \kind
  .elseif \has_nibbles
    FETCH
    TAKE_\kind \rows, 32
  .else
    mov x13, x4
3:
    FETCH
    subs x13, x13, #\block
    TAKE_\kind \rows, \block
    b.hi 3b
  .endif
  SCALE_GROUP \kind, \rows, \has_nibbles, \in_pairs
  subs x16, x16, #1
  b.ne 2b
  ldr x16, [x0, #56]
  sub x17, x17, x16, lsl #3
  add x17, x17, x20, lsl #(\rows / 2)
  ld1 {v16.4s-v19.4s}, [x21], #64
  ld1 {v20.4s-v23.4s}, [x21], #64
  .if \rows > 1
    ld1 {v24.4s-v27.4s}, [x21], #64
    ld1 {v28.4s-v31.4s}, [x21]
  .endif
  STORE \rows, \in_pairs
  subs x5, x5, #1
  b.ne 1b
  END \name
.endm

.irp rows, 1, 4
  SUMS tlw_sums_dot_\rows, dot, \rows, 32
  SUMS tlw_sums_half_\rows, half, \rows, 16
  SUMS tlw_sums_i8mm_\rows, i8mm, \rows, 32, 1
  SUMS tlw_sums_bf16_\rows, bf16, \rows, 32, 1
  SUMS tlw_sums_pairs_\rows, pairs, \rows, 16
  SUMS tlw_sums_singles_\rows, singles, \rows, 4
  SUMS tlw_sums_shorts_\rows, shorts, \rows, 16
  GROUPS tlw_groups_dot_\rows, dot, \rows, 32
  GROUPS tlw_groups_i8mm_\rows, i8mm, \rows, 32, 0, 1
  GROUPS tlw_groups_pairs_\rows, pairs, \rows, 16
  GROUPS tlw_groups_singles_\rows, singles, \rows, 4
  GROUPS tlw_groups_dot4_\rows, dot4, \rows, 32, 1
  GROUPS tlw_groups_i8mm4_\rows, i8mm4, \rows, 32, 1, 1
  GROUPS tlw_groups_split_dot_\rows, dot, \rows, 32, 1
  GROUPS tlw_groups_split_i8mm_\rows, i8mm, \rows, 32, 1, 1
  GROUPS tlw_groups_pairs4_\rows, pairs4, \rows, 32, 1
.endr
SUMS tlw_sums_dot_in_order, dot, 4, 16, 0, 1
SUMS tlw_sums_half_in_order, half, 4, 16, 0, 1
FLOATS tlw_sums_float_4, 4
FLOATS tlw_sums_float_in_order, 4, 1
GROUPS tlw_groups_dot_in_order, dot, 4, 16, 0, 0, 1

#endif

#ifdef __ELF__
.section .note.GNU-stack, "", %progbits
#endif
