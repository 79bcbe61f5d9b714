package org.tallow;

/** A stretch of speech. Its times are seconds from the start of the recording. */
public final class Segment {
  public final String text;
  public final double start;
  public final double end;
  public final String language;

  Segment(String text, double start, double end, String language) {
    this.text = text;
    this.start = start;
    this.end = end;
    this.language = language;
  }
}
