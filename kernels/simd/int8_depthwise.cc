// Quantized convolutions with one filter for each channel.
#include <cstring>

#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/int8_layer.h"
#include "kernels/simd/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8_depthwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// One tap's weights for a panel of channels. Each is the low half of a word, so one multiplication
// of int16 pairs gives its product.
class Tap {
 public:
  Tap() = default;

#if HWY_ARCH_ARM_A64
  explicit HWY_INLINE Tap(const int32_t* words)
      : weights_(vld2q_s16(reinterpret_cast<const int16_t*>(words)).val[0]) {}

  HWY_INLINE void Add(const int8_t* input, VI (&sums)[2]) const {
    const int16x8_t numbers = vmovl_s8(vld1_s8(input));
    sums[0].raw = vmlal_s16(sums[0].raw, vget_low_s16(numbers), vget_low_s16(weights_));
    sums[1].raw = vmlal_high_s16(sums[1].raw, numbers, weights_);
  }

 private:
  int16x8_t weights_;
#else
  explicit HWY_INLINE Tap(const int32_t* words) : words_(words) {}

  HWY_INLINE void Add(const int8_t* input, VI (&sums)[2]) const {
    Unrolled<2>([&](int v) TALLOW_LAMBDA {
      const auto numbers = hn::BitCast(DS(), LoadBytes(input + v * kLanes, kLanes));
      const auto weights = hn::BitCast(DS(), hn::LoadU(DI(), words_ + v * kLanes));
      sums[v] = hn::Add(sums[v], hn::WidenMulPairwiseAdd(DI(), numbers, weights));
    });
  }

 private:
  const int32_t* words_;
#endif
};

// Some lines of the output, for one panel of channels.
struct Panel {
  const int8_t* Pixel(int64_t line, int64_t row, int64_t column) const {
    const auto& [z_axis, y_axis, x_axis] = layer.window.axes;
    return input +
           ((line / y_axis.output * y_axis.input + row) * x_axis.input + column) * layer.filters;
  }

  const ops::QuantizedLayer& layer;
  int64_t first_line;
  int64_t end_line;
  const int8_t* input;
  const int32_t* weights;
  int64_t channels;
  const int8_t* padding;
};

template <typename Store>
HWY_INLINE void ConvolveAny(const Panel& panel, const Store& store) {
  const auto [z_axis, y_axis, x_axis] = panel.layer.window.axes;
  int8_t last[kWordPanelWidth] = {};  // a whole panel would reach past the input's end
  for (int64_t line = panel.first_line; line < panel.end_line; ++line) {
    const int8_t* image = panel.Pixel(line, 0, 0);
    for (int64_t x = 0; x < x_axis.output; ++x) {
      VI sums[2] = {hn::Zero(DI()), hn::Zero(DI())};
      const int32_t* weights = panel.weights;
      for (int64_t j = 0; j < y_axis.kernel; ++j) {
        const int64_t row = y_axis.Source(false, line % y_axis.output, j);
        for (int64_t i = 0; i < x_axis.kernel; ++i, weights += kWordPanelWidth) {
          const int64_t column = x_axis.Source(false, x, i);
          const int8_t* input = row < 0 || column < 0
                                    ? panel.padding
                                    : image + (row * x_axis.input + column) * panel.layer.filters;
          if (panel.channels < kWordPanelWidth)
            input = static_cast<int8_t*>(std::memcpy(last, input, panel.channels));
          Tap(weights).Add(input, sums);
        }
      }
      store(sums[0], sums[1], line * x_axis.output + x);
    }
  }
}

// For a square kernel and a whole panel.
template <int kSide, typename Store>
HWY_INLINE void ConvolveSquare(const Panel& panel, const Store& store) {
  const ops::WindowAxis y_axis = panel.layer.window.axes[1];
  const ops::WindowAxis x_axis = panel.layer.window.axes[2];
  const int64_t width = x_axis.input * panel.layer.filters;
  const int64_t across = x_axis.dilation * panel.layer.filters;
  const int64_t step = x_axis.stride * panel.layer.filters;
  const int64_t reach = width - (kSide - 1) * across;
  const int8_t* padding = panel.padding;
  Tap taps[kSide * kSide];
  Unrolled<kSide * kSide>(
      [&](int i) TALLOW_LAMBDA { taps[i] = Tap(panel.weights + i * kWordPanelWidth); });
  for (int64_t line = panel.first_line; line < panel.end_line; ++line) {
    const int8_t* rows[kSide];
    bool is_inner = true;
    Unrolled<kSide>([&](int j) TALLOW_LAMBDA {
      const int64_t row = y_axis.Source(false, line % y_axis.output, j);
      rows[j] = row >= 0 ? panel.Pixel(line, row, 0) : nullptr;
      is_inner &= row >= 0;
    });
    int64_t left = -x_axis.before * panel.layer.filters;
    for (int64_t pixel = line * x_axis.output, end = pixel + x_axis.output; pixel < end;
         ++pixel, left += step) {
      VI sums[2] = {hn::Zero(DI()), hn::Zero(DI())};
      if (HWY_LIKELY(is_inner && left >= 0 && left < reach)) {
        Unrolled<kSide * kSide>([&](int i) TALLOW_LAMBDA {
          taps[i].Add(rows[i / kSide] + (left + i % kSide * across), sums);
        });
      } else {
        Unrolled<kSide * kSide>([&](int i) TALLOW_LAMBDA {
          const int64_t at = left + i % kSide * across;
          const bool is_inside = rows[i / kSide] != nullptr &&
                                 static_cast<uint64_t>(at) < static_cast<uint64_t>(width);
          taps[i].Add(is_inside ? rows[i / kSide] + at : padding, sums);
        });
      }
      store(sums[0], sums[1], pixel);
    }
  }
}

