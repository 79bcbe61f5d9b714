import android.os.ParcelFileDescriptor;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import org.tallow.Frame;
import org.tallow.Program;
import org.tallow.camera.Classifier;

/** Gives the camera app's classifier the frame of test/bindings/models.py, as Android would. */
public class Camera {
  public static void main(String[] arguments) throws IOException {
    String folder = arguments[0];
    try (RandomAccessFile model = new RandomAccessFile(folder + "/model.tlw", "r");
        FileChannel cat = new FileInputStream(folder + "/cat.yuv").getChannel();
        Program program = Program.load(model.getFD(), 0, model.length());
        Classifier classifier = new Classifier(program, new FileInputStream(folder + "/labels.txt"))) {
      ByteBuffer bytes = cat.map(FileChannel.MapMode.READ_ONLY, 0, cat.size());
      Frame frame = new Frame(Frame.Format.YUV_601, 300, 450, 90, new Frame.Plane(bytes, 300, 1),
          new Frame.Plane(bytes.position(300 * 450), 300, 2),
          new Frame.Plane(bytes.position(300 * 450 + 1), 300, 2));
      for (long milliseconds : new long[] {0, 33, 100})
        System.out.println(classifier.label(frame, milliseconds * 1_000_000));
    }
    System.out.println(ParcelFileDescriptor.closed + " of " + ParcelFileDescriptor.opened + " closed");
  }
}
