import CTallow

/// The memory, state and threads for running a program. A second call at the same time throws.
public final class Executor: @unchecked Sendable {
  private let handle: OpaquePointer
  private let program: Program

  /// 0 threads means one for each fast core. The limit is the most bytes that it may allocate, with
  /// the weights that it packs, and 0 means none. Without a seed, it has random numbers of its own.
  public init(
    _ program: Program, threads: Int = 0, memoryLimit: UInt64 = 0, seed: UInt64? = nil
  ) throws {
    var options = tallow_executor_options()
    options.struct_size = MemoryLayout.size(ofValue: options)
    options.threads = Int32(clamping: threads)
    options.memory_limit = memoryLimit
    var created: OpaquePointer?
    try withUnsafePointer(to: seed ?? 0) { (bits: UnsafePointer<UInt64>) in
      options.seed = seed == nil ? nil : bits
      try check(tallow_executor_create(program.handle, &options, &created))
    }
    self.handle = created!
    self.program = program
  }

  deinit { tallow_executor_free(handle) }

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

  /// Puts the model's state back to its initial values.
  public func reset() throws { try check(tallow_executor_reset(handle)) }

  /// From any thread: makes the run in progress throw soon.
  public func cancel() { tallow_executor_cancel(handle) }
}
