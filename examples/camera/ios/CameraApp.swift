import AVFoundation
import SwiftUI
import Tallow

/// Shows the camera and its label.
@main
struct CameraApp: App {
  @StateObject private var camera = Camera()

  var body: some Scene {
    WindowGroup {
      VStack {
        Preview(session: camera.session)
        Text(camera.caption).font(.title).padding()
      }
      .onAppear { camera.start() }
    }
  }
}

/// The camera and the model are used on one queue of their own.
final class Camera: NSObject, ObservableObject, AVCaptureVideoDataOutputSampleBufferDelegate {
  @Published var caption = ""
  let session = AVCaptureSession()
  private let queue = DispatchQueue(label: "camera")
  private var classifier: Classifier?

  func start() {
    AVCaptureDevice.requestAccess(for: .video) { isAllowed in
      guard isAllowed else { return self.show("Allow the camera in this app's settings.") }
      self.queue.async {
        do { try self.open() } catch { self.show(error.localizedDescription) }
      }
    }
  }

  private func open() throws {
    guard classifier == nil else { return }
    guard let device = AVCaptureDevice.default(for: .video) else { return show("There is no camera.") }
    classifier = try Classifier(folder: Bundle.main.bundleURL)
    let output = AVCaptureVideoDataOutput()
    output.videoSettings = [
      kCVPixelBufferPixelFormatTypeKey as String: kCVPixelFormatType_420YpCbCr8BiPlanarFullRange
    ]
    output.setSampleBufferDelegate(self, queue: queue)
    session.sessionPreset = .vga640x480
    session.addInput(try AVCaptureDeviceInput(device: device))
    session.addOutput(output)
    session.startRunning()
  }

  func captureOutput(
    _ output: AVCaptureOutput, didOutput sample: CMSampleBuffer, from connection: AVCaptureConnection
  ) {
    guard let buffer = sample.imageBuffer, let classifier else { return }
    do {
      // The sensor lies on its side when the phone is upright.
      let label = try Frame.with(buffer, rotation: 90) {
        try classifier.label($0, at: sample.presentationTimeStamp.seconds)
      }
      if let label { show(label) }
    } catch {
      show(error.localizedDescription)
    }
  }

  private func show(_ text: String) {
    DispatchQueue.main.async { self.caption = text }
  }
}

struct Preview: UIViewRepresentable {
  final class Screen: UIView {
    override class var layerClass: AnyClass { AVCaptureVideoPreviewLayer.self }
  }

  let session: AVCaptureSession

  func makeUIView(context: Context) -> Screen {
    let screen = Screen()
    (screen.layer as? AVCaptureVideoPreviewLayer)?.session = session
    return screen
  }

  func updateUIView(_ screen: Screen, context: Context) {}
}
