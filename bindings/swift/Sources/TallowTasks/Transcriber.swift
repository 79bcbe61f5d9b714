import CTallowTasks
import Foundation
import Tallow

/// A stretch of speech. Its times are seconds from the start of the recording.
public struct Segment: Sendable, Equatable {
  public let text: String
  public let start: Double
  public let end: Double
  public let language: String
}

/// Turns speech into text. A second call at the same time throws.
public final class Transcriber: @unchecked Sendable {
  private let handle: OpaquePointer
  private let program: Program

  /// The language is a code such as "de". Without one, it is detected in each recording.
  public init(
    _ program: Program, threads: Int = 0, language: String? = nil, translates: Bool = false,
    device: Device = .auto
  ) throws {
    var created: OpaquePointer?
    try CTexts.with { texts in
      var options = tallow_transcriber_options(
        struct_size: MemoryLayout<tallow_transcriber_options>.size,
        threads: Int32(clamping: threads), language: texts.add(language),
        translates: translates ? 1 : 0, device: device.rawValue)
      try check(tallow_transcriber_create(program.handle, &options, &created))
    }
    self.handle = created!
    self.program = program
  }

  deinit { tallow_transcriber_free(handle) }

  public var device: DeviceInfo {
    get throws { try DeviceInfo { tallow_transcriber_device(handle, $0) } }
  }

  /// Of a WAV, AIFF, FLAC or MP3 file.
  public func transcribe(_ file: URL) throws -> [Segment] {
    try check(tallow_transcriber_open(handle, file.path))
    return try collect()
  }

  /// Adds interleaved samples from -1 to 1, and gives the segments that are now certain.
  public func feed(_ samples: [Float], rate: Int = 16_000, channels: Int = 1) throws -> [Segment] {
    guard channels > 0, samples.count % channels == 0 else {
      throw TallowError.badCall("the samples are no whole frames", fix: "give one for each channel")
    }
    try check(
      tallow_transcriber_feed(
        handle, samples, samples.count / channels, Int32(clamping: rate), Int32(clamping: channels)))
    return try collect()
  }

  /// Ends the recording, and gives the rest of its segments.
  public func finish() throws -> [Segment] {
    try check(tallow_transcriber_finish(handle))
    return try collect()
  }

  /// From any thread: makes the work on this recording throw soon.
  public func cancel() { tallow_transcriber_cancel(handle) }

  private func collect() throws -> [Segment] {
    var segments: [Segment] = []
    var next = tallow_segment()
    while true {
      try check(tallow_transcriber_next(handle, &next))
      if next.text.data == nil { return segments }
      segments.append(
        Segment(
          text: string(of: next.text), start: next.start, end: next.end,
          language: String(cString: next.language)))
    }
  }
}
