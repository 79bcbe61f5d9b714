# jni.cc finds these by name.
-keep class org.tallow.Native { *; }
-keep class org.tallow.TallowException
-keep class org.tallow.TensorInfo { <init>(...); }
