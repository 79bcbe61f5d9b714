package android.os;

import java.io.Closeable;
import java.io.FileDescriptor;
import java.lang.reflect.Field;

/** Stands in for Android's, and counts its uses. */
public class ParcelFileDescriptor implements Closeable {
  public static int opened;
  public static int closed;
  private int number;

  public static ParcelFileDescriptor dup(FileDescriptor file) throws ReflectiveOperationException {
    Field field = FileDescriptor.class.getDeclaredField("fd");
    field.setAccessible(true);
    ParcelFileDescriptor copy = new ParcelFileDescriptor();
    copy.number = field.getInt(file);
    ++opened;
    return copy;
  }

  public int getFd() {
    return number;
  }

  @Override
  public void close() {
    ++closed;
  }
}
