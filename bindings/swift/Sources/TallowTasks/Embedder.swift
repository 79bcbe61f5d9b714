import CTallowTasks
import Foundation
import Tallow

/// Turns texts into vectors. A second call at the same time throws.
public final class Embedder: @unchecked Sendable {
  private let handle: OpaquePointer
  private let program: Program

  public init(_ program: Program, threads: Int = 0, device: Device = .auto) throws {
    var created: OpaquePointer?
    try check(
      tallow_embedder_create_on(program.handle, Int32(clamping: threads), device.rawValue, &created))
    self.handle = created!
    self.program = program
  }

  deinit { tallow_embedder_free(handle) }

  public var device: DeviceInfo {
    get throws { try DeviceInfo { tallow_embedder_device(handle, $0) } }
  }

  /// A vector for each text, truncated, pooled and normalized as the model's files say.
  public func embed(_ texts: [String]) throws -> [[Float]] {
    let width = tallow_embedder_width(handle)
    var numbers = [Float](repeating: 0, count: width * texts.count)
    try CTexts.with { copies in
      let views = texts.map { tallow_text(data: copies.add($0), size: $0.utf8.count) }
      try check(tallow_embedder_embed(handle, views, views.count, &numbers))
    }
    return texts.indices.map { Array(numbers[$0 * width..<($0 + 1) * width]) }
  }
}
