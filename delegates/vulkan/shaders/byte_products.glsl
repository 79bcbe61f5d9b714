// Products of words that hold four int8 each.

#ifdef DOT_PRODUCTS
#extension GL_EXT_integer_dot_product : require
int Dot(uint a, uint b) { return dotPacked4x8EXT(int(a), int(b)); }
#else
ivec4 SignedBytes(uint word) { return ivec4(word) << ivec4(24, 16, 8, 0) >> 24; }
int Dot(uint a, uint b) {
  const ivec4 products = SignedBytes(a) * SignedBytes(b);
  return products.x + products.y + products.z + products.w;
}
#endif

const bool HAS_NIBBLES = TYPE(1) == U8;

// The even or the odd ones of eight 4-bit weights, times 16. round_rows.comp orders the tensor so.
uint Nibbles(uint word, bool are_odd) { return (word ^ 0x88888888u) << (are_odd ? 0 : 4) & 0xf0f0f0f0u; }

// Of a dynamic layer, at one position along the depth.
float WeightScale(int column, int k) {
  if (column >= p.end_column) return 0;
  return HAS_NIBBLES ? Load4(column * p.scale_groups + k / 32) / 16 : Load4(column);
}
float RowScale(int row, int k) {
  return row < p.end_row ? Load5(row * p.scale_groups + k / p.group_size) : 0.0;
}
