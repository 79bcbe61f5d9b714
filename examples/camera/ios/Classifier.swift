import Foundation
import Tallow

/// From frames to a label. This is all of the app that is not iOS's.
final class Classifier {
  struct WrongLabels: LocalizedError {
    var errorDescription: String? { "the labels are not this model's: export both again" }
  }

  // More would only drain the battery.
  private static let secondsPerFrame = 0.1

  private let labels: [Substring]
  private let pixels: Tensor<Float>
  private let executor: Executor
  private var nextTime = -Double.infinity

  /// The folder has model.tlw, and labels.txt with a line for each of the model's chances.
  init(folder: URL) throws {
    let program = try Program(contentsOf: folder.appendingPathComponent("model.tlw"))
    labels = try String(contentsOf: folder.appendingPathComponent("labels.txt"), encoding: .utf8)
      .split(whereSeparator: \.isNewline)
    guard try program.outputs()[0].shape.last == labels.count else { throw WrongLabels() }
    pixels = try Tensor(shape: program.inputs()[0].shape.map { $0 ?? 1 })
    executor = try Executor(program)
  }

  /// The likeliest label with its chance, or nil for a frame that comes too soon after the last.
  func label(_ frame: Frame, at seconds: Double) throws -> String? {
    guard seconds >= nextTime else { return nil }
    nextTime = seconds + Self.secondsPerFrame
    try frame.write(to: pixels, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225])
    let chances: Tensor<Float> = try executor(pixels)
    return zip(labels, chances.elements).max { $0.1 < $1.1 }.map {
      "\($0.0) " + String(format: "%.0f%%", 100 * $0.1)
    }
  }
}
