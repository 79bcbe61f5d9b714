package org.tallow;

/** What a model runs on, and why. With {@link Device#AUTO}, a run may move it to the CPU. */
public final class DeviceInfo {
  /** CPU or GPU. */
  public final Device kind;
  public final String name;
  public final String reason;

  /** Calls the native method for one kind of handle. */
  interface Source {
    byte[] describe(long address);
  }

  // Each of the three parts is a line.
  DeviceInfo(Handle handle, Source source) {
    long address = handle.acquire();
    try {
      String[] lines = Native.decode(source.describe(address)).split("\n", 3);
      kind = Device.values()[Integer.parseInt(lines[0])];
      name = lines[1];
      reason = lines[2];
    } finally {
      handle.release();
    }
  }

  @Override
  public String toString() {
    return name + ", as " + reason;
  }
}
