// Resizing is linear, so each of the frame's channels is resized as it lies, and only the tensor's
// pixels are converted.
#include "api/frames.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/session.h"

namespace tallow {
namespace {

// One of R, G and B, or of Y, U and V. Two pixels each way share a sample if `shift` is 1.
struct Channel {
  const uint8_t* data;
  size_t row_stride;
  size_t pixel_stride;
  int shift;
};

bool IsYuv(int32_t format) { return format >= TALLOW_YUV_601; }

Status FindChannels(const tallow_frame& frame, Diagnostic& diagnostic, Channel (&channels)[3]) {
  const bool is_yuv = IsYuv(frame.format);
  for (int i = 0; i < 3; ++i) {
    const tallow_plane& plane = frame.planes[is_yuv ? i : 0];
    const int shift = is_yuv && i > 0 ? 1 : 0;
    const size_t pixel_bytes = is_yuv ? 1 : 4;
    const size_t last_row = (frame.height - 1) >> shift;
    const size_t row_bytes = ((frame.width - 1) >> shift) * plane.pixel_stride + pixel_bytes;
    if (plane.data == nullptr || plane.pixel_stride < pixel_bytes || plane.pixel_stride > 8 ||
        plane.row_stride < row_bytes || plane.size < row_bytes ||
        (plane.size - row_bytes) / plane.row_stride < last_row) {
      return TALLOW_FAIL(
          diagnostic, kBadCall,
          "plane {}, of {} bytes with the strides {} and {}, does not hold a frame of {} by {}"  //
          TALLOW_CAUSE("the strides are swapped or count pixels, or the format is another")
              TALLOW_FIX("pass each plane's size and strides in bytes, as the camera gives them"),
          is_yuv ? i : 0, plane.size, plane.row_stride, plane.pixel_stride, frame.width,
          frame.height);
    }
    const int offset = is_yuv ? 0 : frame.format == TALLOW_BGRA ? 2 - i : i;
    channels[i] = {static_cast<const uint8_t*>(plane.data) + offset, plane.row_stride,
                   plane.pixel_stride, shift};
  }
  return {};
}

// Bilinear resizing with antialiasing, along one axis of the crop.
class Filter {
 public:
  Status Reset(int64_t side, int64_t crop, int64_t count, Allocator& allocator,
               Diagnostic& diagnostic) {
    const double step = static_cast<double>(crop) / static_cast<double>(count);
    const double reach = std::max(step, 1.0);
    first_ = (side - crop) / 2;
    end_ = first_ + crop;
    taps_ = std::min(2 * static_cast<int64_t>(std::ceil(reach)), crop);
    TALLOW_TRY(starts_.Reset(allocator, count, diagnostic));
    TALLOW_TRY(weights_.Reset(allocator, count * taps_, diagnostic));
    for (int64_t i = 0; i < count; ++i) {
      const double centre = (static_cast<double>(i) + 0.5) * step;
      const int64_t start = std::clamp<int64_t>(std::llround(centre - reach), 0, crop - taps_);
      float* weights = &weights_[i * taps_];
      float total = 0;
      for (int64_t tap = 0; tap < taps_; ++tap) {
        const double distance = std::abs(static_cast<double>(start + tap) + 0.5 - centre);
        total += weights[tap] = static_cast<float>(std::max(1 - distance / reach, 0.0));
      }
      for (int64_t tap = 0; tap < taps_; ++tap) weights[tap] /= total;
      starts_[i] = first_ + start;
    }
    return {};
  }

  // Calls visit(the frame's pixel, its weight).
  template <typename Function>
  void ForEachTap(int64_t i, const Function& visit) const {
    for (int64_t tap = 0; tap < taps_; ++tap) visit(starts_[i] + tap, weights_[i * taps_ + tap]);
  }
  int64_t first() const { return first_; }
  int64_t end() const { return end_; }

