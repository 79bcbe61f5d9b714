// Quantized convolutions with one filter for each channel.

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/int8_layer.h"
#include "kernels/cpu/tasks.h"

namespace tallow::simd {
namespace {

int64_t Width() { return Best(depthwise_kernels).channels; }

bool Accepts(const KernelContext& call) {
  const Shape& weight = call.input(1).shape;
  return weight.rank == 4 && weight.back() == 1 &&
         weight[0] == ops::QuantizedLayer(call).attrs.groups;
}

int64_t BytesOfPanel(const ops::QuantizedLayer& layer) {
  return Requantization::Bytes(Width()) + layer.depth * Width() * int64_t{sizeof(int32_t)};
}

PackedLayout Layout(const KernelContext& call) {
  const ops::QuantizedLayer layer(call);
  return Int8Layout(layer, DivideUp(layer.filters, Width()) * BytesOfPanel(layer), 0);
}

void PackTaps(const KernelContext& call, void* packed) {
  const ops::QuantizedLayer layer(call);
  const int64_t width = Width();
  for (int64_t first = 0; first < layer.filters; first += width) {
    uint8_t* header = static_cast<uint8_t*>(packed) + first / width * BytesOfPanel(layer);
    const int64_t filters = std::min(width, layer.filters - first);
    PackHeader(call, layer, first, filters, width, header);
    auto* words = reinterpret_cast<uint32_t*>(header + Requantization::Bytes(Width()));
    const int8_t* weights = call.input(1).as<int8_t>() + first * layer.depth;
    for (int64_t i = 0; i < layer.depth * width; ++i) {
      words[i] = i % width < filters
                     ? static_cast<uint16_t>(int16_t{weights[i % width * layer.depth + i / width]})
                     : 0;
    }
  }
}

void ConvolveLines(const KernelContext& call, Share lines) {
  // Few enough to stay in the cache from one panel to the next.
  constexpr int64_t kPixelsAtOnce = 128;
  const DepthwiseKernel& kernel = Best(depthwise_kernels);
  const ops::QuantizedLayer layer(call);
  const int64_t panel_bytes = BytesOfPanel(layer);
  const int64_t at_once = DivideUp(kPixelsAtOnce, layer.window.axes[2].output);
  for (int64_t line = lines.first; line < lines.end(); line += at_once) {
    const auto* panel = static_cast<const uint8_t*>(call.packed);
    for (int64_t first = 0; first < layer.filters; first += kernel.channels, panel += panel_bytes) {
      kernel.convolve(
          {layer, call.output(), line, std::min(line + at_once, lines.end()), first,
           layer.filters - first, call.input(0).as<int8_t>() + first,
           Requantization::OfPanel(panel, kernel.channels),
           reinterpret_cast<const int32_t*>(panel + Requantization::Bytes(kernel.channels))});
    }
  }
}

Status Run(const KernelContext& call) {
  const Shape& shape = call.output().shape;
  InShares(call, shape.Count(0, 2), 2 * shape.Count(2, 4),
           [&](int, Share lines) { ConvolveLines(call, lines); });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution};

}  // namespace

const FastKernel kInt8Depthwise = {"int8 depthwise", kOperators, Accepts,          Run,
                                   Layout,           PackTaps,   kInt8LayerResults};

}  // namespace tallow::simd
