package org.tallow.camera;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.graphics.ImageFormat;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.media.Image;
import android.media.ImageReader;
import android.os.Bundle;
import android.os.Handler;
import android.os.HandlerThread;
import android.view.Gravity;
import android.view.Surface;
import android.view.SurfaceHolder;
import android.view.SurfaceView;
import android.widget.LinearLayout;
import android.widget.TextView;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.List;
import org.tallow.Assets;
import org.tallow.Frame;
import org.tallow.Program;
import org.tallow.TallowException;

/** Shows the camera and its label. The camera and the model are used on one thread of their own. */
public final class MainActivity extends Activity implements SurfaceHolder.Callback {
  // Every camera has this size.
  private static final int WIDTH = 640;
  private static final int HEIGHT = 480;

  private final HandlerThread thread = new HandlerThread("camera");
  private Handler handler;
  private SurfaceView preview;
  private TextView caption;
  private ImageReader reader;
  private CameraDevice camera;
  private Classifier classifier;
  private int rotation;

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    thread.start();
    handler = new Handler(thread.getLooper());
    reader = ImageReader.newInstance(WIDTH, HEIGHT, ImageFormat.YUV_420_888, 2);
    reader.setOnImageAvailableListener(new Labeller(), handler);
    preview = new SurfaceView(this);
    preview.getHolder().setFixedSize(WIDTH, HEIGHT);
    preview.getHolder().addCallback(this);
    caption = new TextView(this);
    caption.setTextSize(24);
    caption.setGravity(Gravity.CENTER);
    LinearLayout column = new LinearLayout(this);
    column.setOrientation(LinearLayout.VERTICAL);
    int width = getResources().getDisplayMetrics().widthPixels;
    column.addView(preview, width, width * WIDTH / HEIGHT);
    column.addView(caption);
    setContentView(column);
    if (!mayUseCamera()) requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
  }

  private boolean mayUseCamera() {
    return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
  }

  @Override
  public void onRequestPermissionsResult(int request, String[] names, int[] results) {
    if (mayUseCamera()) {
      recreate();
    } else {
      show("Allow the camera in this app's settings.");
    }
  }

  @Override
  public void surfaceCreated(SurfaceHolder holder) {
    if (mayUseCamera()) handler.post(new Opener());
  }

  @Override
  public void surfaceChanged(SurfaceHolder holder, int format, int width, int height) {}

  @Override
  public void surfaceDestroyed(SurfaceHolder holder) {
    handler.post(new Runnable() {
      @Override
      public void run() {
        if (camera != null) camera.close();
      }
    });
  }

  @Override
  protected void onDestroy() {
    handler.post(new Runnable() {
      @Override
      public void run() {
        reader.close();
        if (classifier != null) classifier.close();
      }
    });
    thread.quitSafely();
    super.onDestroy();
  }

  private void show(final String text) {
    runOnUiThread(new Runnable() {
      @Override
      public void run() {
        caption.setText(text);
      }
    });
  }

  private final class Labeller implements ImageReader.OnImageAvailableListener {
    @Override
    public void onImageAvailable(ImageReader images) {
      try (Image image = images.acquireLatestImage()) {
        if (image == null) return;
        Frame.Plane[] planes = new Frame.Plane[3];
        for (int i = 0; i < 3; ++i) {
          Image.Plane own = image.getPlanes()[i];
          planes[i] = new Frame.Plane(own.getBuffer(), own.getRowStride(), own.getPixelStride());
        }
        Frame frame = new Frame(Frame.Format.YUV_601, image.getWidth(), image.getHeight(), rotation, planes);
        String label = classifier.label(frame, image.getTimestamp());
        if (label != null) show(label);
      }
    }
  }

  private final class Opener extends CameraDevice.StateCallback implements Runnable {
    @Override
    public void run() {
      try {
        if (classifier == null) {
          try (Program program = Assets.load(MainActivity.this, "model.tlw");
              InputStream labels = getAssets().open("labels.txt")) {
            classifier = new Classifier(program, labels);
          }
        }
        CameraManager cameras = getSystemService(CameraManager.class);
        String id = cameras.getCameraIdList()[0];
        rotation = cameras.getCameraCharacteristics(id).get(CameraCharacteristics.SENSOR_ORIENTATION);
        cameras.openCamera(id, this, handler);
      } catch (CameraAccessException | IOException | SecurityException | TallowException error) {
        show(error.getMessage());
      }
    }

    @Override
    public void onOpened(CameraDevice device) {
      camera = device;
      try {
        List<Surface> surfaces = Arrays.asList(preview.getHolder().getSurface(), reader.getSurface());
        CaptureRequest.Builder request = device.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
        for (Surface surface : surfaces) request.addTarget(surface);
        device.createCaptureSession(surfaces, new Starter(request.build()), handler);
      } catch (CameraAccessException | IllegalArgumentException error) {
        device.close();
        show(error.getMessage());
      }
    }

    @Override
    public void onDisconnected(CameraDevice device) {
      device.close();
    }

    @Override
    public void onError(CameraDevice device, int error) {
      device.close();
      show("The camera failed, with error " + error + ".");
    }
  }

  private final class Starter extends CameraCaptureSession.StateCallback {
    private final CaptureRequest request;

    Starter(CaptureRequest request) {
      this.request = request;
    }

    @Override
    public void onConfigured(CameraCaptureSession session) {
      try {
        session.setRepeatingRequest(request, null, handler);
      } catch (CameraAccessException | IllegalStateException error) {
        show(error.getMessage());
      }
    }

    @Override
    public void onConfigureFailed(CameraCaptureSession session) {
      show("The camera cannot give such frames.");
    }
  }
}
