import Foundation
import Tallow
import TallowTasks
import XCTest

/// On the files that test/bindings/task_models.py writes.
final class TasksTests: XCTestCase {
  private func file(_ name: String) -> URL {
    URL(fileURLWithPath: ProcessInfo.processInfo.environment["TALLOW_TEST_MODELS"]!)
      .appendingPathComponent(name)
  }

  private func expected(_ name: String) throws -> String {
    String(decoding: try Data(contentsOf: file(name + ".expected")), as: UTF8.self)
  }

  func testChat() throws {
    let program = try Program(contentsOf: file("chat.tlw"))
    let chat = try Chat(program, system: "Be brief.")
    let greedy = ReplyOptions(temperature: 0, maxTokens: 12)
    try chat.save(to: file("swift.state"))
    var shown = ""
    XCTAssertEqual(try chat.reply("H\u{e9} \u{1f600}", greedy) { shown += $0 }, try expected("reply"))
    XCTAssertEqual(shown, try expected("reply"))
    XCTAssertEqual(try chat.ending, .maxTokens)
    try chat.restore(from: file("swift.state"))
    XCTAssertEqual(try chat.reply("H\u{e9} \u{1f600}", greedy), shown)
    var held = ReplyOptions(seed: 1, jsonSchema: #"{"const": "one two"}"#)
    held.stop = ["never", " two"]
    XCTAssertEqual(try chat.reply("?", held).trimmingCharacters(in: .whitespaces), "\"one")
    try chat.reply("?") { _ in chat.cancel() }
    XCTAssertEqual(try chat.ending, .cancelled)

    let tokenizer = try Tokenizer(program)
    let ids = try tokenizer.encode("a\0\u{1f600}")
    XCTAssertEqual(try tokenizer.decode(ids), "a\0\u{1f600}")
    XCTAssertEqual(try chat.score(ids).reduce(0, +), Float(try expected("score"))!, accuracy: 1e-3)
    XCTAssertThrowsError(try Embedder(program))
  }

  func testEmbedder() throws {
    let vectors = try Embedder(Program(contentsOf: file("embedder.tlw"))).embed(["a", "H\u{e9} there"])
    XCTAssertEqual(vectors[1][5], Float(try expected("vector"))!, accuracy: 1e-4)
  }

  func testTranscriber() throws {
    let transcriber = try Transcriber(Program(contentsOf: file("whisper.tlw")), language: "en")
    let segments = try transcriber.transcribe(file("speech.wav"))
    XCTAssertEqual(segments.map(\.text), [try expected("speech")])
    let silence = [Float](repeating: 0, count: 16_000)
    XCTAssertEqual(try transcriber.feed(silence, channels: 2) + transcriber.finish(), [])
  }
}
