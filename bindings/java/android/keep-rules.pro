# The native code finds these by name.
-keep class org.tallow.Native { *; }
-keep class org.tallow.NativeTasks { *; }
-keep class org.tallow.Segment
-keep class org.tallow.TallowException
-keep class org.tallow.TensorInfo { <init>(...); }
