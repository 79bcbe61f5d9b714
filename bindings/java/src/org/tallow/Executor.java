package org.tallow;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.nio.ByteBuffer;

/** The memory, state and threads for running a program, one call at a time. */
public final class Executor implements Closeable {
  private final Handle handle;
  // The native executor keeps its program alive, even once the Program is closed.
  private final long program;

  /** With one thread for each fast core. */
  public Executor(Program program) {
    this(program, 0);
  }

  public Executor(Program program, int threads) {
    this(program, threads, 0);
  }

  /** The limit is the most bytes that it may allocate, with the weights that it packs; 0 is none. */
  public Executor(Program program, int threads, long memoryLimit) {
    this(program, threads, memoryLimit, false, 0, Device.AUTO);
  }

  /** The seed fixes the model's random numbers. Without one, each executor has its own. */
  public Executor(Program program, int threads, long memoryLimit, long seed) {
    this(program, threads, memoryLimit, true, seed, Device.AUTO);
  }

  public Executor(Program program, Device device) {
    this(program, 0, 0, false, 0, device);
  }

  /** The seed may be null. */
  public Executor(Program program, int threads, long memoryLimit, Long seed, Device device) {
    this(program, threads, memoryLimit, seed != null, seed != null ? seed : 0, device);
  }

  private Executor(
      Program program, int threads, long memoryLimit, boolean hasSeed, long seed, Device device) {
    if (memoryLimit < 0) throw TallowException.badCall("the memory limit is negative", "give 0 for none");
    Handle owner = TallowException.notNull(program, "the program").handle;
    this.program = owner.acquire();
    try {
      long address = Native.createExecutor(
          this.program, threads, memoryLimit, hasSeed, seed, Device.numberOf(device));
      handle = new Handle(this, Handle.Kind.EXECUTOR, address, owner.model);
    } finally {
      owner.release();
    }
  }

  /** What it runs on, and why. */
  public DeviceInfo device() {
    return new DeviceInfo(handle, Native::executorDevice);
  }

  /** Runs "forward". In Kotlin, this is {@code executor(x)}. */
  public Tensor[] invoke(Tensor... inputs) {
    return run("forward", inputs);
  }

  /** The outputs are new tensors. Inputs that the model changes are written back. */
  public Tensor[] run(String method, Tensor... inputs) {
    return call(method, inputs, null);
  }

  /** Writes into the outputs' own memory, and gives them the results' types and shapes. */
  public void run(String method, Tensor[] inputs, Tensor[] outputs) {
    call(method, inputs, TallowException.notNull(outputs, "the array of outputs").clone());
  }

  private Tensor[] call(String method, Tensor[] inputs, Tensor[] supplied) {
    byte[] name = Native.encode(TallowException.notNull(method, "the method"));
    int inputCount = TallowException.notNull(inputs, "the array of inputs").length;
    long address = handle.acquire();
    try {
      Tensor[] outputs =
          supplied != null ? supplied : new Tensor[Native.describe(program, name, false).length];
      ByteBuffer[] buffers = new ByteBuffer[inputCount + outputs.length];
      long[] descriptions = new long[buffers.length * Native.LONGS_PER_TENSOR];
      for (int i = 0; i < (supplied != null ? buffers.length : inputCount); ++i) {
        Tensor tensor = i < inputCount ? inputs[i] : outputs[i - inputCount];
        buffers[i] = TallowException.notNull(tensor, "a tensor").describe(descriptions, i);
        if (buffers[i].isReadOnly() && (i >= inputCount || isMutated(name, i))) {
          throw TallowException.badCall(
              "the model writes to a tensor whose buffer is read-only", "pass a writable one");
        }
      }
      Native.run(address, name, inputCount, buffers, descriptions);
      for (int i = 0; i < outputs.length; ++i) {
        if (supplied == null) outputs[i] = new Tensor(buffers[inputCount + i]);
        outputs[i].adopt(descriptions, inputCount + i);
      }
      return outputs;
    } finally {
      handle.release();
    }
  }

  private boolean isMutated(byte[] method, int input) {
    TensorInfo[] inputs = Native.describe(program, method, true);
    return input < inputs.length && inputs[input].isMutated();
  }

  /** Puts the model's state back to its initial values. Replaceable weights stay as they are. */
  public void reset() {
    long address = handle.acquire();
    try {
      Native.reset(address);
    } finally {
      handle.release();
    }
  }

  /** A copy. */
  public Tensor getState(String name) {
    ByteBuffer[] buffer = new ByteBuffer[1];
    long[] description = new long[Native.LONGS_PER_TENSOR];
    copyState(name, buffer, description);
    Tensor copy = new Tensor(buffer[0]);
    copy.adopt(description, 0);
    return copy;
  }

  /** Copies a tensor of the state's type and shape. */
  public void setState(String name, Tensor tensor) {
    long[] description = new long[Native.LONGS_PER_TENSOR];
    ByteBuffer[] buffer = {TallowException.notNull(tensor, "the tensor").describe(description, 0)};
    copyState(name, buffer, description);
  }

  private void copyState(String name, ByteBuffer[] buffer, long[] description) {
    byte[] text = Native.encode(TallowException.notNull(name, "the name"));
    long address = handle.acquire();
    try {
      Native.copyState(address, text, buffer, description);
    } finally {
      handle.release();
    }
  }

  /** Without names, it saves all. A name may have * and ? in it. */
  public void saveState(String path, String... names) {
    ByteArrayOutputStream texts = new ByteArrayOutputStream();
    for (int i = -1; i < TallowException.notNull(names, "the array of names").length; ++i) {
      byte[] text = Native.encode(TallowException.notNull(i < 0 ? path : names[i], "a name"));
      texts.write(text, 0, text.length);
    }
    long address = handle.acquire();
    try {
      Native.saveState(address, texts.toByteArray(), names.length);
    } finally {
      handle.release();
    }
  }

  /** Sets the state that the file holds, and keeps the rest. */
  public void loadState(String path) {
    byte[] text = Native.encode(TallowException.notNull(path, "the path"));
    long address = handle.acquire();
    try {
      Native.loadState(address, text);
    } finally {
      handle.release();
    }
  }

  /** Gives back the working memory of earlier runs, and keeps the state. */
  public void trim() {
    long address = handle.acquire();
    try {
      Native.trim(address);
    } finally {
      handle.release();
    }
  }

  /** From any thread: makes the run in progress fail soon. */
  public void cancel() {
    handle.cancel();
  }

  /** From any thread. It cancels a run in progress, and waits for that to end. */
  @Override
  public void close() {
    handle.close();
    handle.stopCalls();
  }
}
