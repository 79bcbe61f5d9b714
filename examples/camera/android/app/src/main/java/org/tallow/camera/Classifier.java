package org.tallow.camera;

import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.tallow.Executor;
import org.tallow.Frame;
import org.tallow.Program;
import org.tallow.Tensor;
import org.tallow.TensorInfo;
import org.tallow.Type;

/** From frames to a label. This is all of the app that is not Android's. */
public final class Classifier implements Closeable {
  private static final float[] MEAN = {0.485f, 0.456f, 0.406f};
  private static final float[] STD = {0.229f, 0.224f, 0.225f};
  // More would only drain the battery.
  private static final long NANOSECONDS_PER_FRAME = 100_000_000;

  private final List<String> labels = new ArrayList<>();
  private final TensorInfo input;
  private final Tensor[] inputs;
  private final Tensor[] outputs;
  private final Executor executor;
  private long nextTime = Long.MIN_VALUE;

  /** The labels are lines of UTF-8, one for each of the model's chances. */
  public Classifier(Program program, InputStream labelLines) throws IOException {
    BufferedReader lines = new BufferedReader(new InputStreamReader(labelLines, StandardCharsets.UTF_8));
    for (String line; (line = lines.readLine()) != null;) labels.add(line);
    long[] chances = program.getOutputs().get(0).getShape();
    if (chances[chances.length - 1] != labels.size())
      throw new IOException("the labels are not this model's: export both again");
    input = program.getInputs().get(0);
    inputs = new Tensor[] {Tensor.allocate(input.getType(), input.getShape())};
    outputs = new Tensor[] {Tensor.allocate(Type.FLOAT32, chances)};
    executor = new Executor(program);
  }

  /** The likeliest label with its chance, or null for a frame that comes too soon after the last. */
  public String label(Frame frame, long nanoseconds) {
    if (nanoseconds < nextTime) return null;
    nextTime = nanoseconds + NANOSECONDS_PER_FRAME;
    frame.writeTo(inputs[0], MEAN, STD, input);
    executor.run("forward", inputs, outputs);
    FloatBuffer chances = outputs[0].getBuffer().asFloatBuffer();
    int best = 0;
    for (int i = 1; i < labels.size(); ++i) {
      if (chances.get(i) > chances.get(best)) best = i;
    }
    return labels.get(best) + " " + Math.round(100 * chances.get(best)) + "%";
  }

  @Override
  public void close() {
    executor.close();
  }
}
