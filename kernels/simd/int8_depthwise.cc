// Quantized convolutions with one filter for each channel.
#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/int8_layer.h"
#include "kernels/simd/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/int8_depthwise.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// A weight is the low half of a word, so one multiplication of int16 pairs gives its product.
HWY_INLINE VI AddTap(VI input, const int32_t* weights, VI sum) {
  const auto weight = hn::BitCast(DS(), hn::LoadU(DI(), weights));
  return hn::Add(sum, hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), input), weight));
}

// One line of the output, for one vector of channels. A kernel's side is fixed unless it is 0.
template <int kSide>
void ConvolveVector(const Call& call, const ops::QuantizedLayer& layer, int64_t line,
                    int64_t channel, const uint8_t* header) {
  const auto [z_axis, y_axis, x_axis] = layer.window.axes;
  const int64_t channels = layer.filters;
  const int64_t count = channels - channel;
  const int64_t vector = channel % kWordPanelWidth / kLanes;
  const Requantizer finish(call, layer, header, channel - vector * kLanes, vector,
                           count + vector * kLanes);
  const int32_t* weights =
      reinterpret_cast<const int32_t*>(header) + 2 * kWordPanelWidth + vector * kLanes;
  const int8_t* image = call.input(0).as<int8_t>() +
                        line / y_axis.output * layer.window.input_pixels() * channels + channel;
  const int64_t y = line % y_axis.output;
  const int64_t top = y * y_axis.stride - y_axis.before;
  const bool is_inner =
      kSide > 0 && count >= kLanes && top >= 0 && top + y_axis.extent() <= y_axis.input;
  const int64_t down = y_axis.dilation * x_axis.input * channels;
  const int64_t across = x_axis.dilation * channels;
  const VI padding = hn::Set(DI(), layer.input_zero_point);
  for (int64_t x = 0; x < x_axis.output; ++x) {
    const int64_t left = x * x_axis.stride - x_axis.before;
    VI sum = hn::Zero(DI());
    if (is_inner && left >= 0 && left + x_axis.extent() <= x_axis.input) {
      const int8_t* corner = image + (top * x_axis.input + left) * channels;
      Unrolled<kSide * kSide>([&](int tap) TALLOW_LAMBDA {
        const int8_t* input =
            corner + tap / std::max(kSide, 1) * down + tap % std::max(kSide, 1) * across;
        sum = AddTap(LoadBytes(input, kLanes), weights + tap * kWordPanelWidth, sum);
      });
    } else {
      const int32_t* weight = weights;
      for (int64_t j = 0; j < y_axis.kernel; ++j) {
        const int64_t row = y_axis.Source(false, y, j);
        for (int64_t i = 0; i < x_axis.kernel; ++i, weight += kWordPanelWidth) {
          const int64_t column = x_axis.Source(false, x, i);
          const bool is_padding = row < 0 || column < 0;
          sum = AddTap(is_padding
                           ? padding
                           : LoadBytes(image + (row * x_axis.input + column) * channels, count),
                       weight, sum);
        }
      }
    }
    finish.Store(sum, line * x_axis.output + x);
  }
}

void ConvolveLines(const Call& call, Share lines) {
  const ops::QuantizedLayer layer(call);
  const int64_t side =
      layer.window.axes[1].kernel == layer.window.axes[2].kernel ? layer.window.axes[1].kernel : 0;
  const auto convolve = side == 3   ? ConvolveVector<3>
                        : side == 5 ? ConvolveVector<5>
                                    : ConvolveVector<0>;
  const int64_t panel_bytes = (2 + layer.depth) * kWordPanelWidth * int64_t{sizeof(int32_t)};
  for (int64_t line = lines.first; line < lines.end(); ++line) {
    for (int64_t channel = 0; channel < layer.filters; channel += kLanes) {
      convolve(call, layer, line, channel,
               static_cast<const uint8_t*>(call.packed) + channel / kWordPanelWidth * panel_bytes);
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
  return weight.rank == 4 && weight.back() == 1 && weight[0] == call.integer(0);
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
