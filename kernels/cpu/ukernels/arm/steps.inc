// Each kind of product takes some bytes of each row, from x8 to x11, by the panel at x12. The sums
// are v16 to v31: four for each row or, for the matrix instructions, eight for each pair of rows.

.macro LOAD_ROW bytes, first, second, from
  .if \bytes == 32
    ldp q\first, q\second, [\from], #32
  .elseif \bytes == 16
    ldr q\first, [\from], #16
  .elseif \bytes == 8
    ldr d\first, [\from], #8
  .else
    ldr s\first, [\from], #4
  .endif
.endm

.macro LOAD_ROWS rows, bytes
  LOAD_ROW \bytes, 0, 4, x8
  .if \rows > 1
    LOAD_ROW \bytes, 1, 5, x9
    LOAD_ROW \bytes, 2, 6, x10
    LOAD_ROW \bytes, 3, 7, x11
  .endif
.endm

.macro LOAD_LINE a, d
  ld1 {v\a\().16b-v\d\().16b}, [x12], #64
.endm

// A line of the panel by one lane of each row.

.macro LANE_dot sum, b, a, lane
  SDOT_LANE \sum, \b, \a, \lane
.endm

.macro LANE_float sum, b, a, lane
  fmla v\sum\().4s, v\b\().4s, v\a\().s[\lane]
.endm

.macro LANE_half sum, b, a, lane
  FMLA_LANE \sum, \b, \a, \lane
.endm

.macro COLUMN op, rows, s0, s1, s2, s3, b, a0, a1, a2, a3, lane
  LANE_\op \s0, \b, \a0, \lane
  .if \rows > 1
    LANE_\op \s1, \b, \a1, \lane
    LANE_\op \s2, \b, \a2, \lane
    LANE_\op \s3, \b, \a3, \lane
  .endif
.endm

.macro STEP op, rows, b0, b1, b2, b3, a0, a1, a2, a3, lane
  COLUMN \op, \rows, 16, 20, 24, 28, \b0, \a0, \a1, \a2, \a3, \lane
  COLUMN \op, \rows, 17, 21, 25, 29, \b1, \a0, \a1, \a2, \a3, \lane
  COLUMN \op, \rows, 18, 22, 26, 30, \b2, \a0, \a1, \a2, \a3, \lane
  COLUMN \op, \rows, 19, 23, 27, 31, \b3, \a0, \a1, \a2, \a3, \lane
.endm

// Each line is loaded a step ahead. `left` counts the steps from lane 0 to the block's end.
.macro STEPS op, rows, lanes, left, a0, a1, a2, a3
  .irp lane, 0, 1, 2, 3, 4, 5, 6, 7
    .if (\lane < \lanes) && (\lane < \left)
      .if (\lane & 1) == 0
        .if \lane + 1 < \left
          LOAD_LINE 12, 15
        .endif
        STEP \op, \rows, 8, 9, 10, 11, \a0, \a1, \a2, \a3, \lane
      .else
        .if \lane + 1 < \left
          LOAD_LINE 8, 11
        .endif
        STEP \op, \rows, 12, 13, 14, 15, \a0, \a1, \a2, \a3, \lane
      .endif
    .endif
  .endr
.endm

.macro BY_LANES op, lanes, rows, bytes
  LOAD_LINE 8, 11
  LOAD_ROWS \rows, \bytes
  STEPS \op, \rows, \lanes, (\bytes*\lanes/16), 0, 1, 2, 3
  .if \bytes == 32
    STEPS \op, \rows, \lanes, \lanes, 4, 5, 6, 7
  .endif
.endm

.macro TAKE_dot rows, bytes
  BY_LANES dot, 4, \rows, \bytes
.endm

.macro TAKE_float rows, bytes
  BY_LANES float, 4, \rows, \bytes
.endm

.macro TAKE_half rows, bytes
  BY_LANES half, 8, \rows, \bytes
.endm

// The Cortex-A55 issues a load beside a product only if it has 64 bits. So each vector comes in two
// halves, the second by way of x19, and all is loaded a step ahead.

