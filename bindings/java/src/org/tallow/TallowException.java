package org.tallow;

/** Any failure. The message says what happened, the likely cause, and what to do. */
public final class TallowException extends RuntimeException {
  private static final long serialVersionUID = 1;

  // From runtime/core/errors.def.
  static final int FILE_ACCESS = 1;
  static final int OUT_OF_MEMORY = 6;
  static final int BAD_CALL = 7;

  private final int code;

  TallowException(int code, String message) {
    super(message);
    this.code = code;
  }

  TallowException(int code, String what, String cause, String fix) {
    this(code, what + "\n  cause: " + cause + "\n  fix:   " + fix);
  }

  static TallowException badCall(String what, String fix) {
    return new TallowException(BAD_CALL, what, "the calling code passed a wrong argument", fix);
  }

  static TallowException closed(String noun) {
    return new TallowException(BAD_CALL, "the " + noun + " is closed",
        "it was used after close()", "close it only after its last use");
  }

  static <T> T notNull(T value, String noun) {
    if (value == null) throw badCall(noun + " is null", "correct the call");
    return value;
  }

  /** One of the numbers in docs/errors.md. */
  public int getCode() {
    return code;
  }
}
