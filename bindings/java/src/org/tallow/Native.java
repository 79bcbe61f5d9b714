package org.tallow;

import java.io.FileDescriptor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** The two directions of jni.cc. Text crosses as UTF-8 bytes, which JNI's strings are not. */
final class Native {
  static final int MAX_RANK = 8;
  static final int PADDING = 16;
  /** A tensor crosses as its type, its rank and MAX_RANK sizes. */
  static final int LONGS_PER_TENSOR = 2 + MAX_RANK;

  static {
    System.loadLibrary("tallow_jni");
  }

  private Native() {}

  static native long loadPath(byte[] path, byte[] cacheDir);

  static native long loadBuffer(ByteBuffer model, byte[] cacheDir);

  static native long loadDescriptor(int descriptor, long offset, long length, byte[] cacheDir);

  static native int numberOf(FileDescriptor descriptor);

  static native long addressOf(ByteBuffer buffer);

  /** Zeros, and the spare bytes after them. */
  static native ByteBuffer allocateBytes(int bytes);

  static native void freeBytes(long address);

  static native void writeFrame(ByteBuffer[] planes, int[] numbers, float[] mean, float[] std,
      float scale, int zeroPoint, ByteBuffer[] tensor, long[] description);

  static native void freeProgram(long program);

  static native TensorInfo[] describe(long program, byte[] method, boolean inputs);

  static native TensorInfo[] states(long program);

  static native byte[][] methods(long program);

  /** Each key, and then its value. */
  static native byte[][] metadata(long program);

  static native long createExecutor(
      long program, int threads, long memoryLimit, boolean hasSeed, long seed, int device);

  static native byte[] executorDevice(long executor);

  static native void freeExecutor(long executor);

  /** The inputs come first. It describes the outputs, and allocates those that are null. */
  static native void run(
      long executor, byte[] method, int inputCount, ByteBuffer[] buffers, long[] descriptions);

  static native void reset(long executor);

  static native void trim(long executor);

  /** From the one tensor, or into a new one if that is null. */
  static native void copyState(long executor, byte[] name, ByteBuffer[] buffer, long[] description);

  /** The texts are the path and then the names, each with a zero at its end. */
  static native void saveState(long executor, byte[] texts, int nameCount);

  static native void loadState(long executor, byte[] path);

  static native void cancel(long executor);

  /** With the zero at its end that C expects. */
  static byte[] encode(String text) {
    if (text.indexOf('\0') >= 0)
      throw TallowException.badCall("a name has a zero character in it", "correct the name");
    return (text + '\0').getBytes(StandardCharsets.UTF_8);
  }

  static String decode(byte[] text) {
    return new String(text, StandardCharsets.UTF_8);
  }

  // Called from jni.cc.
  static TallowException failure(int code, byte[] message) {
    return new TallowException(code, decode(message));
  }

  // Called from jni.cc too. The spare bytes let Tallow use it in place.
  static ByteBuffer allocate(long bytes) {
    if (bytes > Integer.MAX_VALUE - 2 * PADDING) {
      throw new TallowException(TallowException.OUT_OF_MEMORY, "a tensor has " + bytes + " bytes",
          "a Java buffer holds less than 2 GiB", "use smaller inputs");
    }
    return NativeMemory.allocate((int) bytes).order(ByteOrder.nativeOrder());
  }
}
