package org.tallow;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.nio.ByteBuffer;
import java.util.Collections;
import java.util.HashSet;
import java.util.Locale;
import java.util.Set;

/**
 * A native object. It is freed once it is closed and no call uses it. One whose owner
 * was dropped without being closed is freed when the next is made, as older Android has no Cleaner.
 */
final class Handle extends PhantomReference<Object> {
  private static final ReferenceQueue<Object> DROPPED = new ReferenceQueue<>();
  private static final Set<Handle> LIVE = Collections.synchronizedSet(new HashSet<Handle>());

  /** The model's bytes, if the native side reads them from Java's memory. */
  final ByteBuffer model;

  private final long address;
  private final Kind kind;
  private int calls;
  private boolean closed;

  enum Kind { PROGRAM, EXECUTOR, TOKENIZER, CHAT, TRANSCRIBER, EMBEDDER }

  Handle(Object owner, Kind kind, long address, ByteBuffer model) {
    super(owner, DROPPED);
    this.address = address;
    this.kind = kind;
    this.model = model;
    LIVE.add(this);
    for (Reference<?> dropped; (dropped = DROPPED.poll()) != null;) ((Handle) dropped).close();
  }

  /** Gives the address, which stays valid until {@link #release}. */
  synchronized long acquire() {
    if (closed) throw TallowException.closed(kind.name().toLowerCase(Locale.ROOT));
    ++calls;
    return address;
  }

  synchronized void release() {
    if (--calls == 0 && closed) free();
  }

  synchronized void cancel() {
    if (closed && calls == 0) return;
    if (kind == Kind.EXECUTOR) Native.cancel(address);
    if (kind == Kind.CHAT) NativeTasks.cancelChat(address);
    if (kind == Kind.TRANSCRIBER) NativeTasks.cancelTranscriber(address);
  }

  synchronized void close() {
    if (closed) return;
    closed = true;
    if (calls == 0) free();
  }

  /** Waits for the calls to end. A run forgets a cancel from before it began, hence the loop. */
  synchronized void stopCalls() {
    boolean interrupted = false;
    while (calls > 0) {
      cancel();
      try {
        wait(1);
      } catch (InterruptedException interruption) {
        interrupted = true;
      }
    }
    if (interrupted) Thread.currentThread().interrupt();
  }

  private void free() {
    if (kind == Kind.PROGRAM) Native.freeProgram(address);
    if (kind == Kind.EXECUTOR) Native.freeExecutor(address);
    if (kind == Kind.TOKENIZER) NativeTasks.freeTokenizer(address);
    if (kind == Kind.CHAT) NativeTasks.freeChat(address);
    if (kind == Kind.TRANSCRIBER) NativeTasks.freeTranscriber(address);
    if (kind == Kind.EMBEDDER) NativeTasks.freeEmbedder(address);
    LIVE.remove(this);
  }
}
