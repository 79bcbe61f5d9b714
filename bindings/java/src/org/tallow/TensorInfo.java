package org.tallow;

import java.util.Arrays;

/** What a method takes or gives in one place, or a state. */
public final class TensorInfo {
  private final String name;
  private final Type type;
  private final long[] shape;
  private final float scale;
  private final int zeroPoint;
  private final boolean mutated;

  // Called from jni.cc.
  TensorInfo(byte[] name, int type, long[] shape, float scale, int zeroPoint, boolean mutated) {
    this.name = Native.decode(name);
    this.type = Type.values()[type];
    this.shape = shape;
    this.scale = scale;
    this.zeroPoint = zeroPoint;
    this.mutated = mutated;
  }

  public String getName() {
    return name;
  }

  public Type getType() {
    return type;
  }

  /** It has -1 where the size varies. */
  public long[] getShape() {
    return shape.clone();
  }

  /** Unless it is 0, an int8 element q stands for (q - zeroPoint) * scale. */
  public float getScale() {
    return scale;
  }

  public int getZeroPoint() {
    return zeroPoint;
  }

  /** Whether this is an input or a state that the model writes to. */
  public boolean isMutated() {
    return mutated;
  }

  @Override
  public String toString() {
    return name + ": " + type + " " + Arrays.toString(shape);
  }
}
