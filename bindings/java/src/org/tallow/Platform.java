package org.tallow;

import java.io.Closeable;
import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;

/** What differs on Android. These classes are built without Android's, hence the reflection. */
final class Platform {
  /** The API level, or 0 on another system. */
  static final int ANDROID_LEVEL = androidLevel();

  private Platform() {}

  private static int androidLevel() {
    try {
      return Class.forName("android.os.Build$VERSION").getField("SDK_INT").getInt(null);
    } catch (ReflectiveOperationException absent) {
      return 0;
    }
  }

  /** For packed weights, or null if there is no folder that can be written to. */
  static File cacheFolder() {
    return cacheFolder(new File(cacheRoot()));
  }

  static File cacheFolder(File root) {
    File folder = new File(root, ANDROID_LEVEL > 0 ? "tallow" : "tallow-packed");
    if (!folder.isAbsolute()) return null;
    // Tallow makes it, for its owner alone.
    File existing = folder;
    while (!existing.exists()) existing = existing.getParentFile();
    return existing.isDirectory() && existing.canWrite() ? folder : null;
  }

  private static String cacheRoot() {
    // Android sets this to the app's own cache folder.
    if (ANDROID_LEVEL > 0) return System.getProperty("java.io.tmpdir");
    String home = System.getProperty("user.home");
    if (System.getProperty("os.name").startsWith("Mac")) return home + "/Library/Caches";
    String chosen = System.getenv("XDG_CACHE_HOME");
    return chosen != null && chosen.startsWith("/") ? chosen : home + "/.cache";
  }

  /** Android gives the number only of a copy, which must be open for as long as it is used. */
  static Program load(FileDescriptor file, long offset, long length, File cacheDir) {
    if (ANDROID_LEVEL == 0) return Program.load(Native.numberOf(file), offset, length, cacheDir);
    try {
      Class<?> parcel = Class.forName("android.os.ParcelFileDescriptor");
      try (Closeable copy = (Closeable) parcel.getMethod("dup", FileDescriptor.class).invoke(null, file)) {
        return Program.load((Integer) parcel.getMethod("getFd").invoke(copy), offset, length, cacheDir);
      }
    } catch (ReflectiveOperationException | IOException error) {
      throw new TallowException(TallowException.FILE_ACCESS,
          "cannot use the descriptor: " + (error.getCause() != null ? error.getCause() : error),
          "the file is closed", "close it only after the model is loaded");
    }
  }
}