 private:
  int64_t first_ = 0;
  int64_t end_ = 0;
  int64_t taps_ = 0;
  Array<int64_t> starts_;
  Array<float> weights_;
};

// The loop of a fixed length is one that compilers vectorize.
template <size_t kStride>
void AddSamples(const uint8_t* __restrict from, size_t stride, int64_t count, float weight,
                float* __restrict line) {
  int64_t x = 0;
  for (; kStride != 0 && x + 16 < count; x += 16) {
    for (int i = 0; i < 16; ++i)
      line[x + i] += weight * static_cast<float>(from[(x + i) * kStride]);
  }
  for (; x < count; ++x) line[x] += weight * static_cast<float>(from[x * stride]);
}

void BlendRows(const Channel& channel, const Filter& down, const Filter& across, int64_t y,
               float* line) {
  const int64_t first = across.first() >> channel.shift;
  const int64_t count = ((across.end() - 1) >> channel.shift) + 1 - first;
  const size_t stride = channel.pixel_stride;
  const auto add = stride == 1   ? AddSamples<1>
                   : stride == 2 ? AddSamples<2>
                   : stride == 4 ? AddSamples<4>
                                 : AddSamples<0>;
  std::fill_n(line + first, count, 0.0F);
  down.ForEachTap(y, [&](int64_t row, float weight) {
    add(channel.data + (row >> channel.shift) * channel.row_stride + first * stride, stride, count,
        weight, line + first);
  });
}

// By the equations of ITU-R BT.601 and BT.709.
class ToRgb {
 public:
  explicit ToRgb(int32_t format) {
    const bool is_709 = format == TALLOW_YUV_709 || format == TALLOW_YUV_709_VIDEO;
    const bool is_video = format == TALLOW_YUV_601_VIDEO || format == TALLOW_YUV_709_VIDEO;
    const float red = is_709 ? 0.2126F : 0.299F;
    const float blue = is_709 ? 0.0722F : 0.114F;
    const float chroma = is_video ? 255.0F / 224 : 1;
    black_ = is_video ? 16 : 0;
    luma_ = is_video ? 255.0F / 219 : 1;
    red_v_ = 2 * (1 - red) * chroma;
    blue_u_ = 2 * (1 - blue) * chroma;
    green_u_ = -blue_u_ * blue / (1 - red - blue);
    green_v_ = -red_v_ * red / (1 - red - blue);
  }

  void operator()(float (&pixel)[3]) const {
    const float y = (pixel[0] - black_) * luma_;
    const float u = pixel[1] - 128;
    const float v = pixel[2] - 128;
    pixel[0] = y + red_v_ * v;
    pixel[1] = y + green_u_ * u + green_v_ * v;
    pixel[2] = y + blue_u_ * u;
  }

 private:
  float black_, luma_, red_v_, blue_u_, green_u_, green_v_;
};

// The tensor as the frame sees it, before it is turned upright. Steps count elements.
struct Picture {
  Picture(const Shape& shape, int32_t rotation) {
    const int rank = shape.rank;
    const bool is_planar = shape[rank - 3] == 3;
    height = shape[rank - (is_planar ? 2 : 3)];
    width = shape[rank - (is_planar ? 1 : 2)];
    channel_step = is_planar ? height * width : 1;
    x_step = is_planar ? 1 : 3;
    y_step = x_step * width;
    // A clockwise turn takes the first line to the last column.
    for (int32_t turn = 0; turn < rotation; turn += 90) {
      start += (width - 1) * x_step;
      y_step = -std::exchange(x_step, y_step);
      std::swap(height, width);
    }
  }

  int64_t height, width, channel_step, x_step, y_step;
  int64_t start = 0;
};

Status Check(const tallow_frame& frame, const tallow_frame_options& options, const Tensor& tensor,
             Diagnostic& diagnostic) {
  const auto is_side = [](int64_t side) { return side > 0 && side <= kMostFrameSide; };
  if (frame.format < 0 || frame.format > TALLOW_YUV_709_VIDEO || !is_side(frame.width) ||
      !is_side(frame.height) || frame.rotation % 90 != 0 || frame.rotation < 0 ||
      frame.rotation > 270) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "a frame cannot have the format {}, {} by {} pixels and the rotation {}"  //
                       TALLOW_CAUSE("a side must be from 1 to {}, and a rotation 0, 90, 180 or 270")
                           TALLOW_FIX("correct the call"),
                       frame.format, frame.width, frame.height, frame.rotation, kMostFrameSide);
  }
  const Shape& shape = tensor.shape;
  const bool is_picture = (shape.rank == 3 || (shape.rank == 4 && shape[0] == 1)) &&
                          (shape[shape.rank - 3] == 3 || shape.back() == 3) &&
                          std::all_of(shape.begin(), shape.end(), is_side);
  const bool has_type = tensor.type == DType::kFloat32 || tensor.type == DType::kUInt8 ||
                        (tensor.type == DType::kInt8 && options.scale > 0);
  if (is_picture && has_type) return {};
  return TALLOW_FAIL(
      diagnostic, kBadCall,
      "a frame cannot be written to {} {}"  //
      TALLOW_CAUSE("it needs one picture with 3 channels, first or last, and sides of at most {}")
          TALLOW_FIX("use float32 or uint8, or int8 with the input's scale"),
      tensor.type, shape, kMostFrameSide);
}

}  // namespace

