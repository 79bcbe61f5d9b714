package org.tallow;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.util.Iterator;
import java.util.NoSuchElementException;

/** A conversation with a language model, one call at a time. */
public final class Chat implements Closeable {
  /** Why a reply has ended. */
  public enum Ending { UNFINISHED, COMPLETE, MAX_TOKENS, STOP_STRING, CONTEXT_FULL, CANCELLED }

  private final Handle handle;
  private volatile Reply latest;

  public Chat(Program program) {
    this(program, null, 0);
  }

  /** The system message may be null. 0 threads means one for each fast core. */
  public Chat(Program program, String system, int threads) {
    this(program, system, threads, Device.AUTO);
  }

  public Chat(Program program, String system, int threads, Device device) {
    Handle owner = TallowException.notNull(program, "the program").handle;
    long source = owner.acquire();
    try {
      long address = NativeTasks.createChat(
          source, NativeTasks.encodeOrNull(system), threads, Device.numberOf(device));
      handle = new Handle(this, Handle.Kind.CHAT, address, owner.model);
    } finally {
      owner.release();
    }
  }

  /** What it runs on, and why. */
  public DeviceInfo device() {
    return new DeviceInfo(handle, NativeTasks::chatDevice);
  }

  /** The pieces of one reply. Each is computed when it is asked for, and has whole characters. */
  public final class Reply implements Iterable<String>, Iterator<String> {
    private String piece = "";

    private Reply() {}

    @Override
    public Iterator<String> iterator() {
      return this;
    }

    @Override
    public boolean hasNext() {
      while (piece != null && piece.isEmpty()) piece = latest == this ? nextPiece() : null;
      return piece != null;
    }

    @Override
    public String next() {
      if (!hasNext()) throw new NoSuchElementException();
      String given = piece;
      piece = "";
      return given;
    }

    @Override
    public void remove() {
      throw new UnsupportedOperationException();
    }

    /** All the pieces that are left. */
    public String text() {
      StringBuilder text = new StringBuilder();
      while (hasNext()) text.append(next());
      return text.toString();
    }
  }

  public Reply reply(String text) {
    return reply(text, new ReplyOptions());
  }

  public Reply reply(String text, ReplyOptions options) {
    byte[] bytes = NativeTasks.utf8(text);
    ByteArrayOutputStream stops = new ByteArrayOutputStream();
    for (String stop : TallowException.notNull(options, "the object of options").stops) {
      byte[] own = Native.encode(TallowException.notNull(stop, "a stop string"));
      stops.write(own, 0, own.length);
    }
    long address = handle.acquire();
    try {
      NativeTasks.begin(address, bytes, bytes.length, options.numbers, options.topK,
          options.maxTokens, options.seed != null, options.seed != null ? options.seed : 0,
          stops.toByteArray(), options.stops.length, NativeTasks.encodeOrNull(options.jsonSchema));
      return latest = new Reply();
    } finally {
      handle.release();
    }
  }

  private String nextPiece() {
    long address = handle.acquire();
    try {
      byte[] piece = NativeTasks.nextPiece(address);
      return piece != null ? Native.decode(piece) : null;
    } finally {
      handle.release();
    }
  }

  /** Of the latest reply. */
  public Ending getEnding() {
    long address = handle.acquire();
    try {
      return Ending.values()[NativeTasks.ending(address)];
    } finally {
      handle.release();
    }
  }

  /** From any thread: ends the reply soon. What it has given stays in the conversation. */
  public void cancel() {
    handle.cancel();
  }

  /** The log-probability of each token but the first. The conversation stays. */
  public float[] score(int... tokens) {
    float[] scores = new float[Math.max(TallowException.notNull(tokens, "the array").length - 1, 0)];
    long address = handle.acquire();
    try {
      NativeTasks.score(address, tokens, scores);
      return scores;
    } finally {
      handle.release();
    }
  }

  /** Forgets all but the system message. */
  public void reset() {
    long address = handle.acquire();
    try {
      NativeTasks.resetChat(address);
    } finally {
      handle.release();
    }
  }

  /** Only its owner can read the file. */
  public void save(String path) {
    saveOrRestore(path, true);
  }

  public void restore(String path) {
    saveOrRestore(path, false);
  }

  private void saveOrRestore(String path, boolean saves) {
    byte[] name = Native.encode(TallowException.notNull(path, "the path"));
    long address = handle.acquire();
    try {
      NativeTasks.saveOrRestore(address, name, saves);
    } finally {
      handle.release();
    }
  }

  /** From any thread. It cancels a call in progress, and waits for that to end. */
  @Override
  public void close() {
    handle.close();
    handle.stopCalls();
  }
}
