import java.io.File;
import java.io.IOException;
import java.util.Scanner;
import org.tallow.Executor;
import org.tallow.Program;
import org.tallow.Tensor;

/** Reads a digit from 64 numbers in a text file: java Predict digits.tlw seven.txt */
public final class Predict {
  public static void main(String[] arguments) throws IOException {
    float[] pixels = new float[64];
    try (Scanner text = new Scanner(new File(arguments[1]))) {
      for (int i = 0; i < pixels.length; ++i) pixels[i] = text.nextInt();
    }
    try (Program program = Program.load(arguments[0]); Executor executor = new Executor(program)) {
      float[] chances = executor.invoke(Tensor.of(pixels, 1, 1, 8, 8))[0].toFloatArray();
      int digit = 0;
      for (int i = 0; i < chances.length; ++i) {
        if (chances[i] > chances[digit]) digit = i;
      }
      System.out.println(digit);
    }
  }
}
