package android.os;

/** Stands in for Android's. */
public class Build {
  public static class VERSION {
    public static final int SDK_INT = 35;
  }
}
