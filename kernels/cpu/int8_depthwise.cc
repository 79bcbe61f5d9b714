// Quantized convolutions with one filter for each channel. Each line of the input becomes a padded
// line of cells, which the microkernel multiplies without a test or a shuffle.
#include <cstring>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/int8_layer.h"
#include "kernels/cpu/tasks.h"

namespace tallow::simd {
namespace {

constexpr int64_t kWidth = DepthwiseKernel::kChannels;

struct Depthwise {
  explicit Depthwise(const KernelContext& call)
      : layer(call),
        kernel(*FindDepthwise()),
        down(layer.window.axes[1]),
        across(layer.window.axes[2]),
        cell_lines(DivideUp(down.kernel, kernel.lines_per_cell)),
        taps(cell_lines * across.kernel),
        pixel_bytes(layer.filters * kernel.cell_bytes()),
        line_bytes(DivideUp((across.before + across.input + across.after) * pixel_bytes, 64) * 64),
        panel_bytes(DepthwiseKernel::kHeaderBytes + taps * kWidth * kernel.cell_bytes()),
        padding_start(cell_lines * line_bytes),
        tables_start(padding_start + DivideUp(across.input * layer.filters, 64) * 64),
        scratch(tables_start + DivideUp(taps + cell_lines, 8) * 64) {}

