package org.tallow;

/** What a model runs on. For a GPU, it must be compiled with {@code --delegate vulkan}. */
public enum Device {
  /** The GPU, unless it is missing, wrong or slower. */
  AUTO,
  CPU,
  /** Or else an exception. */
  GPU;

  static int numberOf(Device device) {
    return TallowException.notNull(device, "the device").ordinal();
  }
}
