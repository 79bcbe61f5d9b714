import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.io.FileDescriptor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.junit.Rule;
import org.junit.Test;
import org.junit.function.ThrowingRunnable;
import org.junit.rules.TemporaryFolder;
import org.tallow.Executor;
import org.tallow.Frame;
import org.tallow.Program;
import org.tallow.TallowException;
import org.tallow.Tensor;
import org.tallow.TensorInfo;
import org.tallow.Type;

/** test/bindings/test_java.py writes the models, and runs this. */
public class TallowTest {
  @Rule public TemporaryFolder folder = new TemporaryFolder();

  private static Path file(String name) {
    return Paths.get(System.getProperty("models"), name);
  }

  private static Program load(String name) {
    return Program.load(file(name + ".tlw").toString());
  }

  private static Executor methods() {
    try (Program program = load("methods")) {
      return new Executor(program, 2);
    }
  }

  private static float[] floats(String name) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(Files.readAllBytes(file(name)));
    float[] values = new float[bytes.capacity() / 4];
    bytes.order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer().get(values);
    return values;
  }

  private static ByteBuffer direct(int bytes) {
    return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
  }

  private static Tensor pair(float a, float b) {
    return Tensor.of(new float[] {a, b}, 2);
  }

  /** Closes the program before it runs. */
  private static void assertGivesPyTorchsResult(Program program, String name) throws IOException {
    Tensor input = Tensor.of(floats(name + ".input"), program.getInputs().get(0).getShape());
    try (Executor executor = new Executor(program)) {
      program.close();
      System.gc();
      assertArrayEquals(floats(name + ".output"), executor.invoke(input)[0].toFloatArray(), 1e-4f);
    }
  }

  private static void assertFails(int code, String words, ThrowingRunnable action) {
    TallowException error = assertThrows(TallowException.class, action);
    String message = error.getMessage();
    assertEquals(message, code, error.getCode());
    assertTrue(message, message.contains(words));
    assertTrue(message, message.contains("\n  cause: ") && message.contains("\n  fix:   "));
  }

  private static long mappingsOf(Object path) throws IOException {
    return Files.readAllLines(Paths.get("/proc/self/maps"))
        .stream()
        .filter(line -> line.endsWith(path.toString()))
        .count();
  }

  @Test
  public void realModels() throws IOException {
    assertGivesPyTorchsResult(load("digits"), "digits");
    File cache = folder.newFolder();
    for (int start = 0; start < 2; ++start)
      assertGivesPyTorchsResult(Program.load(file("resnet.tlw").toString(), cache), "resnet");
    assertEquals(1, cache.list().length);
  }

  @Test
  public void buffersOfAnyKindAndAlignment() throws IOException {
    byte[] model = Files.readAllBytes(file("digits.tlw"));
    assertGivesPyTorchsResult(Program.load(ByteBuffer.wrap(model)), "digits");
    for (int offset : new int[] {0, 1, 4}) {
      ByteBuffer buffer = direct(model.length + offset);
      buffer.position(offset);
      buffer.slice().put(model);
      assertGivesPyTorchsResult(Program.load(buffer), "digits");
      assertEquals(offset, buffer.position());
    }
    assertFails(2, "empty", () -> Program.load(ByteBuffer.allocate(0)));
  }

  @Test
  public void aModelWithinAnArchiveIsMappedInPlace() throws IOException {
    byte[] model = Files.readAllBytes(file("resnet.tlw"));
    File archive = folder.newFile();
    long offset = 70004;
    Program program;
    FileDescriptor descriptor;
    try (RandomAccessFile file = new RandomAccessFile(archive, "rw")) {
      file.seek(offset);
      file.write(model);
      descriptor = file.getFD();
      assertFails(7, "zipalign", () -> Program.load(descriptor, 2, 100));
      assertFails(7, "has no", () -> Program.load(descriptor, offset, model.length + 1));
      assertFails(7, "has no", () -> Program.load(descriptor, -4, 8));
      assertFails(3, "truncated", () -> Program.load(descriptor, offset, 1000));
      program = Program.load(descriptor, offset, model.length);
    }
    assertFails(1, "closed", () -> Program.load(descriptor, offset, model.length));
    assertTrue(mappingsOf(archive) > 0);
    assertGivesPyTorchsResult(program, "resnet");
    assertEquals(0, mappingsOf(archive));
  }

  @Test
  public void descriptions() {
    try (Program program = load("methods"); Program quantized = load("digits_int8")) {
      assertArrayEquals(new long[] {-1, 2}, program.getInputs().get(0).getShape());
      assertEquals(Type.INT64, program.getOutputs().get(1).getType());
      assertTrue(program.inputsOf("double").get(0).isMutated());
      assertFalse(program.inputsOf("add").get(0).isMutated());
      TensorInfo pixels = quantized.getInputs().get(0);
      assertEquals("pixels: INT8 [1, 1, 8, 8]", pixels.toString());
      assertEquals(16, pixels.getScale() * (127 - pixels.getZeroPoint()), 0.2);
    }
  }

  @Test
  public void shapesTypesAndState() {
    try (Executor executor = methods()) {
      Tensor[] results = executor.invoke(Tensor.of(new float[] {1, 2, 4, 3}, 2, 2));
      assertArrayEquals(new float[] {2, 4, 8, 6}, results[0].toFloatArray(), 0);
      assertArrayEquals(new long[] {1, 0}, results[1].toLongArray());
      Tensor none = Tensor.wrap(direct(0), Type.FLOAT32, 0, 2);
      assertArrayEquals(new long[] {0, 2}, executor.invoke(none)[0].getShape());

      Tensor[] cast = executor.run("cast", pair(0, 200));
      assertArrayEquals(new double[] {0, 200}, cast[0].toDoubleArray(), 0);
      assertArrayEquals(new int[] {0, 200}, cast[2].toIntArray());
      assertEquals((byte) 200, cast[3].getBuffer().get(1));
      assertEquals(ByteBuffer.wrap(new byte[] {0, 1}), cast[4].getBuffer());
      assertEquals(Type.FLOAT16, cast[5].getType());

      executor.run("add", pair(1, 2));
      assertArrayEquals(new float[] {2, 4}, executor.run("add", pair(1, 2))[0].toFloatArray(), 0);
      executor.reset();
      assertArrayEquals(new float[] {1, 2}, executor.run("add", pair(1, 2))[0].toFloatArray(), 0);
    }
  }

  @Test
  public void methodsMetadataAndSavedState() throws IOException {
    try (Program program = load("methods");
        Executor executor = new Executor(program)) {
      assertEquals(5, program.getMethods().size());
      assertTrue(program.getMethods().contains("add"));
      assertEquals("cat\n犬 😀", program.getMetadata().get("labels"));
      assertEquals("[total: FLOAT32 [2]]", program.getStates().toString());

      String path = new File(folder.getRoot(), "état 😀").toString();
      executor.setState("total", pair(5, 7));
      executor.saveState(path, "tot*");
      executor.reset();
      assertArrayEquals(new float[2], executor.getState("total").toFloatArray(), 0);
      executor.loadState(path);
      executor.trim();
      assertArrayEquals(new float[] {6, 9}, executor.run("add", pair(1, 2))[0].toFloatArray(), 0);
      executor.saveState(path);
      assertFails(7, "no state 'sum'", () -> executor.getState("sum"));
      assertFails(7, "null", () -> executor.saveState(path, (String) null));
      assertFails(1, "missing", () -> executor.loadState(path + "missing"));
    }
  }

  @Test
  public void theCallersBuffersAreReadAndWritten() {
    try (Executor executor = methods()) {
      for (int spare : new int[] {0, 16}) {
        ByteBuffer in = direct(8 + spare);
        ByteBuffer out = direct(4 + spare);
        Tensor[] inputs = {Tensor.wrap(in, Type.FLOAT32, 2)};
        Tensor[] outputs = {Tensor.wrap(out, Type.UINT8, 4)};
        in.putFloat(1).putFloat(2);
        executor.run("double", inputs, outputs);
        assertEquals(4, in.getFloat(4), 0);
        assertEquals(6, out.getFloat(0), 0);
        assertEquals("Tensor FLOAT32 []", outputs[0].toString());
      }
      Tensor constant = Tensor.wrap(direct(64).asReadOnlyBuffer().order(ByteOrder.nativeOrder()), Type.FLOAT32, 2);
      Tensor[] one = {pair(1, 2)};
      executor.run("add", constant);
      assertFails(7, "read-only", () -> executor.run("double", constant));
      assertFails(7, "read-only", () -> executor.run("add", one, new Tensor[] {constant}));
      Tensor[] empty = {Tensor.wrap(direct(0), Type.FLOAT32, 0)};
      assertFails(7, "capacity", () -> executor.run("add", one, empty));
      assertFails(7, "room for 0", () -> executor.run("add", one, new Tensor[0]));
    }
  }

  @Test
  public void errorsCarryTheWholeMessage() {
    String path = "no such é 😀.tlw";
    assertFails(1, path, () -> Program.load(path));
    assertFails(7, "zero character", () -> Program.load(file("digits.tlw") + "\0"));
    assertFails(7, "null", () -> Program.load((String) null));
    try (Executor executor = methods()) {
      assertFails(9, "outside its range", () -> executor.invoke(Tensor.allocate(Type.FLOAT32, 9, 2)));
      assertFails(8, "int64", () -> executor.invoke(Tensor.allocate(Type.INT64, 1, 2)));
      assertFails(7, "takes 1 input", () -> executor.invoke());
      assertFails(7, "call one of", () -> executor.run("backward"));
      assertFails(7, "null", () -> executor.invoke((Tensor) null));
    }
    try (Program program = load("digits")) {
      assertFails(6, "limit of 9 bytes", () -> new Executor(program, 1, 9));
    }
    assertFails(7, "do not fill", () -> Tensor.of(new float[3], 2, 2));
    assertFails(7, "cannot have", () -> Tensor.allocate(Type.INT8, -1));
    assertFails(7, "cannot have", () -> Tensor.allocate(Type.INT8, 1L << 40, 1L << 40));
    assertFails(6, "2 GiB", () -> Tensor.allocate(Type.INT8, 1L << 32));
    assertFails(7, "not direct", () -> Tensor.wrap(ByteBuffer.allocate(4), Type.INT8, 4));
    assertFails(7, "byte order", () -> Tensor.wrap(ByteBuffer.allocateDirect(4), Type.INT32, 1));
    assertFails(7, "rewind", () -> Tensor.wrap(direct(4), Type.INT32, 2));
    assertFails(7, "not INT64", () -> pair(1, 2).toLongArray());
  }

  @Test
  public void useAfterCloseAndDoubleClose() {
    Program program = load("methods");
    Executor executor = new Executor(program);
    Tensor result = executor.run("add", pair(1, 2))[0];
    ByteBuffer view = result.getBuffer();
    result.close();
    assertFails(7, "tensor is closed", () -> executor.run("add", result));
    for (int time = 0; time < 2; ++time) {
      program.close();
      executor.close();
      result.close();
    }
    executor.cancel();
    assertFails(7, "program is closed", () -> new Executor(program));
    assertFails(7, "program is closed", program::getInputs);
    assertFails(7, "executor is closed", () -> executor.run("add", pair(1, 2)));
    assertFails(7, "executor is closed", executor::reset);
    assertFails(7, "tensor is closed", result::toFloatArray);
    System.gc();
    assertEquals(2, view.getFloat(4), 0);
  }

  @Test(timeout = 120_000)
  public void cancelAndCloseDuringARun() throws Exception {
    for (int trial = 0; trial < 200; ++trial) {
      Executor executor = methods();
      Tensor steps = Tensor.of(new long[] {Long.MAX_VALUE});
      CompletableFuture<Integer> run = CompletableFuture.supplyAsync(
          () -> assertThrows(TallowException.class, () -> executor.run("endless", steps)).getCode());
      if (trial % 10 == 0) {
        while (!run.isDone()) executor.cancel();
        assertEquals(13, (int) run.get());
        executor.run("add", pair(1, 2));
      }
      // Sometimes before the run, sometimes as it begins, and sometimes within it.
      for (long end = System.nanoTime() + trial * trial * 20; System.nanoTime() < end;) Thread.yield();
      executor.close();
      assertTrue(Arrays.asList(7, 13).contains(run.get()));
    }
  }

  @Test(timeout = 120_000)
  public void whatIsNeverClosedIsFreedInTheEnd() throws IOException {
    Path copy = Files.copy(file("digits.tlw"), folder.getRoot().toPath().resolve("dropped.tlw"));
    new Executor(Program.load(copy.toString()));
    while (mappingsOf(copy) > 0) {
      System.gc();
      load("digits").close();
    }
    assertEquals(0, mappingsOf(copy));
  }

  /** Each is larger than this JVM's heap and its limit for direct buffers. */
  @Test
  public void largeTensorsLieOutsideTheHeapAndLiveAsLongAsTheirViews() throws IOException {
    long count = 40 << 20;
    FloatBuffer view = Tensor.allocate(Type.FLOAT32, count).getBuffer().asFloatBuffer();
    view.put(1 << 20, 7);
    for (int i = 0; i < 20; ++i) Tensor.allocate(Type.FLOAT32, count);
    assertEquals(7, view.get(1 << 20), 0);
    String pages = Files.readAllLines(Paths.get("/proc/self/statm")).get(0).split(" ")[1];
    assertTrue("they are freed", Long.parseLong(pages) * 4096 < 8 * 4 * count);
  }

  @Test
  public void aFrameIsReadWhereItLies() {
    ByteBuffer pixels = direct(10).put(new byte[] {9, 9, 1, 2, 3, 0, 4, 5, 6, 0});
    pixels.position(2);
    Frame frame = new Frame(Frame.Format.BGRA, 2, 1, 270, new Frame.Plane(pixels, 8, 4));
    pixels.put(2, (byte) 7);
    Tensor tensor = Tensor.allocate(Type.FLOAT32, 1, 3, 2, 1);
    float[] mean = {0, 0, 1f / 255};
    float[] std = {1f / 255, 1f / 255, 1f / 255};
    frame.writeTo(tensor, mean, std);
    assertArrayEquals(new float[] {6, 3, 5, 2, 3, 6}, tensor.toFloatArray(), 1e-5f);
    Frame tall = new Frame(Frame.Format.BGRA, 2, 2, 0, new Frame.Plane(pixels, 8, 4));
    assertTrue(assertThrows(TallowException.class, () -> tall.writeTo(tensor, mean, std))
                   .getMessage().contains("does not hold a frame of 2 by 2"));
  }
}
