import CTallow
import Foundation

/// The memory, state and threads for running a program. A second call at the same time throws.
public final class Executor: @unchecked Sendable {
  private let handle: OpaquePointer
  private let program: Program

  /// 0 threads means one for each fast core. The limit is the most bytes that it may allocate, with
  /// the weights that it packs, and 0 means none. Without a seed, it has random numbers of its own.
  public init(
    _ program: Program, threads: Int = 0, memoryLimit: UInt64 = 0, seed: UInt64? = nil,
    device: Device = .auto
  ) throws {
    var options = tallow_executor_options()
    options.struct_size = MemoryLayout.size(ofValue: options)
    options.threads = Int32(clamping: threads)
    options.memory_limit = memoryLimit
    options.device = device.rawValue
    var created: OpaquePointer?
    try withUnsafePointer(to: seed ?? 0) { (bits: UnsafePointer<UInt64>) in
      options.seed = seed == nil ? nil : bits
      try check(tallow_executor_create(program.handle, &options, &created))
    }
    self.handle = created!
    self.program = program
  }

  deinit { tallow_executor_free(handle) }

  public var device: DeviceInfo {
    get throws { try DeviceInfo { tallow_executor_device(handle, $0) } }
  }

  /// Runs "forward", for a model with one output.
  public func callAsFunction<Element>(_ inputs: AnyTensor...) throws -> Tensor<Element> {
    let count = try program.counts(of: "forward").output_count
    guard count == 1 else {
      throw TallowError.badCall("the model has \(count) outputs", fix: "call run, which gives all")
    }
    return try run(inputs)[0].typed()
  }

  /// Inputs that the model changes are written back.
  public func run(_ inputs: [AnyTensor], method: String = "forward") throws -> [AnyTensor] {
    let count = try program.counts(of: method).output_count
    var outputs = [tallow_tensor](repeating: tallow_tensor(), count: count)
    try withExtendedLifetime((self, inputs)) {
      try check(
        tallow_executor_run(handle, method, inputs.map(\.view), inputs.count, &outputs, count))
    }
    return outputs.map(AnyTensor.adopt)
  }

  /// Puts the model's state back to its initial values. Replaceable weights stay as they are.
  public func reset() throws { try check(tallow_executor_reset(handle)) }

  /// A copy.
  public func getState(_ name: String) throws -> AnyTensor {
    var copy = tallow_tensor()
    try check(tallow_executor_get_state(handle, name, &copy))
    return AnyTensor.adopt(copy)
  }

  /// Copies a tensor of the state's type and shape.
  public func setState(_ name: String, _ tensor: AnyTensor) throws {
    try withExtendedLifetime(tensor) {
      try check(tallow_executor_set_state(handle, name, [tensor.view]))
    }
  }

  /// Without names, it saves all. A name may have * and ? in it.
  public func saveState(to file: URL, names: [String]? = nil) throws {
    guard let names else { return try check(tallow_executor_save_state(handle, file.path, nil, 0)) }
    let texts = names.map { strdup($0) }
    defer { texts.forEach { free($0) } }
    try check(
      tallow_executor_save_state(handle, file.path, texts.map { UnsafePointer($0) }, names.count))
  }

  /// Sets the state that the file holds, and keeps the rest.
  public func loadState(from file: URL) throws {
    try check(tallow_executor_load_state(handle, file.path))
  }

  /// Gives back the working memory of earlier runs, and keeps the state.
  public func trim() throws { try check(tallow_executor_trim(handle)) }

  /// From any thread: makes the run in progress throw soon.
  public func cancel() { tallow_executor_cancel(handle) }
}
