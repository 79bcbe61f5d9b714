import CTallow
import Foundation

/// What a method takes or gives in one place, or a state.
public struct TensorInfo: Sendable {
  public let name: String
  public let type: ElementType
  /// Nil where the size varies.
  public let shape: [Int?]
  /// Unless it is 0, an int8 element q stands for (q - zeroPoint) * scale.
  public let scale: Float
  public let zeroPoint: Int
  /// Whether this is an input or a state that the model writes to.
  public let isMutated: Bool
}

/// A verified model. Any number of threads may share it.
///
/// With a `cacheDirectory`, packed weights are kept there, so that the next start is quicker.
public final class Program: @unchecked Sendable {
  package let handle: OpaquePointer
  private let bytes: AnyTensor?

  private typealias Loader = (
    UnsafePointer<tallow_program_options>, UnsafeMutablePointer<OpaquePointer?>
  ) -> OpaquePointer?

  private init(bytes: AnyTensor?, cacheDirectory: URL?, load: Loader) throws {
    let folder = cacheDirectory.flatMap { strdup($0.path) }
    defer { free(folder) }
    var options = tallow_program_options()
    options.struct_size = MemoryLayout.size(ofValue: options)
    options.cache_dir = UnsafePointer(folder)
    var loaded: OpaquePointer?
    try check(load(&options, &loaded))
    self.handle = loaded!
    self.bytes = bytes
  }

  /// In the platform's cache folder, or nil if that cannot be written to.
  public static var defaultCacheDirectory: URL? {
    let files = FileManager.default
    guard
      let caches = try? files.url(
        for: .cachesDirectory, in: .userDomainMask, appropriateFor: nil, create: true),
      files.isWritableFile(atPath: caches.path)
    else { return nil }
    return caches.appendingPathComponent("tallow-packed")
  }

  /// Maps the file, which must not be written to afterwards.
  public convenience init(
    contentsOf file: URL, cacheDirectory: URL? = Program.defaultCacheDirectory
  ) throws {
    try self.init(bytes: nil, cacheDirectory: cacheDirectory) {
      tallow_program_load(file.path, $0, $1)
    }
  }

  /// Copies the data. It has no cache by default, as the app may have decrypted it.
  public convenience init(data: Data, cacheDirectory: URL? = nil) throws {
    let copy = try Tensor<UInt8>(shape: [data.count])
    copy.withUnsafeMutableBufferPointer { _ = data.copyBytes(to: $0) }
    try self.init(bytes: copy, cacheDirectory: cacheDirectory) {
      tallow_program_load_buffer(copy.view.data, data.count, $0, $1)
    }
  }

  deinit { tallow_program_free(handle) }

  public func inputs(of method: String = "forward") throws -> [TensorInfo] {
    try describe(counts(of: method).input_count) { tallow_program_input(handle, method, $0, $1) }
  }

  public func outputs(of method: String = "forward") throws -> [TensorInfo] {
    try describe(counts(of: method).output_count) { tallow_program_output(handle, method, $0, $1) }
  }

  public func methods() throws -> [String] {
    try (0..<counts().method_count).map { index in
      var name: UnsafePointer<CChar>?
      try check(tallow_program_method_name(handle, index, &name))
      return String(cString: name!)
    }
  }

  public func metadata() throws -> [String: String] {
    try (0..<counts().metadata_count).reduce(into: [:]) { all, index in
      var entry = tallow_metadata()
      try check(tallow_program_metadata(handle, index, &entry))
      let bytes = UnsafeRawBufferPointer(start: entry.value, count: entry.value_size)
      all[String(cString: entry.key)] = String(decoding: bytes, as: UTF8.self)
    }
  }

  /// Those that are not mutated are replaceable weights.
  public func states() throws -> [TensorInfo] {
    try describe(counts().state_count) { tallow_program_state(handle, $0, $1) }
  }

  private func counts() throws -> tallow_program_info {
    var info = tallow_program_info()
    try check(tallow_program_describe(handle, &info))
    return info
  }

  func counts(of method: String) throws -> tallow_method_info {
    var info = tallow_method_info()
    try check(tallow_program_method(handle, method, &info))
    return info
  }

  private func describe(
    _ count: Int, read: (Int, UnsafeMutablePointer<tallow_tensor_info>) -> OpaquePointer?
  ) throws -> [TensorInfo] {
    try (0..<count).map { index in
      var info = tallow_tensor_info()
      try check(read(index, &info))
      return TensorInfo(
        name: String(cString: info.name), type: ElementType(rawValue: info.type)!,
        shape: sizes(info.sizes, rank: info.rank).map { $0 < 0 ? nil : $0 }, scale: info.scale,
        zeroPoint: Int(info.zero_point), isMutated: info.is_mutated != 0)
    }
  }
}
