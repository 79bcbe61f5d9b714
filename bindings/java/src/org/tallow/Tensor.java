package org.tallow;

import java.io.Closeable;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * Contiguous elements in a direct buffer. The garbage collector owns that buffer, so closing a
 * tensor is optional, and a view of it stays valid for as long as it is held.
 */
public final class Tensor implements Closeable {
  private ByteBuffer bytes; // null once closed
  private Type type;
  private long[] shape;

  Tensor(ByteBuffer bytes) {
    this.bytes = bytes;
  }

  private Tensor(ByteBuffer bytes, Type type, long[] shape) {
    this.bytes = bytes;
    this.type = type;
    this.shape = shape;
  }

  /** Zeros, in memory that Tallow uses in place. */
  public static Tensor allocate(Type type, long... shape) {
    long[] sizes = TallowException.notNull(shape, "the shape").clone();
    return new Tensor(Native.allocate(byteCount(type, sizes)), type, sizes);
  }

  /**
   * A view of a direct buffer from its position on, whose byte order must be the native one. Tallow
   * uses it in place if 16 more bytes lie before its limit, and otherwise copies it in each run.
   */
  public static Tensor wrap(ByteBuffer buffer, Type type, long... shape) {
    long[] sizes = TallowException.notNull(shape, "the shape").clone();
    long needed = byteCount(type, sizes);
    ByteBuffer bytes = TallowException.notNull(buffer, "the buffer").slice();
    if (!bytes.isDirect()) {
      throw TallowException.badCall(
          "the buffer is not direct", "use ByteBuffer.allocateDirect, or copy with Tensor.of");
    }
    if (type.bytes > 1 && buffer.order() != ByteOrder.nativeOrder()) {
      throw TallowException.badCall("the buffer's byte order is " + buffer.order(),
          "call order(ByteOrder.nativeOrder()) before you fill it");
    }
    if (bytes.remaining() < needed) {
      throw TallowException.badCall("the buffer has " + bytes.remaining() + " bytes left, but "
              + type + " " + Arrays.toString(sizes) + " needs " + needed,
          "rewind the buffer, or correct the shape");
    }
    return new Tensor(bytes, type, sizes);
  }

  // Each of these copies the values. Other types are filled through getBuffer().

  public static Tensor of(float[] values, long... shape) {
    Tensor tensor = sized(Type.FLOAT32, TallowException.notNull(values, "the array").length, shape);
    tensor.getBuffer().asFloatBuffer().put(values);
    return tensor;
  }

  public static Tensor of(double[] values, long... shape) {
    Tensor tensor = sized(Type.FLOAT64, TallowException.notNull(values, "the array").length, shape);
    tensor.getBuffer().asDoubleBuffer().put(values);
    return tensor;
  }

  public static Tensor of(long[] values, long... shape) {
    Tensor tensor = sized(Type.INT64, TallowException.notNull(values, "the array").length, shape);
    tensor.getBuffer().asLongBuffer().put(values);
    return tensor;
  }

  public static Tensor of(int[] values, long... shape) {
    Tensor tensor = sized(Type.INT32, TallowException.notNull(values, "the array").length, shape);
    tensor.getBuffer().asIntBuffer().put(values);
    return tensor;
  }

  private static Tensor sized(Type type, int count, long[] shape) {
    if (byteCount(type, TallowException.notNull(shape, "the shape")) != (long) count * type.bytes) {
      throw TallowException.badCall(
          count + " values do not fill the shape " + Arrays.toString(shape), "correct the shape");
    }
    return allocate(type, shape);
  }

  private static long byteCount(Type type, long[] shape) {
    long bytes = TallowException.notNull(type, "the type").bytes;
    for (long size : shape) {
      if (size < 0 || size > Long.MAX_VALUE / Math.max(bytes, 1) || shape.length > Native.MAX_RANK) {
        throw TallowException.badCall("a tensor cannot have the shape " + Arrays.toString(shape),
            "give at most 8 sizes, and none below 0");
      }
      bytes *= size;
    }
    return bytes;
  }

  public synchronized Type getType() {
    return type;
  }

  public synchronized long[] getShape() {
    return shape.clone();
  }

  /** A new view of the elements, in the native byte order. */
  public synchronized ByteBuffer getBuffer() {
    ByteBuffer view = open().duplicate();
    view.limit((int) byteCount(type, shape));
    return view.slice().order(ByteOrder.nativeOrder());
  }

  public synchronized float[] toFloatArray() {
    float[] values = new float[countOf(Type.FLOAT32)];
    getBuffer().asFloatBuffer().get(values);
    return values;
  }

  public synchronized double[] toDoubleArray() {
    double[] values = new double[countOf(Type.FLOAT64)];
    getBuffer().asDoubleBuffer().get(values);
    return values;
  }

  public synchronized long[] toLongArray() {
    long[] values = new long[countOf(Type.INT64)];
    getBuffer().asLongBuffer().get(values);
    return values;
  }

  public synchronized int[] toIntArray() {
    int[] values = new int[countOf(Type.INT32)];
    getBuffer().asIntBuffer().get(values);
    return values;
  }

  private int countOf(Type wanted) {
    if (type == wanted) return (int) (byteCount(type, shape) / type.bytes);
    throw TallowException.badCall(
        "the tensor holds " + type + ", not " + wanted, "read it as that type, or from getBuffer()");
  }

  private ByteBuffer open() {
    if (bytes == null) throw TallowException.closed("tensor");
    return bytes;
  }

  synchronized ByteBuffer describe(long[] descriptions, int index) {
    int at = index * Native.LONGS_PER_TENSOR;
    descriptions[at] = type.ordinal();
    descriptions[at + 1] = shape.length;
    System.arraycopy(shape, 0, descriptions, at + 2, shape.length);
    return open();
  }

  synchronized void adopt(long[] descriptions, int index) {
    int at = index * Native.LONGS_PER_TENSOR;
    type = Type.values()[(int) descriptions[at]];
    shape = Arrays.copyOfRange(descriptions, at + 2, at + 2 + (int) descriptions[at + 1]);
  }

  /** Lets go of the buffer. A run that uses it is not disturbed. */
  @Override
  public synchronized void close() {
    bytes = null;
  }

  @Override
  public synchronized String toString() {
    return "Tensor " + type + " " + Arrays.toString(shape);
  }
}
