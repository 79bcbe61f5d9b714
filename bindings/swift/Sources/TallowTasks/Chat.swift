import CTallowTasks
import Foundation
import Tallow

/// How a reply is written. What is nil is as the model's own files say.
public struct ReplyOptions: Sendable {
  /// 0 takes the likeliest token.
  public var temperature: Float
  public var maxTokens: Int?
  public var seed: UInt64?
  /// The reply is JSON that fits it, unless it is cut short.
  public var jsonSchema: String?
  public var topK: Int?
  public var topP: Float?
  public var minP: Float?
  public var repetitionPenalty: Float?
  public var presencePenalty: Float = 0
  public var frequencyPenalty: Float = 0
  /// The reply ends before the first of these.
  public var stop: [String] = []

  public init(
    temperature: Float = 0.7, maxTokens: Int? = nil, seed: UInt64? = nil, jsonSchema: String? = nil
  ) {
    (self.temperature, self.maxTokens) = (temperature, maxTokens)
    (self.seed, self.jsonSchema) = (seed, jsonSchema)
  }
}

/// A conversation with a language model. A second call at the same time throws.
public final class Chat: @unchecked Sendable {
  /// Why a reply has ended.
  public enum Ending: Int32, Sendable {
    case unfinished, complete, maxTokens, stopString, contextFull, cancelled
  }

  private let handle: OpaquePointer
  private let program: Program

  public init(
    _ program: Program, system: String? = nil, threads: Int = 0, device: Device = .auto
  ) throws {
    var created: OpaquePointer?
    try CTexts.with { texts in
      var options = tallow_chat_options(
        struct_size: MemoryLayout<tallow_chat_options>.size, threads: Int32(clamping: threads),
        system: texts.add(system), device: device.rawValue)
      try check(tallow_chat_create(program.handle, &options, &created))
    }
    self.handle = created!
    self.program = program
  }

  deinit { tallow_chat_free(handle) }

  public var device: DeviceInfo {
    get throws { try DeviceInfo { tallow_chat_device(handle, $0) } }
  }

  /// Gives the whole reply, and each piece to `show` as it comes.
  @discardableResult
  public func reply(
    _ text: String, _ options: ReplyOptions = ReplyOptions(), show: (String) -> Void = { _ in }
  ) throws -> String {
    try begin(text, options)
    var whole = ""
    var piece = tallow_text()
    while true {
      try check(tallow_chat_next(handle, &piece))
      if piece.data == nil { return whole }
      guard piece.size > 0 else { continue }
      let own = string(of: piece)
      whole += own
      show(own)
    }
  }

  private func begin(_ text: String, _ given: ReplyOptions) throws {
    var options = tallow_reply_defaults()
    options.temperature = given.temperature
    options.top_k = given.topK.map { Int32(clamping: $0) } ?? options.top_k
    options.top_p = given.topP ?? options.top_p
    options.min_p = given.minP ?? options.min_p
    options.repetition_penalty = given.repetitionPenalty ?? options.repetition_penalty
    options.presence_penalty = given.presencePenalty
    options.frequency_penalty = given.frequencyPenalty
    options.max_tokens = max(given.maxTokens ?? Int.max, 0)
    try CTexts.with { texts in
      options.json_schema = texts.add(given.jsonSchema)
      try given.stop.map(texts.add).withUnsafeBufferPointer { stops in
        try withUnsafePointer(to: given.seed ?? 0) { (bits: UnsafePointer<UInt64>) in
          (options.stops, options.stop_count) = (stops.baseAddress, stops.count)
          options.seed = given.seed == nil ? nil : bits
          try check(tallow_chat_begin(handle, text, text.utf8.count, &options))
        }
      }
    }
  }

  /// Of the latest reply.
  public var ending: Ending {
    get throws {
      var info = tallow_chat_info()
      try check(tallow_chat_describe(handle, &info))
      return Ending(rawValue: info.ending) ?? .complete
    }
  }

  /// From any thread: ends the reply soon. What it has given stays in the conversation.
  public func cancel() { tallow_chat_cancel(handle) }

  /// The log-probability of each token but the first. The conversation stays.
  public func score(_ tokens: [Int32]) throws -> [Float] {
    var scores = [Float](repeating: 0, count: max(tokens.count - 1, 0))
    try check(tallow_chat_score(handle, tokens, tokens.count, &scores))
    return scores
  }

  /// Forgets all but the system message.
  public func reset() throws { try check(tallow_chat_reset(handle)) }

  /// Only its owner can read the file.
  public func save(to file: URL) throws { try check(tallow_chat_save(handle, file.path)) }

  public func restore(from file: URL) throws { try check(tallow_chat_restore(handle, file.path)) }
}
