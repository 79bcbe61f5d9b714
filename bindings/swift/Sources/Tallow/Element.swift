/// The type of a tensor's elements. The numbers are those of the C ABI.
public enum ElementType: Int32, Sendable {
  case float32, float64, float16, bfloat16, int64, int32, int16, int8, uint8, bool
}

/// A type that a tensor can hold. Do not add conformances.
public protocol TensorElement {
  static var elementType: ElementType { get }
}

/// The upper half of a Float.
public struct BFloat16: TensorElement, Hashable, Sendable {
  public static var elementType: ElementType { .bfloat16 }
  public var bitPattern: UInt16

  public init(bitPattern: UInt16) { self.bitPattern = bitPattern }
}

#if (os(macOS) || targetEnvironment(macCatalyst)) && arch(x86_64)
  /// The bits of a Float16, which Swift lacks here.
  public struct Half: TensorElement, Hashable, Sendable {
    public static var elementType: ElementType { .float16 }
    public var bitPattern: UInt16

    public init(bitPattern: UInt16) { self.bitPattern = bitPattern }
  }
#else
  public typealias Half = Float16

  extension Float16: TensorElement { public static var elementType: ElementType { .float16 } }
#endif

extension Float: TensorElement { public static var elementType: ElementType { .float32 } }
extension Double: TensorElement { public static var elementType: ElementType { .float64 } }
extension Int64: TensorElement { public static var elementType: ElementType { .int64 } }
extension Int32: TensorElement { public static var elementType: ElementType { .int32 } }
extension Int16: TensorElement { public static var elementType: ElementType { .int16 } }
extension Int8: TensorElement { public static var elementType: ElementType { .int8 } }
extension UInt8: TensorElement { public static var elementType: ElementType { .uint8 } }
extension Bool: TensorElement { public static var elementType: ElementType { .bool } }
