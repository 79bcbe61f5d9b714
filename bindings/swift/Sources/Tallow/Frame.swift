import CTallow

#if canImport(CoreVideo)
  import CoreVideo
#endif

/// A view of a camera's frame. It owns nothing, so the pixels must outlive it.
public struct Frame {
  /// How the bytes stand for colours. The numbers are those of the C ABI.
  public enum Format: Int32, Sendable {
    case rgba, bgra, yuv601, yuv601Video, yuv709, yuv709Video
  }

  /// Strides count bytes.
  public struct Plane {
    let view: tallow_plane

    public init(_ bytes: UnsafeRawBufferPointer, rowStride: Int, pixelStride: Int) {
      view = tallow_plane(
        data: bytes.baseAddress, size: bytes.count, row_stride: rowStride, pixel_stride: pixelStride)
    }
  }

  private var view = tallow_frame()

  /// The rotation is the clockwise degrees that make it upright. RGBA and BGRA have one plane. YUV
  /// has three, or two if U and V take turns in the second.
  public init(_ format: Format, width: Int, height: Int, rotation: Int = 0, planes: [Plane]) {
    var all = planes.map(\.view)
    if all.count == 2 && all[1].size > 0 {
      all.append(all[1])
      all[2].data = all[1].data?.advanced(by: 1)
      all[2].size -= 1
    }
    all += [tallow_plane(), tallow_plane(), tallow_plane()]
    view.format = format.rawValue
    view.width = Int32(clamping: width)
    view.height = Int32(clamping: height)
    view.rotation = Int32(clamping: rotation)
    view.planes = (all[0], all[1], all[2])
  }

  /// Turns the frame upright, crops its middle and resizes that to the tensor, as RGB. A Float is
  /// (level / 255 - mean) / std, and a UInt8 is the level. An Int8 needs the input that it is for.
  public func write(
    to tensor: AnyTensor, mean: SIMD3<Float> = .zero, std: SIMD3<Float> = .one,
    for input: TensorInfo? = nil
  ) throws {
    var options = tallow_frame_options()
    options.struct_size = MemoryLayout.size(ofValue: options)
    options.mean = (mean.x, mean.y, mean.z)
    options.std = (std.x, std.y, std.z)
    options.scale = input?.scale ?? 0
    options.zero_point = Int32(input?.zeroPoint ?? 0)
    try withExtendedLifetime(tensor) {
      try check(tallow_frame_write([view], &options, [tensor.view]))
    }
  }
}

#if canImport(CoreVideo)
  extension Frame {
    /// Lends the buffer's own pixels to the body. They are BGRA, or 4:2:0 in two planes.
    public static func with<Result>(
      _ buffer: CVPixelBuffer, rotation: Int = 0, _ body: (Frame) throws -> Result
    ) throws -> Result {
      let matrix = CVBufferGetAttachment(buffer, kCVImageBufferYCbCrMatrixKey, nil)
      let is709 =
        matrix?.takeUnretainedValue() as? String == kCVImageBufferYCbCrMatrix_ITU_R_709_2 as String
      let format: Format
      switch CVPixelBufferGetPixelFormatType(buffer) {
      case kCVPixelFormatType_32BGRA: format = .bgra
      case kCVPixelFormatType_420YpCbCr8BiPlanarFullRange: format = is709 ? .yuv709 : .yuv601
      case kCVPixelFormatType_420YpCbCr8BiPlanarVideoRange:
        format = is709 ? .yuv709Video : .yuv601Video
      default:
        throw TallowError.badCall(
          "the pixel buffer has another format", fix: "ask the camera for BGRA, 420f or 420v")
      }
      CVPixelBufferLockBaseAddress(buffer, .readOnly)
      defer { CVPixelBufferUnlockBaseAddress(buffer, .readOnly) }
      func plane(_ start: UnsafeMutableRawPointer?, _ stride: Int, _ rows: Int, _ pixel: Int) -> Plane {
        let bytes = UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : stride * rows)
        return Plane(bytes, rowStride: stride, pixelStride: pixel)
      }
      let height = CVPixelBufferGetHeight(buffer)
      let planes =
        format == .bgra
        ? [plane(CVPixelBufferGetBaseAddress(buffer), CVPixelBufferGetBytesPerRow(buffer), height, 4)]
        : [0, 1].map {
          plane(
            CVPixelBufferGetBaseAddressOfPlane(buffer, $0),
            CVPixelBufferGetBytesPerRowOfPlane(buffer, $0),
            CVPixelBufferGetHeightOfPlane(buffer, $0), $0 + 1)
        }
      return try body(
        Frame(
          format, width: CVPixelBufferGetWidth(buffer), height: height, rotation: rotation,
          planes: planes))
    }
  }
#endif
