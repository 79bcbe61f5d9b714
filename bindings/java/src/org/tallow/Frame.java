package org.tallow;

import java.nio.ByteBuffer;

/** A view of a camera's frame, in the camera's own direct buffers. Strides count bytes. */
public final class Frame {
  /** How the bytes stand for colours. Android's YUV_420_888 is YUV_601. */
  public enum Format {
    // In the order of the C ABI.
    RGBA,
    BGRA,
    YUV_601,
    YUV_601_VIDEO,
    YUV_709,
    YUV_709_VIDEO
  }

  /** The bytes from the buffer's position to its limit. */
  public static final class Plane {
    final ByteBuffer bytes;
    final int rowStride;
    final int pixelStride;

    public Plane(ByteBuffer buffer, int rowStride, int pixelStride) {
      bytes = TallowException.notNull(buffer, "the buffer").slice();
      if (!bytes.isDirect())
        throw TallowException.badCall("the buffer is not direct", "pass the camera's own buffer");
      this.rowStride = rowStride;
      this.pixelStride = pixelStride;
    }
  }

  private final ByteBuffer[] buffers;
  // The format, width, height and rotation, and then two strides for each plane.
  private final int[] numbers = new int[10];

  /** The rotation is the clockwise degrees that make it upright. YUV has three planes, else one. */
  public Frame(Format format, int width, int height, int rotation, Plane... planes) {
    numbers[0] = TallowException.notNull(format, "the format").ordinal();
    numbers[1] = width;
    numbers[2] = height;
    numbers[3] = rotation;
    buffers = new ByteBuffer[format.compareTo(Format.YUV_601) >= 0 ? 3 : 1];
    if (TallowException.notNull(planes, "the array of planes").length != buffers.length) {
      throw TallowException.badCall(
          format + " has " + buffers.length + " plane(s), not " + planes.length, "correct the call");
    }
    for (int i = 0; i < planes.length; ++i) {
      buffers[i] = TallowException.notNull(planes[i], "a plane").bytes;
      numbers[4 + 2 * i] = planes[i].rowStride;
      numbers[5 + 2 * i] = planes[i].pixelStride;
    }
  }

  /**
   * Turns the frame upright, crops its middle and resizes that to the tensor, as RGB. A float32
   * element is (level / 255 - mean) / std, with one of each for each channel. A uint8 is the level.
   */
  public void writeTo(Tensor tensor, float[] mean, float[] std) {
    write(tensor, mean, std, 0, 0);
  }

  /** The same, and an int8 tensor is quantized as that input wants. */
  public void writeTo(Tensor tensor, float[] mean, float[] std, TensorInfo input) {
    write(tensor, mean, std, TallowException.notNull(input, "the input").getScale(),
        input.getZeroPoint());
  }

  private void write(Tensor tensor, float[] mean, float[] std, float scale, int zeroPoint) {
    if (TallowException.notNull(mean, "the mean").length != 3
        || TallowException.notNull(std, "the std").length != 3)
      throw TallowException.badCall("the mean and the std need 3 numbers each", "give R, G and B");
    long[] description = new long[Native.LONGS_PER_TENSOR];
    ByteBuffer[] target = {TallowException.notNull(tensor, "the tensor").describe(description, 0)};
    if (target[0].isReadOnly())
      throw TallowException.badCall("the tensor's buffer is read-only", "pass a writable one");
    Native.writeFrame(buffers, numbers, mean, std, scale, zeroPoint, target, description);
  }
}
