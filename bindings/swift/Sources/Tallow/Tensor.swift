import CTallow

/// Contiguous elements of some type, in memory that Tallow uses in place.
public class AnyTensor {
  var view: tallow_tensor

  init(owning view: tallow_tensor) { self.view = view }
  deinit { tallow_tensor_free(view.data) }

  public var type: ElementType { ElementType(rawValue: view.type)! }
  public var shape: [Int] { sizes(view.sizes, rank: view.rank) }
  public var count: Int { shape.reduce(1, *) }

  /// The same tensor, if it has this type.
  public func typed<Element>(_: Element.Type = Element.self) throws -> Tensor<Element> {
    if let tensor = self as? Tensor<Element> { return tensor }
    throw TallowError.badCall(
      "the tensor holds \(type), not \(Element.elementType)", fix: "read it as that type")
  }

  static func adopt(_ view: tallow_tensor) -> AnyTensor {
    switch ElementType(rawValue: view.type)! {
    case .float32: Tensor<Float>(owning: view)
    case .float64: Tensor<Double>(owning: view)
    case .float16: Tensor<Half>(owning: view)
    case .bfloat16: Tensor<BFloat16>(owning: view)
    case .int64: Tensor<Int64>(owning: view)
    case .int32: Tensor<Int32>(owning: view)
    case .int16: Tensor<Int16>(owning: view)
    case .int8: Tensor<Int8>(owning: view)
    case .uint8: Tensor<UInt8>(owning: view)
    case .bool: Tensor<Bool>(owning: view)
    }
  }
}

/// A reference type, as a model may write to its inputs.
public final class Tensor<Element: TensorElement>: AnyTensor {
  override init(owning view: tallow_tensor) { super.init(owning: view) }

  /// Zeros.
  public convenience init(shape: [Int]) throws {
    guard shape.count <= TALLOW_MAX_RANK else {
      throw TallowError.badCall("a tensor has \(shape.count) dimensions", fix: "give at most 8")
    }
    var view = tallow_tensor()
    view.type = Element.elementType.rawValue
    view.rank = Int32(shape.count)
    withUnsafeMutableBytes(of: &view.sizes) { sizes in
      shape.map { Int64($0) }.withUnsafeBytes { sizes.copyMemory(from: $0) }
    }
    try check(tallow_tensor_allocate(&view))
    self.init(owning: view)
  }

  /// A copy of the elements.
  public convenience init(_ elements: [Element], shape: [Int]) throws {
    try self.init(shape: shape)
    guard elements.count == count else {
      throw TallowError.badCall(
        "\(elements.count) values do not fill the shape \(shape)", fix: "correct the shape")
    }
    withUnsafeMutableBufferPointer { _ = $0.initialize(from: elements) }
  }

  /// A copy.
  public var elements: [Element] { withUnsafeMutableBufferPointer { Array($0) } }

  /// Reads or writes in place. The pointer must not be kept.
  public func withUnsafeMutableBufferPointer<Result>(
    _ body: (UnsafeMutableBufferPointer<Element>) throws -> Result
  ) rethrows -> Result {
    try withExtendedLifetime(self) {
      try body(.init(start: view.data.assumingMemoryBound(to: Element.self), count: count))
    }
  }
}

/// Swift sees a C array as a tuple.
func sizes<Tuple>(_ tuple: Tuple, rank: Int32) -> [Int] {
  withUnsafeBytes(of: tuple) { $0.bindMemory(to: Int64.self).prefix(Int(rank)).map { Int($0) } }
}