void ConvolveLines(const Call& call, Share lines) {
  // Few enough to stay in the cache from one panel to the next.
  constexpr int64_t kPixelsAtOnce = 128;
  const ops::QuantizedLayer layer(call);
  const auto& [z_axis, y_axis, x_axis] = layer.window.axes;
  const int64_t side = y_axis.kernel == x_axis.kernel ? y_axis.kernel : 0;
  const int64_t panel_bytes = (2 + layer.depth) * kWordPanelWidth * int64_t{sizeof(int32_t)};
  int8_t padding[kWordPanelWidth];
  std::memset(padding, layer.attrs.input_zero_point, sizeof(padding));
  const int64_t at_once = DivideUp(kPixelsAtOnce, x_axis.output);
  for (int64_t line = lines.first; line < lines.end(); line += at_once) {
    const auto* header = static_cast<const uint8_t*>(call.packed);
    for (int64_t first = 0; first < layer.filters;
         first += kWordPanelWidth, header += panel_bytes) {
      const Panel panel = {layer,
                           line,
                           std::min(line + at_once, lines.end()),
                           call.input(0).as<int8_t>() + first,
                           reinterpret_cast<const int32_t*>(header) + 2 * kWordPanelWidth,
                           layer.filters - first,
                           padding};
      const int64_t own_side = panel.channels >= kWordPanelWidth ? side : 0;
      WithPanelStore(call, layer, header, first, panel.channels,
                     [&](const auto& store) TALLOW_LAMBDA {
                       if (own_side == 3) return ConvolveSquare<3>(panel, store);
                       if (own_side == 5) return ConvolveSquare<5>(panel, store);
                       ConvolveAny(panel, store);
                     });
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ConvolveLines);

bool Accepts(const Call& call) {
  const Shape& weight = call.input(1).shape;
  return weight.rank == 4 && weight.back() == 1 &&
         weight[0] == ops::QuantizedLayer(call).attrs.groups;
}

int64_t BytesOfPanel(const ops::QuantizedLayer& layer) {
  return HeaderBytes() + layer.depth * WordPanelWidth() * int64_t{sizeof(int32_t)};
}

PackedLayout Layout(const Call& call) {
  const ops::QuantizedLayer layer(call);
  return Int8Layout(layer, DivideUp(layer.filters, WordPanelWidth()) * BytesOfPanel(layer), 0);
}

void PackTaps(const Call& call, void* packed) {
  const ops::QuantizedLayer layer(call);
  const int64_t width = WordPanelWidth();
  for (int64_t first = 0; first < layer.filters; first += width) {
    uint8_t* header = static_cast<uint8_t*>(packed) + first / width * BytesOfPanel(layer);
    const int64_t filters = std::min(width, layer.filters - first);
    PackHeader(call, layer, first, filters, header);
    auto* words = reinterpret_cast<uint32_t*>(header + HeaderBytes());
    const int8_t* weights = call.input(1).as<int8_t>() + first * layer.depth;
    for (int64_t i = 0; i < layer.depth * width; ++i) {
      words[i] = i % width < filters
                     ? static_cast<uint16_t>(int16_t{weights[i % width * layer.depth + i / width]})
                     : 0;
    }
  }
}

Status Run(const Call& call) {
  const Shape& shape = call.output().shape;
  InShares(call, shape.Count(0, 2), 2 * shape.Count(2, 4),
           [&](int, Share lines) { HWY_DYNAMIC_DISPATCH(ConvolveLines)(call, lines); });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution};

}  // namespace

const FastKernel kInt8Depthwise = {"int8 depthwise", kOperators, Accepts,          Run,
                                   Layout,           PackTaps,   kInt8LayerResults};

}  // namespace tallow::simd
#endif
