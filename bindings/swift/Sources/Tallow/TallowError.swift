import CTallow
import Foundation

/// Any failure. The message says what happened, the likely cause, and what to do.
public struct TallowError: LocalizedError, CustomStringConvertible {
  /// One of the numbers in docs/errors.md.
  public let code: Int
  public let description: String

  public var errorDescription: String? { description }

  package static func badCall(_ what: String, fix: String) -> TallowError {
    TallowError(
      code: 7,
      description: "\(what)\n  cause: the calling code passed a wrong argument\n  fix:   \(fix)")
  }
}

package func check(_ error: OpaquePointer?) throws {
  guard let error else { return }
  defer { tallow_error_free(error) }
  throw TallowError(
    code: Int(tallow_error_code(error)), description: String(cString: tallow_error_message(error)))
}
