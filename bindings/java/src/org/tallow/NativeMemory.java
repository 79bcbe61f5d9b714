package org.tallow;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.util.HashSet;
import java.util.Set;

/**
 * Large buffers, outside Java's heap and its limits, which allocateDirect counts against. One is
 * freed once it and all its views have been collected, when the next is made.
 */
final class NativeMemory extends PhantomReference<ByteBuffer> {
  private static final long LEAST_BYTES = 1 << 20;
  private static final long LEAST_GROWTH = 64 << 20;
  // Before Android 8.1, a view does not keep the buffer that it was made from alive.
  private static final boolean IS_SAFE = Platform.ANDROID_LEVEL == 0 || Platform.ANDROID_LEVEL >= 27;
  private static final ReferenceQueue<ByteBuffer> DROPPED = new ReferenceQueue<>();
  private static final Set<NativeMemory> LIVE = new HashSet<>();
  private static long liveBytes;
  private static long nextCollection = LEAST_GROWTH;

  private final long address;
  private final int bytes;

  private NativeMemory(ByteBuffer buffer) {
    super(buffer, DROPPED);
    address = Native.addressOf(buffer);
    bytes = buffer.capacity();
  }

  /** Zeros, with the spare bytes after them. */
  static ByteBuffer allocate(int bytes) {
    if (bytes < LEAST_BYTES || !IS_SAFE) return ByteBuffer.allocateDirect(bytes + Native.PADDING);
    synchronized (LIVE) {
      free(DROPPED.poll());
      if (liveBytes + bytes > nextCollection) collect(bytes);
      ByteBuffer buffer = Native.allocateBytes(bytes);
      LIVE.add(new NativeMemory(buffer));
      liveBytes += buffer.capacity();
      return buffer;
    }
  }

  // The collector does not see this memory, so it would not run for its sake.
  private static void collect(int wanted) {
    // Unlike System.gc, this is not put off on Android.
    Runtime.getRuntime().gc();
    try {
      for (int i = 0; i < 2; ++i) free(DROPPED.remove(5));
    } catch (InterruptedException interruption) {
      Thread.currentThread().interrupt();
    }
    nextCollection = liveBytes + wanted + Math.max(liveBytes, LEAST_GROWTH);
  }

  private static void free(Reference<?> dropped) {
    for (; dropped != null; dropped = DROPPED.poll()) {
      NativeMemory memory = (NativeMemory) dropped;
      LIVE.remove(memory);
      liveBytes -= memory.bytes;
      Native.freeBytes(memory.address);
    }
    nextCollection = Math.min(nextCollection, 2 * liveBytes + 2 * LEAST_GROWTH);
  }
}