  ops::QuantizedLayer layer;
  const DepthwiseKernel& kernel;
  const ops::WindowAxis& down;
  const ops::WindowAxis& across;
  int64_t cell_lines;  // under a window
  int64_t taps;
  int64_t pixel_bytes;
  int64_t line_bytes;
  int64_t panel_bytes;
  // In one thread's scratch, in bytes. The lines of cells come first.
  int64_t padding_start;
  int64_t tables_start;
  int64_t scratch;
};

bool Accepts(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  if (FindDepthwise() == nullptr || weight.rank != 4 || weight.back() != 1 || weight[0] < kWidth ||
      call.input(0).count() == 0)
    return false;
  const ops::QuantizedLayer layer(call);
  const ops::WindowAxis& across = layer.window.axes[2];
  if (weight[0] != layer.attrs.groups || layer.residual != nullptr ||
      across.before + across.after > 4 * across.input + 64)
    return false;
  call.ReserveScratch(call.thread_count() * Depthwise(call).scratch);
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Depthwise own(call);
  return Int8Layout(own.layer, DivideUp(own.layer.filters, kWidth) * own.panel_bytes,
                    own.down.kernel);
}

void PackFactors(uint8_t* header) {
  const float* scales = Requantization::OfPanel(header, kWidth).scales;
  auto* factors = reinterpret_cast<int32_t*>(header) + kWidth;
  const bool is_fixed = std::all_of(scales, scales + kWidth, FitsFixedPoint);
  for (int64_t i = 0; is_fixed && i < kWidth; ++i) {
    const auto factor = static_cast<int32_t>(std::nearbyint(scales[i] * 0x1p31F));
    std::memcpy(factors + i, &factor, sizeof(factor));
  }
  std::fill_n(factors + kWidth, 4, int32_t{is_fixed});
}

void PackTaps(const KernelContext& call, void* packed) {
  const Depthwise own(call);
  const int64_t each = own.kernel.lines_per_cell;
  auto* header = static_cast<uint8_t*>(packed);
  for (int64_t start = 0; start < own.layer.filters; start += kWidth, header += own.panel_bytes) {
    const int64_t first = std::min(start, own.layer.filters - kWidth);
    PackHeader(call, own.layer, first, kWidth, kWidth, header);
    PackFactors(header);
    uint8_t* to = header + DepthwiseKernel::kHeaderBytes;
    for (int64_t i = 0; i < own.taps * kWidth * each; ++i) {
      const int64_t tap = i / each / kWidth;
      const int64_t line = tap / own.across.kernel * each + i % each;
      const int64_t at = (first + i / each % kWidth) * own.layer.depth + line * own.across.kernel +
                         tap % own.across.kernel;
      const int8_t weight = line < own.down.kernel ? call.input(1).as<int8_t>()[at] : int8_t{0};
      if (each == 1) {
        reinterpret_cast<int16_t*>(to)[i] = int16_t{weight};
      } else {
        to[i] = static_cast<uint8_t>(weight);
      }
    }
  }
}

// Fills the ends of each line of cells, and a line of the input, with the zero point.
void Pad(const Depthwise& own, uint8_t* scratch) {
  const int zero_point = own.layer.attrs.input_zero_point;
  const auto fill = [&](uint8_t* to, int64_t pixels) {
    if (own.kernel.lines_per_cell > 1) {
      std::memset(to, zero_point, static_cast<size_t>(pixels * own.pixel_bytes));
    } else {
      std::fill_n(reinterpret_cast<int16_t*>(to), pixels * own.layer.filters, zero_point);
    }
  };
  for (uint8_t* line = scratch; line < scratch + own.padding_start; line += own.line_bytes) {
    fill(line, own.across.before);
    fill(line + (own.across.before + own.across.input) * own.pixel_bytes, own.across.after);
  }
  std::memset(scratch + own.padding_start, zero_point,
              static_cast<size_t>(own.across.input * own.layer.filters));
}

// The share is of the output's lines, in all images.
void ConvolveLines(const KernelContext& call, const Depthwise& own, Share lines, uint8_t* scratch) {
  const ops::WindowAxis& down = own.down;
  const ops::WindowAxis& across = own.across;
  const int64_t channels = own.layer.filters;
  const int64_t each = own.kernel.lines_per_cell;
  auto* taps = reinterpret_cast<int64_t*>(scratch + own.tables_start);
  int64_t* held = taps + own.taps;  // by each line of cells: its first line, counted with padding
  Pad(own, scratch);
  // A tile has four pixels. On a shorter line, it has one four times.
  const int64_t pixels = across.output >= 4 ? 4 : 1;
  const int64_t pixel_step = across.stride * own.pixel_bytes;
  DepthwiseTile tile = {taps,     taps + own.taps, pixels / 4 * pixel_step,
                        nullptr,  nullptr,         pixels / 4 * channels,
                        channels, call.packed,     ByteRange(own.layer.attrs.range)};
  for (int64_t index = lines.first; index < lines.end() && !call.IsCancelled(); ++index) {
    const int64_t y = index % down.output;
    if (y == 0 || index == lines.first) std::fill_n(held, own.cell_lines, -1);
    const int8_t* image =
        call.input(0).as<int8_t>() + index / down.output * down.input * across.input * channels;
    for (int64_t j = 0; j < own.cell_lines; ++j) {
      const int64_t top = y * down.stride + j * each * down.dilation;
      const int64_t slot = top / (each * down.dilation) % own.cell_lines;
      for (int64_t x = 0; x < across.kernel; ++x)
        taps[j * across.kernel + x] = slot * own.line_bytes + x * across.dilation * own.pixel_bytes;
      if (std::exchange(held[slot], top) == top) continue;
      const int8_t* sources[4];
      for (int64_t i = 0; i < each; ++i) {
        const int64_t line = top + i * down.dilation - down.before;
        sources[i] = line >= 0 && line < down.input
                         ? image + line * across.input * channels
                         : reinterpret_cast<const int8_t*>(scratch + own.padding_start);
      }
      own.kernel.make_cells(sources, across.input * channels,
                            scratch + slot * own.line_bytes + across.before * own.pixel_bytes);
    }
    for (int64_t start = 0; start < across.output; start += pixels) {
      const int64_t x = std::min(start, across.output - pixels);
      tile.cells = scratch + x * pixel_step;
      tile.output = call.output().as<int8_t>() + (index * across.output + x) * channels;
      own.kernel.convolve(tile);
    }
  }
}

Status Run(const KernelContext& call) {
  const Depthwise own(call);
  const Shape& shape = call.output().shape;
  InShares(call, shape.Count(0, 2), 2 * shape.Count(2, 4), [&](int thread, Share lines) {
    ConvolveLines(call, own, lines, call.scratch<uint8_t>() + thread * own.scratch);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution};

}  // namespace

const FastKernel kInt8Depthwise = {"int8 depthwise", kOperators,         Accepts, Run, Layout,
                                   PackTaps,         SetOf(DType::kInt8)};

}  // namespace tallow::simd
