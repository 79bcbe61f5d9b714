import CTallowTasks
import Foundation

func string(of text: tallow_text) -> String {
  String(decoding: UnsafeRawBufferPointer(start: text.data, count: text.size), as: UTF8.self)
}

/// Keeps copies of texts for C, each with a zero after it, as long as it lives.
final class CTexts {
  private var copies: [UnsafeMutablePointer<CChar>] = []

  deinit { copies.forEach { $0.deallocate() } }

  func add(_ text: String?) -> UnsafePointer<CChar>? {
    guard let bytes = text?.utf8CString else { return nil }
    let copy = UnsafeMutableBufferPointer<CChar>.allocate(capacity: bytes.count)
    _ = copy.initialize(from: bytes)
    copies.append(copy.baseAddress!)
    return UnsafePointer(copy.baseAddress)
  }

  static func with<Result>(_ body: (CTexts) throws -> Result) rethrows -> Result {
    let texts = CTexts()
    return try withExtendedLifetime(texts) { try body(texts) }
  }
}
