import org.tallow.Device;
import org.tallow.Executor;
import org.tallow.Program;
import org.tallow.Tensor;

/** Prints what a model runs on, and its first result, for each choice of a device. */
public class Devices {
  public static void main(String[] arguments) {
    for (Device device : Device.values()) {
      try (Program program = Program.load(arguments[0]);
          Executor executor = new Executor(program, device)) {
        float result = executor.invoke(Tensor.of(new float[] {1, 2}, 1, 2))[0].toFloatArray()[0];
        System.out.println(executor.device().kind + " " + executor.device().name + " " + result);
      }
    }
  }
}
