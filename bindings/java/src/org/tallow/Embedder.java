package org.tallow;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.util.Arrays;

/** Turns texts into vectors, one call at a time. */
public final class Embedder implements Closeable {
  private final Handle handle;

  public Embedder(Program program) {
    this(program, 0);
  }

  public Embedder(Program program, int threads) {
    this(program, threads, Device.AUTO);
  }

  public Embedder(Program program, int threads, Device device) {
    Handle owner = TallowException.notNull(program, "the program").handle;
    long source = owner.acquire();
    try {
      long address = NativeTasks.createEmbedder(source, threads, Device.numberOf(device));
      handle = new Handle(this, Handle.Kind.EMBEDDER, address, owner.model);
    } finally {
      owner.release();
    }
  }

  /** What it runs on, and why. */
  public DeviceInfo device() {
    return new DeviceInfo(handle, NativeTasks::embedderDevice);
  }

  /** A vector for each text, truncated, pooled and normalized as the model's files say. */
  public float[][] embed(String... texts) {
    ByteArrayOutputStream all = new ByteArrayOutputStream();
    int[] sizes = new int[TallowException.notNull(texts, "the array of texts").length];
    for (int i = 0; i < sizes.length; ++i) {
      byte[] text = NativeTasks.utf8(texts[i]);
      all.write(text, 0, sizes[i] = text.length);
    }
    long address = handle.acquire();
    try {
      int width = NativeTasks.width(address);
      if ((long) width * sizes.length > Integer.MAX_VALUE)
        throw TallowException.badCall("the vectors would not fit an array", "give fewer texts");
      float[] numbers = new float[width * sizes.length];
      NativeTasks.embed(address, all.toByteArray(), sizes, numbers);
      float[][] vectors = new float[sizes.length][];
      for (int i = 0; i < vectors.length; ++i)
        vectors[i] = Arrays.copyOfRange(numbers, i * width, (i + 1) * width);
      return vectors;
    } finally {
      handle.release();
    }
  }

  /** From any thread. It waits for a call in progress to end. */
  @Override
  public void close() {
    handle.close();
    handle.stopCalls();
  }
}
