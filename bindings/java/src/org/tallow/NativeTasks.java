package org.tallow;

import java.nio.charset.StandardCharsets;

/** The two directions of tasks_jni.cc. A text with no size beside it ends in a zero. */
final class NativeTasks {
  static {
    System.loadLibrary("tallow_jni");
    try {
      System.loadLibrary("tallow_tasks_jni");
    } catch (UnsatisfiedLinkError error) {
      throw new UnsatisfiedLinkError(error.getMessage()
          + "\n  cause: chat, speech and embeddings are a library of their own"
          + "\n  fix:   on Android, add tallow.tasks=true to gradle.properties");
    }
  }

  private NativeTasks() {}

  /** From the path, if the program is 0. */
  static native long createTokenizer(long program, byte[] path);

  static native void freeTokenizer(long tokenizer);

  static native int[] encode(long tokenizer, byte[] text, int size);

  static native byte[] decode(long tokenizer, int[] ids);

  static native long createChat(long program, byte[] system, int threads, int device);

  static native byte[] chatDevice(long chat);

  static native void freeChat(long chat);

  /** The numbers are the floats of tallow_reply_options, in its order. */
  static native void begin(long chat, byte[] text, int size, float[] numbers, int topK,
      int maxTokens, boolean hasSeed, long seed, byte[] stops, int stopCount, byte[] jsonSchema);

  static native byte[] nextPiece(long chat);

  static native int ending(long chat);

  static native void cancelChat(long chat);

  static native void score(long chat, int[] tokens, float[] scores);

  static native void resetChat(long chat);

  static native void saveOrRestore(long chat, byte[] path, boolean saves);

  static native long createTranscriber(
      long program, int threads, byte[] language, boolean translates, int device);

  static native byte[] transcriberDevice(long transcriber);

  static native void freeTranscriber(long transcriber);

  static native void open(long transcriber, byte[] path);

  static native void feed(long transcriber, float[] samples, int frames, int rate, int channels);

  static native void finish(long transcriber);

  static native Segment nextSegment(long transcriber);

  static native void cancelTranscriber(long transcriber);

  static native long createEmbedder(long program, int threads, int device);

  static native byte[] embedderDevice(long embedder);

  static native void freeEmbedder(long embedder);

  static native int width(long embedder);

  static native void embed(long embedder, byte[] texts, int[] sizes, float[] vectors);

  static byte[] utf8(String text) {
    return TallowException.notNull(text, "a text").getBytes(StandardCharsets.UTF_8);
  }

  static byte[] encodeOrNull(String text) {
    return text != null ? Native.encode(text) : null;
  }

  // These two are called from tasks_jni.cc.
  static TallowException failure(int code, byte[] message) {
    return Native.failure(code, message);
  }

  static Segment segment(byte[] text, double start, double end, byte[] language) {
    return new Segment(Native.decode(text), start, end, Native.decode(language));
  }
}
