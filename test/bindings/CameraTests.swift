// test_swift.py puts this and the camera app's classifier among the package's tests.
import Foundation
import Tallow
import XCTest

final class CameraTests: XCTestCase {
  func testItLabelsACat() throws {
    let folder = URL(
      fileURLWithPath: try XCTUnwrap(ProcessInfo.processInfo.environment["TALLOW_TEST_MODELS"]))
    let classifier = try Classifier(folder: folder)
    try Data(contentsOf: folder.appendingPathComponent("cat.yuv")).withUnsafeBytes { bytes in
      let planes = [
        Frame.Plane(bytes, rowStride: 300, pixelStride: 1),
        Frame.Plane(.init(rebasing: bytes[(300 * 450)...]), rowStride: 300, pixelStride: 2),
      ]
      let frame = Frame(.yuv601, width: 300, height: 450, rotation: 90, planes: planes)
      let label = try XCTUnwrap(classifier.label(frame, at: 0))
      XCTAssertTrue(label.contains(" cat ") || label.hasPrefix("tabby "), label)
      XCTAssertNil(try classifier.label(frame, at: 0.03))
      XCTAssertEqual(try classifier.label(frame, at: 0.1), label)
      let tall = Frame(.yuv601, width: 300, height: 452, planes: planes)
      XCTAssertThrowsError(try classifier.label(tall, at: 1))
    }
  }
}
