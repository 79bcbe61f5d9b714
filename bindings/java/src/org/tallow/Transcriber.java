package org.tallow;

import java.io.Closeable;
import java.util.ArrayList;
import java.util.List;

/** Turns speech into text, one call at a time. */
public final class Transcriber implements Closeable {
  private final Handle handle;

  public Transcriber(Program program) {
    this(program, 0, null, false);
  }

  /** The language is a code such as "de". If it is null, it is detected in each recording. */
  public Transcriber(Program program, int threads, String language, boolean translates) {
    this(program, threads, language, translates, Device.AUTO);
  }

  public Transcriber(
      Program program, int threads, String language, boolean translates, Device device) {
    byte[] code = NativeTasks.encodeOrNull(language);
    Handle owner = TallowException.notNull(program, "the program").handle;
    long source = owner.acquire();
    try {
      long address =
          NativeTasks.createTranscriber(source, threads, code, translates, Device.numberOf(device));
      handle = new Handle(this, Handle.Kind.TRANSCRIBER, address, owner.model);
    } finally {
      owner.release();
    }
  }

  /** What it runs on, and why. */
  public DeviceInfo device() {
    return new DeviceInfo(handle, NativeTasks::transcriberDevice);
  }

  /** Of a WAV, AIFF, FLAC or MP3 file. */
  public List<Segment> transcribe(String path) {
    byte[] name = Native.encode(TallowException.notNull(path, "the path"));
    long address = handle.acquire();
    try {
      NativeTasks.open(address, name);
      return collect(address);
    } finally {
      handle.release();
    }
  }

  /** Adds interleaved samples from -1 to 1, and gives the segments that are now certain. */
  public List<Segment> feed(float[] samples, int rate, int channels) {
    if (channels < 1 || TallowException.notNull(samples, "the array").length % channels != 0)
      throw TallowException.badCall("the samples are no whole frames", "give one for each channel");
    long address = handle.acquire();
    try {
      NativeTasks.feed(address, samples, samples.length / channels, rate, channels);
      return collect(address);
    } finally {
      handle.release();
    }
  }

  /** Ends the recording, and gives the rest of its segments. */
  public List<Segment> finish() {
    long address = handle.acquire();
    try {
      NativeTasks.finish(address);
      return collect(address);
    } finally {
      handle.release();
    }
  }

  private static List<Segment> collect(long address) {
    List<Segment> segments = new ArrayList<Segment>();
    for (Segment next; (next = NativeTasks.nextSegment(address)) != null;) segments.add(next);
    return segments;
  }

  /** From any thread: makes the work on this recording fail soon. */
  public void cancel() {
    handle.cancel();
  }

  /** From any thread. It cancels a call in progress, and waits for that to end. */
  @Override
  public void close() {
    handle.close();
    handle.stopCalls();
  }
}
