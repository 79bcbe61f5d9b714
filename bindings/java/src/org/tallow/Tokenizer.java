package org.tallow;

import java.io.Closeable;

/** Gives the ids and the text that the library `tokenizers` does. Threads may share it. */
public final class Tokenizer implements Closeable {
  private final Handle handle;

  /** Of a tokenizer.json. */
  public Tokenizer(String path) {
    byte[] name = Native.encode(TallowException.notNull(path, "the path"));
    handle = new Handle(this, Handle.Kind.TOKENIZER, NativeTasks.createTokenizer(0, name), null);
  }

  public Tokenizer(Program program) {
    Handle owner = TallowException.notNull(program, "the program").handle;
    long source = owner.acquire();
    try {
      long address = NativeTasks.createTokenizer(source, null);
      handle = new Handle(this, Handle.Kind.TOKENIZER, address, null);
    } finally {
      owner.release();
    }
  }

  public int[] encode(String text) {
    byte[] bytes = NativeTasks.utf8(text);
    long address = handle.acquire();
    try {
      return NativeTasks.encode(address, bytes, bytes.length);
    } finally {
      handle.release();
    }
  }

  /** Leaves out special tokens. */
  public String decode(int... ids) {
    long address = handle.acquire();
    try {
      return Native.decode(NativeTasks.decode(address, TallowException.notNull(ids, "the array")));
    } finally {
      handle.release();
    }
  }

  /** From any thread. It waits for a call in progress to end. */
  @Override
  public void close() {
    handle.close();
    handle.stopCalls();
  }
}