Status WriteFrame(const tallow_frame& frame, const tallow_frame_options& options,
                  const tallow_tensor& target, Allocator& allocator, Diagnostic& diagnostic) {
  Tensor tensor;
  TALLOW_TRY(ImportTensor(target, diagnostic, &tensor));
  if (target.data == nullptr || target.strides != nullptr || target.capacity < tensor.bytes()) {
    return TALLOW_FAIL(diagnostic, kBadCall,
                       "a frame needs a contiguous tensor with a capacity of {} bytes",
                       tensor.bytes());
  }
  TALLOW_TRY(Check(frame, options, tensor, diagnostic));
  Channel channels[3];
  TALLOW_TRY(FindChannels(frame, diagnostic, channels));
  const Picture picture(tensor.shape, frame.rotation);
  // The largest part with the picture's proportions.
  const auto crop = [](int64_t side, int64_t other, int64_t wanted, int64_t other_wanted) {
    return std::clamp<int64_t>(other * wanted / other_wanted, 1, side);
  };
  Filter down;
  Filter across;
  Array<float> lines;
  TALLOW_TRY(down.Reset(frame.height,
                        crop(frame.height, frame.width, picture.height, picture.width),
                        picture.height, allocator, diagnostic));
  TALLOW_TRY(across.Reset(frame.width,
                          crop(frame.width, frame.height, picture.width, picture.height),
                          picture.width, allocator, diagnostic));
  TALLOW_TRY(lines.Reset(allocator, 3 * static_cast<size_t>(frame.width), diagnostic));

  // From a level of 0 to 255 to an element.
  float factors[3] = {1, 1, 1};
  float offsets[3] = {};
  const bool is_int8 = tensor.type == DType::kInt8;
  for (int c = 0; c < 3 && tensor.type != DType::kUInt8; ++c) {
    const float unit = (options.std[c] != 0 ? options.std[c] : 1) * (is_int8 ? options.scale : 1);
    factors[c] = 1 / (255 * unit);
    offsets[c] = static_cast<float>(is_int8 ? options.zero_point : 0) - options.mean[c] / unit;
  }
  const ToRgb to_rgb(frame.format);
  for (int64_t y = 0; y < picture.height; ++y) {
    float* line[3];
    for (int c = 0; c < 3; ++c)
      BlendRows(channels[c], down, across, y,
                line[c] = &lines[c * static_cast<size_t>(frame.width)]);
    for (int64_t x = 0; x < picture.width; ++x) {
      float pixel[3] = {};
      across.ForEachTap(x, [&](int64_t column, float weight) {
        for (int c = 0; c < 3; ++c) pixel[c] += weight * line[c][column >> channels[c].shift];
      });
      if (IsYuv(frame.format)) to_rgb(pixel);
      int64_t at = picture.start + y * picture.y_step + x * picture.x_step;
      for (int c = 0; c < 3; ++c, at += picture.channel_step) {
        const float value = std::clamp(pixel[c], 0.0F, 255.0F) * factors[c] + offsets[c];
        if (tensor.type == DType::kFloat32) {
          tensor.as<float>()[at] = value;
        } else {
          const float least = is_int8 ? -128 : 0;
          tensor.as<uint8_t>()[at] =
              static_cast<uint8_t>(std::lrint(std::fmin(std::fmax(value, least), least + 255)));
        }
      }
    }
  }
  return {};
}

}  // namespace tallow
