import CTallowTasks
import Foundation
import Tallow

/// Gives the ids and the text that the library `tokenizers` does. Threads may share it.
public final class Tokenizer: @unchecked Sendable {
  private let handle: OpaquePointer

  /// Of a tokenizer.json.
  public init(contentsOf file: URL) throws {
    var created: OpaquePointer?
    try check(tallow_tokenizer_load(file.path, &created))
    handle = created!
  }

  public init(_ program: Program) throws {
    var created: OpaquePointer?
    try withExtendedLifetime(program) { try check(tallow_tokenizer_create(program.handle, &created)) }
    handle = created!
  }

  deinit { tallow_tokenizer_free(handle) }

  public func encode(_ text: String) throws -> [Int32] {
    var ids: UnsafeMutablePointer<Int32>?
    var count = 0
    try check(tallow_tokenizer_encode(handle, text, text.utf8.count, &ids, &count))
    defer { tallow_tasks_free(ids) }
    return Array(UnsafeBufferPointer(start: ids, count: count))
  }

  /// Leaves out special tokens.
  public func decode(_ ids: [Int32]) throws -> String {
    var text: UnsafeMutablePointer<CChar>?
    var size = 0
    try check(tallow_tokenizer_decode(handle, ids, ids.count, &text, &size))
    defer { tallow_tasks_free(text) }
    return string(of: tallow_text(data: text, size: size))
  }
}
