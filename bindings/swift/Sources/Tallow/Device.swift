import CTallow

/// What a model runs on. For a GPU, it must be compiled with `--delegate vulkan`.
public enum Device: Int64, Sendable {
  /// The GPU, unless it is missing, wrong or slower.
  case auto
  case cpu
  /// Or else an error.
  case gpu
}

/// What a model runs on, and why. With `auto`, a run may move it to the CPU.
public struct DeviceInfo: Sendable {
  public let kind: Device
  public let name: String
  public let reason: String

  package init(_ describe: (UnsafeMutablePointer<tallow_device_info>) -> OpaquePointer?) throws {
    var info = tallow_device_info()
    try check(describe(&info))
    kind = info.device == TALLOW_GPU ? .gpu : .cpu
    name = String(cString: info.name)
    reason = String(cString: info.reason)
  }
}