.macro PAIRED_COLUMN op, s0, s1, s2, s3, b, a0, a1, a2, a3, lane, pending, next, row, from, at
  LANE_\op \s0, \b, \a0, \lane
  .if \next >= 0
    ldr d\next, [x12, #\at]
  .endif
  LANE_\op \s1, \b, \a1, \lane
  .if \pending >= 0
    mov v\pending\().d[1], x19
  .endif
  LANE_\op \s2, \b, \a2, \lane
  .if \next >= 0
    ldr x19, [x12, #\at + 8]
  .endif
  LANE_\op \s3, \b, \a3, \lane
  .if \row >= 0
    ldr d\row, [\from], #8
  .endif
.endm

// It multiplies b by a, and loads n and r, unless those are -1.
.macro PAIRED_STEP op, b0, b1, b2, b3, a0, a1, a2, a3, lane, n0=-1, n1=-1, n2=-1, n3=-1, r0=-1, r1=-1, r2=-1, r3=-1
  PAIRED_COLUMN \op, 16, 20, 24, 28, \b0, \a0, \a1, \a2, \a3, \lane, \b3, \n0, \r0, x8, 0
  PAIRED_COLUMN \op, 17, 21, 25, 29, \b1, \a0, \a1, \a2, \a3, \lane, \n0, \n1, \r1, x9, 16
  PAIRED_COLUMN \op, 18, 22, 26, 30, \b2, \a0, \a1, \a2, \a3, \lane, \n1, \n2, \r2, x10, 32
  PAIRED_COLUMN \op, 19, 23, 27, 31, \b3, \a0, \a1, \a2, \a3, \lane, \n2, \n3, \r3, x11, 48
  .if \n0 >= 0
    add x12, x12, #64
  .endif
.endm

// Eight bytes of each row.
.macro PAIRED_STEPS op, a0, a1, a2, a3, is_last, r0=-1, r1=-1, r2=-1, r3=-1
  PAIRED_STEP \op, 8, 9, 10, 11, \a0, \a1, \a2, \a3, 0, 12, 13, 14, 15, \r0, \r1, \r2, \r3
  .ifc \op, half
    PAIRED_STEP \op, 12, 13, 14, 15, \a0, \a1, \a2, \a3, 1, 8, 9, 10, 11
    PAIRED_STEP \op, 8, 9, 10, 11, \a0, \a1, \a2, \a3, 2, 12, 13, 14, 15
    PAIRED_END \op, \a0, \a1, \a2, \a3, 3, \is_last
  .else
    PAIRED_END \op, \a0, \a1, \a2, \a3, 1, \is_last
  .endif
.endm

.macro PAIRED_END op, a0, a1, a2, a3, lane, is_last
  .if \is_last
    PAIRED_STEP \op, 12, 13, 14, 15, \a0, \a1, \a2, \a3, \lane
  .else
    PAIRED_STEP \op, 12, 13, 14, 15, \a0, \a1, \a2, \a3, \lane, 8, 9, 10, 11
  .endif
.endm

// All whole blocks of 16 bytes, for four rows.
.macro PAIRED_LOOP op
  subs x13, x4, #16
  b.lo 22f
  ld1 {v8.16b-v10.16b}, [x12], #48
  ldr d11, [x12], #8
  ldr x19, [x12], #8
  LOAD_ROWS 4, 8
  subs x13, x13, #16
  b.lo 21f
20:
  PAIRED_STEPS \op, 0, 1, 2, 3, 0, 4, 5, 6, 7
  subs x13, x13, #16
  PAIRED_STEPS \op, 4, 5, 6, 7, 0, 0, 1, 2, 3
  b.hs 20b
21:
  PAIRED_STEPS \op, 0, 1, 2, 3, 0, 4, 5, 6, 7
  PAIRED_STEPS \op, 4, 5, 6, 7, 1
22:
.endm

// The matrix instructions take eight bytes of two rows by eight bytes of two columns.

.macro MATRICES op, a, s0, s1, s2, s3, b0, b1, b2, b3
  ENCODE \op, \s0, \a, \b0
  ENCODE \op, \s1, \a, \b1
  ENCODE \op, \s2, \a, \b2
  ENCODE \op, \s3, \a, \b3
.endm

.macro LEFT_MATRICES op, rows, upper, lower, b0, b1, b2, b3
  MATRICES \op, \upper, 16, 17, 18, 19, \b0, \b1, \b2, \b3
  .if \rows > 1
    MATRICES \op, \lower, 24, 25, 26, 27, \b0, \b1, \b2, \b3
  .endif
.endm

.macro RIGHT_MATRICES op, rows, upper, lower, b0, b1, b2, b3
  MATRICES \op, \upper, 20, 21, 22, 23, \b0, \b1, \b2, \b3
  .if \rows > 1
    MATRICES \op, \lower, 28, 29, 30, 31, \b0, \b1, \b2, \b3
  .endif
.endm

// Leaves the first eight bytes of the pairs of rows in v4 and v6, and the next in v5 and v7.
.macro LOAD_ROW_PAIRS rows, bytes
  LOAD_ROWS \rows, \bytes
  .if \rows > 1
    trn1 v4.2d, v0.2d, v1.2d
    trn1 v6.2d, v2.2d, v3.2d
    .if \bytes > 8
      trn2 v5.2d, v0.2d, v1.2d
      trn2 v7.2d, v2.2d, v3.2d
    .endif
  .else
    dup v4.2d, v0.d[0]
    dup v5.2d, v0.d[1]
  .endif
.endm

.macro BY_MATRICES op, rows, bytes
  .if \bytes == 32
    BY_MATRICES \op, \rows, 16
    BY_MATRICES \op, \rows, 16
  .elseif \bytes > 4
    LOAD_LINE 8, 11
    LOAD_ROW_PAIRS \rows, \bytes
    LOAD_LINE 12, 15
    LEFT_MATRICES \op, \rows, 4, 6, 8, 9, 10, 11
    .if \bytes == 16
      LOAD_LINE 8, 11
      RIGHT_MATRICES \op, \rows, 4, 6, 12, 13, 14, 15
      LOAD_LINE 12, 15
      LEFT_MATRICES \op, \rows, 5, 7, 8, 9, 10, 11
      RIGHT_MATRICES \op, \rows, 5, 7, 12, 13, 14, 15
    .else
      RIGHT_MATRICES \op, \rows, 4, 6, 12, 13, 14, 15
    .endif
  .endif
.endm

.macro TAKE_i8mm rows, bytes
  BY_MATRICES SMMLA, \rows, \bytes
.endm

.macro TAKE_bf16 rows, bytes
  BY_MATRICES BFMMLA, \rows, \bytes
.endm

// Without a dot product, each row repeats two pairs of bytes in two vectors.

.macro LOAD_BYTE_PAIRS rows
  ld2r {v0.8h, v1.8h}, [x8], #4
  .if \rows > 1
    ld2r {v2.8h, v3.8h}, [x9], #4
    ld2r {v4.8h, v5.8h}, [x10], #4
    ld2r {v6.8h, v7.8h}, [x11], #4
  .endif
.endm

.macro WIDENING op, s0, s1, s2, s3, b0, b1, a
  \op v\s0\().8h, v\b0\().8b, v\a\().8b
  \op\()2 v\s1\().8h, v\b0\().16b, v\a\().16b
  \op v\s2\().8h, v\b1\().8b, v\a\().8b
  \op\()2 v\s3\().8h, v\b1\().16b, v\a\().16b
.endm

.macro ADD_PAIRS s0, s1, s2, s3
  sadalp v\s0\().4s, v12.8h
  sadalp v\s1\().4s, v13.8h
  sadalp v\s2\().4s, v14.8h
  sadalp v\s3\().4s, v15.8h
.endm

// Two products fit an int16, unless all four numbers are -128.
.macro ROW_pairs s0, s1, s2, s3, a0, a1
  WIDENING smull, 12, 13, 14, 15, 8, 9, \a0
  WIDENING smlal, 12, 13, 14, 15, 10, 11, \a1
  ADD_PAIRS \s0, \s1, \s2, \s3
.endm

.macro ROW_singles s0, s1, s2, s3, a0, a1
  WIDENING smull, 12, 13, 14, 15, 8, 9, \a0
  ADD_PAIRS \s0, \s1, \s2, \s3
  WIDENING smull, 12, 13, 14, 15, 10, 11, \a1
  ADD_PAIRS \s0, \s1, \s2, \s3
.endm

// All of a group's products with 4 bits fit an int16.
.macro ROW_nibbles s0, s1, s2, s3, a0, a1
  WIDENING smlal, \s0, \s1, \s2, \s3, 8, 9, \a0
  WIDENING smlal, \s0, \s1, \s2, \s3, 10, 11, \a1
.endm

.macro BY_BYTE_PAIRS kind, rows
  ROW_\kind 16, 17, 18, 19, 0, 1
  .if \rows > 1
    ROW_\kind 20, 21, 22, 23, 2, 3
    ROW_\kind 24, 25, 26, 27, 4, 5
    ROW_\kind 28, 29, 30, 31, 6, 7
  .endif
.endm

.macro TAKE_pairs rows, bytes
  .rept \bytes / 4
    LOAD_LINE 8, 11
    LOAD_BYTE_PAIRS \rows
    BY_BYTE_PAIRS pairs, \rows
  .endr
.endm

.macro TAKE_singles rows, bytes
  .rept \bytes / 4
    LOAD_LINE 8, 11
    LOAD_BYTE_PAIRS \rows
    BY_BYTE_PAIRS singles, \rows
  .endr
.endm

// Pairs of int16, which the loads take apart.

.macro SHORT_ROW s0, s1, s2, s3, b0, b1, a, lane
  smlal v\s0\().4s, v\b0\().4h, v\a\().h[\lane]
  smlal2 v\s1\().4s, v\b0\().8h, v\a\().h[\lane]
  smlal v\s2\().4s, v\b1\().4h, v\a\().h[\lane]
  smlal2 v\s3\().4s, v\b1\().8h, v\a\().h[\lane]
.endm

.macro SHORT_STEP rows, b0, b1, lane
  SHORT_ROW 16, 17, 18, 19, \b0, \b1, 0, \lane
  .if \rows > 1
    SHORT_ROW 20, 21, 22, 23, \b0, \b1, 1, \lane
    SHORT_ROW 24, 25, 26, 27, \b0, \b1, 2, \lane
    SHORT_ROW 28, 29, 30, 31, \b0, \b1, 3, \lane
  .endif
.endm

.macro SHORT_PAIR rows, bytes, first, second
  .if 2 * \first < \bytes
    ld2 {v8.8h, v9.8h}, [x12], #32
    ld2 {v10.8h, v11.8h}, [x12], #32
    SHORT_STEP \rows, 8, 10, \first
    SHORT_STEP \rows, 9, 11, \second
  .endif
.endm

.macro TAKE_shorts rows, bytes
  LOAD_ROWS \rows, \bytes
  SHORT_PAIR \rows, \bytes, 0, 1
  SHORT_PAIR \rows, \bytes, 2, 3
  SHORT_PAIR \rows, \bytes, 4, 5
  SHORT_PAIR \rows, \bytes, 6, 7
.endm

// Weights of 4 bits. For the dot products, each goes to the top of a byte, and so is 16 times too
// large.

.macro SPLIT_NIBBLES mask
  LOAD_LINE 8, 11
  shl v12.16b, v8.16b, #4
  shl v13.16b, v9.16b, #4
  shl v14.16b, v10.16b, #4
  shl v15.16b, v11.16b, #4
  EACH_WITH and, 16b, 16b, v\mask\().16b, 8, 9, 10, 11
.endm

.macro TAKE_dot4 rows, bytes
  movi v4.16b, #0xf0
  .rept 2
    LOAD_ROWS \rows, 16
    SPLIT_NIBBLES 4
    STEP dot, \rows, 12, 13, 14, 15, 0, 1, 2, 3, 0
    STEP dot, \rows, 8, 9, 10, 11, 0, 1, 2, 3, 1
    SPLIT_NIBBLES 4
    STEP dot, \rows, 12, 13, 14, 15, 0, 1, 2, 3, 2
    STEP dot, \rows, 8, 9, 10, 11, 0, 1, 2, 3, 3
  .endr
.endm

.macro TAKE_i8mm4 rows, bytes
  .rept 2
    LOAD_ROW_PAIRS \rows, 16
    movi v0.16b, #0xf0
    SPLIT_NIBBLES 0
    LEFT_MATRICES SMMLA, \rows, 4, 6, 12, 13, 14, 15
    LEFT_MATRICES SMMLA, \rows, 5, 7, 8, 9, 10, 11
    SPLIT_NIBBLES 0
    RIGHT_MATRICES SMMLA, \rows, 4, 6, 12, 13, 14, 15
    RIGHT_MATRICES SMMLA, \rows, 5, 7, 8, 9, 10, 11
  .endr
.endm

.macro TAKE_pairs4 rows, bytes
  .rept 8
    ldp q10, q11, [x12], #32
    LOAD_BYTE_PAIRS \rows
    shl v8.16b, v10.16b, #4
    shl v9.16b, v11.16b, #4
    EACH_WITH sshr, 16b, 16b, 4, 10, 11, 8, 9
    BY_BYTE_PAIRS nibbles, \rows
  .endr
.endm
