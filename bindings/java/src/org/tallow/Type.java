package org.tallow;

/** The type of a tensor's elements. */
public enum Type {
  // In the order of the C ABI.
  FLOAT32(4),
  FLOAT64(8),
  FLOAT16(2),
  BFLOAT16(2),
  INT64(8),
  INT32(4),
  INT16(2),
  INT8(1),
  UINT8(1),
  BOOL(1);

  final int bytes;

  Type(int bytes) {
    this.bytes = bytes;
  }
}
