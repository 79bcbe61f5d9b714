// test/bindings/test_swift.py writes the models, and runs this.
import Foundation
import Tallow
import XCTest

final class TallowTests: XCTestCase {
  func file(_ name: String) throws -> URL {
    let folder = try XCTUnwrap(ProcessInfo.processInfo.environment["TALLOW_TEST_MODELS"])
    return URL(fileURLWithPath: folder).appendingPathComponent(name)
  }

  func floats(_ name: String) throws -> [Float] {
    try Data(contentsOf: file(name)).withUnsafeBytes { Array($0.bindMemory(to: Float.self)) }
  }

  func methods() throws -> Executor {
    try Executor(Program(contentsOf: file("methods.tlw")), threads: 2)
  }

  func assertGivesPyTorchsResult(_ program: Program, _ name: String) throws {
    let input = try Tensor(floats("\(name).input"), shape: program.inputs()[0].shape.map { $0! })
    let output: Tensor<Float> = try Executor(program)(input)
    let expected = try floats("\(name).output")
    XCTAssertEqual(output.shape, [1, expected.count])
    for (got, want) in zip(output.elements, expected) { XCTAssertEqual(got, want, accuracy: 1e-4) }
  }

  func assertFails<T>(_ code: Int, _ words: String, _ action: @autoclosure () throws -> T) {
    XCTAssertThrowsError(try action()) { error in
      XCTAssertEqual((error as? TallowError)?.code, code)
      for part in [words, "\n  cause: ", "\n  fix:   "] {
        XCTAssert(error.localizedDescription.contains(part), "\(error)")
      }
    }
  }

  func testRealModels() throws {
    try assertGivesPyTorchsResult(Program(data: Data(contentsOf: file("digits.tlw"))), "digits")
    let cache = try file("cache")
    try assertGivesPyTorchsResult(
      Program(contentsOf: file("resnet.tlw"), cacheDirectory: cache), "resnet")
    XCTAssertEqual(try FileManager.default.contentsOfDirectory(atPath: cache.path).count, 1)
  }

  func testDevices() throws {
    let program = try Program(contentsOf: file("methods.tlw"))
    XCTAssertEqual(try Executor(program).device.kind, .cpu)
    XCTAssertEqual(try Executor(program, device: .cpu).device.reason, "the caller chose it")
    assertFails(12, "--delegate vulkan", try Executor(program, device: .gpu))
  }

  func testDescriptions() throws {
    let program = try Program(contentsOf: file("methods.tlw"))
    XCTAssertEqual(try program.inputs()[0].shape, [nil, 2])
    XCTAssertEqual(try program.outputs().map(\.type), [.float32, .int64])
    XCTAssert(try program.inputs(of: "double")[0].isMutated)
    let pixels = try Program(contentsOf: file("digits_int8.tlw")).inputs()[0]
    XCTAssertEqual(pixels.name, "pixels")
    XCTAssertEqual(pixels.scale * Float(127 - pixels.zeroPoint), 16, accuracy: 0.2)
  }

  func testShapesTypesAndState() throws {
    let executor = try methods()
    let results = try executor.run([Tensor<Float>([1, 2, 4, 3], shape: [2, 2])])
    XCTAssertEqual(try results[0].typed(Float.self).elements, [2, 4, 8, 6])
    XCTAssertEqual(try results[1].typed(Int64.self).elements, [1, 0])
    XCTAssertEqual(try executor.run([Tensor<Float>(shape: [0, 2])])[0].shape, [0, 2])

    let pair = try Tensor<Float>([0, 100], shape: [2])
    let cast = try executor.run([pair], method: "cast")
    XCTAssertEqual(cast.map(\.type), [.float64, .int64, .int32, .uint8, .bool, .float16])
    XCTAssertEqual(try cast[4].typed(Bool.self).elements, [false, true])
    XCTAssertEqual(try cast[5].typed(Float16.self).elements, [0, 100])

    _ = try executor.run([pair], method: "double")
    XCTAssertEqual(pair.elements, [0, 200])
    let add = { try executor.run([pair], method: "add")[0].typed(Float.self).elements[1] }
    XCTAssertEqual(try [add(), add()], [200, 400])
    try executor.reset()
    XCTAssertEqual(try add(), 200)
  }

  func testErrors() throws {
    let executor = try methods()
    assertFails(1, "missing.tlw", try Program(contentsOf: file("missing.tlw")))
    assertFails(6, "limit", try Executor(Program(contentsOf: file("digits.tlw")), memoryLimit: 9))
    assertFails(2, "empty", try Program(data: Data()))
    assertFails(9, "outside its range", try executor.run([Tensor<Float>(shape: [9, 2])]))
    assertFails(8, "int64", try executor.run([Tensor<Int64>(shape: [1, 2])]))
    assertFails(7, "call one of", try executor.run([], method: "backward"))
    assertFails(7, "2 outputs", try executor(Tensor<Float>(shape: [1, 2])) as Tensor<Float>)
    assertFails(7, "not int8", try Tensor<Float>(shape: []).typed(Int8.self))
    assertFails(7, "do not fill", try Tensor<Float>([1], shape: [2]))
    assertFails(7, "impossible shape", try Tensor<Float>(shape: [-1]))
    assertFails(7, "9 dimensions", try Tensor<Float>(shape: Array(repeating: 1, count: 9)))
  }

  func testCancel() throws {
    let executor = try methods()
    let ended = DispatchSemaphore(value: 0)
    Thread.detachNewThread {
      while ended.wait(timeout: .now() + 0.01) == .timedOut { executor.cancel() }
    }
    assertFails(13, "stopped", try executor.run([Tensor([Int64.max], shape: [])], method: "endless"))
    ended.signal()
  }

  func testMethodsMetadataAndSavedState() throws {
    let program = try Program(contentsOf: file("methods.tlw"))
    XCTAssertEqual(try program.methods().sorted(), ["add", "cast", "double", "endless", "forward"])
    XCTAssertEqual(try program.metadata(), ["labels": "cat\n犬 😀"])
    XCTAssertEqual(try program.states().map(\.name), ["total"])

    let executor = try Executor(program)
    let total = { try XCTUnwrap(executor.getState("total") as? Tensor<Float>) }
    try executor.setState("total", Tensor<Float>([5, 7], shape: [2]))
    try executor.saveState(to: file("total.state"), names: ["tot*"])
    try executor.reset()
    XCTAssertEqual(Array(try total().elements), [0, 0])
    try executor.loadState(from: file("total.state"))
    try executor.trim()
    XCTAssertEqual(Array(try total().elements), [5, 7])
    assertFails(7, "no state 'sum'", try executor.getState("sum"))
  }
}
