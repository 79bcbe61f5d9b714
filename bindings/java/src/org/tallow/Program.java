package org.tallow;

import java.io.Closeable;
import java.io.File;
import java.io.FileDescriptor;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A verified model. Any number of threads may share it, and it may be closed before its executors.
 *
 * <p>Each way to load takes an optional {@code cacheDir}, where packed weights are kept so that the
 * next start is quicker. Null is none. For a file, the default is in the platform's cache folder. A
 * buffer has none by default, as it may hold a model that the app has decrypted.
 */
public final class Program implements Closeable {
  final Handle handle;

  private Program(long address, ByteBuffer model) {
    handle = new Handle(this, Handle.Kind.PROGRAM, address, model);
  }

  public static Program load(String path) {
    return load(path, Platform.cacheFolder());
  }

  /** Maps the file, which must not be written to afterwards. */
  public static Program load(String path, File cacheDir) {
    byte[] name = Native.encode(TallowException.notNull(path, "the path"));
    return new Program(Native.loadPath(name, encode(cacheDir)), null);
  }

  public static Program load(ByteBuffer model) {
    return load(model, null);
  }

  /**
   * Takes the bytes from the buffer's position to its limit. If it is direct and 4-byte aligned,
   * they are used in place and must not change. Otherwise they are copied.
   */
  public static Program load(ByteBuffer model, File cacheDir) {
    ByteBuffer bytes = TallowException.notNull(model, "the buffer").slice();
    if (!bytes.isDirect() || Native.addressOf(bytes) % 4 != 0) {
      ByteBuffer copy = Native.allocate(bytes.remaining()).put(bytes);
      copy.flip();
      bytes = copy.slice();
    }
    return new Program(Native.loadBuffer(bytes, encode(cacheDir)), bytes);
  }

  public static Program load(FileDescriptor file, long offset, long length) {
    return load(file, offset, length, Platform.cacheFolder());
  }

  /**
   * Maps a part of an open file, such as an asset within an APK. The offset must be a multiple of
   * 4. The file may be closed afterwards.
   */
  public static Program load(FileDescriptor file, long offset, long length, File cacheDir) {
    return Platform.load(TallowException.notNull(file, "the descriptor"), offset, length, cacheDir);
  }

  static Program load(int descriptor, long offset, long length, File cacheDir) {
    return new Program(Native.loadDescriptor(descriptor, offset, length, encode(cacheDir)), null);
  }

  private static byte[] encode(File folder) {
    return folder != null ? Native.encode(folder.getPath()) : null;
  }

  /** Of the method "forward". */
  public List<TensorInfo> getInputs() {
    return inputsOf("forward");
  }

  /** Of the method "forward". */
  public List<TensorInfo> getOutputs() {
    return outputsOf("forward");
  }

  public List<TensorInfo> inputsOf(String method) {
    return describe(method, true);
  }

  public List<TensorInfo> outputsOf(String method) {
    return describe(method, false);
  }

  public List<String> getMethods() {
    long address = handle.acquire();
    try {
      List<String> names = new ArrayList<>();
      for (byte[] name : Native.methods(address)) names.add(Native.decode(name));
      return names;
    } finally {
      handle.release();
    }
  }

  public Map<String, String> getMetadata() {
    long address = handle.acquire();
    try {
      byte[][] texts = Native.metadata(address);
      Map<String, String> all = new LinkedHashMap<>();
      for (int i = 0; i < texts.length; i += 2) {
        all.put(Native.decode(texts[i]), Native.decode(texts[i + 1]));
      }
      return all;
    } finally {
      handle.release();
    }
  }

  /** Those that are not mutated are replaceable weights. */
  public List<TensorInfo> getStates() {
    long address = handle.acquire();
    try {
      return Arrays.asList(Native.states(address));
    } finally {
      handle.release();
    }
  }

  private List<TensorInfo> describe(String method, boolean inputs) {
    byte[] name = Native.encode(TallowException.notNull(method, "the method"));
    long address = handle.acquire();
    try {
      return Arrays.asList(Native.describe(address, name, inputs));
    } finally {
      handle.release();
    }
  }

  @Override
  public void close() {
    handle.close();
  }
}
