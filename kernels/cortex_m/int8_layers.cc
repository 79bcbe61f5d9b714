// Sizes are ptrdiff_t here, as 64-bit arithmetic is slow on these cores.
#include "kernels/cortex_m/int8_layers.h"

#include <cstring>

#include "kernels/operators.h"
#include "kernels/portable/quantization.h"

namespace tallow::cortex_m {
namespace {

using ops::QuantizedLayer;

constexpr ptrdiff_t kQuad = 4;
// How many channels of a depthwise layer have their weights widened at a time.
constexpr ptrdiff_t kChannelBlock = 32;

struct Axis {
  explicit Axis(const ops::WindowAxis& axis)
      : kernel(static_cast<ptrdiff_t>(axis.kernel)),
        stride(static_cast<ptrdiff_t>(axis.stride)),
        dilation(static_cast<ptrdiff_t>(axis.dilation)),
        before(static_cast<ptrdiff_t>(axis.before)),
        input(static_cast<ptrdiff_t>(axis.input)),
        output(static_cast<ptrdiff_t>(axis.output)) {}

  // Unsigned, so that padding on either side lies past the input's end.
  size_t Source(ptrdiff_t position, ptrdiff_t tap) const {
    return static_cast<size_t>(position) * stride + tap * dilation - before;
  }

  ptrdiff_t kernel, stride, dilation, before, input, output;
};

// A tap of the kernel that does not lie in the padding.
struct Tap {
  int32_t index;
  int32_t source;  // the input's element where its pixel begins
};

struct Layer {
  explicit Layer(const KernelContext& call)
      : own(call),
        output(call.output()),
        y(own.window.axes[1]),
        x(own.window.axes[2]),
        channels(static_cast<ptrdiff_t>(call.input(0).shape.back())),
        filters(static_cast<ptrdiff_t>(own.filters)),
        pixels(static_cast<ptrdiff_t>(output.count()) / filters),
        input(call.input(0).as<int8_t>()),
        weights(call.input(1).as<int8_t>()),
        offsets(PairOf(-own.attrs.input_zero_point, -own.attrs.input_zero_point)) {}

  ptrdiff_t taps() const { return y.kernel * x.kernel; }

  // Gives the end of the list.
  Tap* ListTaps(ptrdiff_t pixel, Tap* list) const {
    const ptrdiff_t line = pixel / x.output;
    for (ptrdiff_t j = 0; j < y.kernel; ++j) {
      const size_t row = y.Source(line % y.output, j);
      if (row >= static_cast<size_t>(y.input)) continue;
      const size_t first = (line / y.output * y.input + row) * x.input;
      size_t column = x.Source(pixel % x.output, 0);
      for (ptrdiff_t i = 0; i < x.kernel; ++i, column += x.dilation) {
        if (column >= static_cast<size_t>(x.input)) continue;
        *list++ = {static_cast<int32_t>(j * x.kernel + i),
                   static_cast<int32_t>((first + column) * channels)};
      }
    }
    return list;
  }

  // Of the filters from `first` to `end`, whose sums lack their biases.
  void Finish(ptrdiff_t pixel, ptrdiff_t first, ptrdiff_t end, const int32_t* sums) const {
    const bool is_plain = own.residual == nullptr && output.type == DType::kInt8;
    const int32_t* parameters = own.parameters + first;
    for (ptrdiff_t filter = first; filter < end; ++filter, ++parameters) {
      const auto sum = static_cast<int32_t>(static_cast<uint32_t>(*sums++) + parameters[0]);
      // A shift of 33 to 64 bits needs only the product's upper word.
      const uint32_t rest =
          static_cast<uint32_t>(parameters[QuantizedLayer::kShift * filters]) - 33;
      if (!is_plain || rest >= 32) {
        own.Store(output, pixel * filters + filter, filter, sum);
        continue;
      }
      const int64_t product = int64_t{sum} * parameters[QuantizedLayer::kMultiplier * filters];
      int32_t level =
          (((static_cast<int32_t>(product >> 32) >> rest) + 1) >> 1) + own.attrs.range.zero_point;
      level = level < own.attrs.range.min ? own.attrs.range.min : level;
      level = level > own.attrs.range.max ? own.attrs.range.max : level;
      output.as<int8_t>()[pixel * filters + filter] = static_cast<int8_t>(level);
    }
  }

  QuantizedLayer own;
  const Tensor& output;
  Axis y, x;
  ptrdiff_t channels, filters, pixels;
  const int8_t* input;
  const int8_t* weights;
  Pair offsets;  // take the zero point off the input
};

bool IsSuitable(const KernelContext& call) {
  return call.input(0).rank() <= 4 && call.input(0).count() > 0 &&
         call.input(0).count() <= INT32_MAX && call.input(1).count() <= INT32_MAX;
}

TALLOW_DSP_INLINE void AddQuad(const Quad& input, const int8_t* weights, int32_t& sum) {
  const Quad quad = Widen(weights);
  AddBoth(input.even, quad.even, sum);
  AddBoth(input.odd, quad.odd, sum);
}

// The products of one row with 4 filters that lie `gap` apart.
TALLOW_DSP_LOOP void MultiplyFour(const int8_t* row, const int8_t* end, const int8_t* weights,
                                  ptrdiff_t gap, Pair offsets, int32_t* sums) {
  int32_t a = 0, b = 0, c = 0, d = 0;
  for (; row != end; row += kQuad, weights += kQuad) {
    const Quad input = Widen(row, offsets);
    AddQuad(input, weights, a);
    AddQuad(input, weights + gap, b);
    AddQuad(input, weights + 2 * gap, c);
    AddQuad(input, weights + 3 * gap, d);
  }
  sums[0] = a;
  sums[1] = b;
  sums[2] = c;
  sums[3] = d;
}

// One pixel of the filters from `first` to `end`.
void MultiplyRow(const Layer& layer, const int8_t* row, ptrdiff_t pixel, ptrdiff_t first,
                 ptrdiff_t end, int32_t* sums) {
  const auto depth = static_cast<ptrdiff_t>(layer.own.depth);
  const ptrdiff_t whole = depth / kQuad * kQuad;
  for (ptrdiff_t filter = first; filter < end;) {
    const bool has_four = filter + kQuad <= end;
    MultiplyFour(row, row + whole, layer.weights + filter * depth, has_four ? depth : 0,
                 layer.offsets, sums + (filter - first));
    filter += has_four ? kQuad : 1;
  }
  for (ptrdiff_t k = whole; k < depth; ++k) {
    const Pair number = PairOf(row[k] - layer.own.attrs.input_zero_point, 0);
    for (ptrdiff_t filter = first; filter < end; ++filter)
      AddLow(number, PairOf(layer.weights[filter * depth + k], 0), sums[filter - first]);
  }
  layer.Finish(pixel, first, end, sums);
}

// The scratch holds a pixel's taps, its sums, and a copy of the input under the window.
bool AcceptsProduct(const KernelContext& call) {
  if (!IsSuitable(call)) return false;
  const Layer layer(call);
  const bool copies = call.input(0).rank() > 2;
  call.ReserveScratch(layer.taps() * sizeof(Tap) + (layer.filters + kQuad) * sizeof(int32_t) +
                      (copies ? layer.own.depth : 0));
  return true;
}

Status RunProduct(const KernelContext& call) {
  const Layer layer(call);
  Tap* taps = call.scratch<Tap>();
  auto* sums = reinterpret_cast<int32_t*>(taps + layer.taps());
  auto* copy = reinterpret_cast<int8_t*>(sums + layer.filters + kQuad);
  const auto groups = static_cast<ptrdiff_t>(layer.own.attrs.groups);
  const ptrdiff_t channels = layer.channels / groups;
  const ptrdiff_t filters = layer.filters / groups;
  for (ptrdiff_t pixel = 0; pixel < layer.pixels; ++pixel) {
    const Tap* end = layer.ListTaps(pixel, taps);
    const bool is_padded = end - taps < layer.taps();
    if (is_padded) std::memset(copy, layer.own.attrs.input_zero_point, layer.taps() * channels);
    for (ptrdiff_t group = 0; group < groups; ++group) {
      const int8_t* input = layer.input + group * channels;
      const int8_t* row = copy;
      if (layer.taps() == 1 && !is_padded) {
        row = input + taps->source;
      } else {
        for (const Tap* tap = taps; tap != end; ++tap)
          std::memcpy(copy + tap->index * channels, input + tap->source, channels);
      }
      MultiplyRow(layer, row, pixel, group * filters, (group + 1) * filters, sums);
    }
  }
  return {};
}

// The scratch holds a pixel's taps, and the widened weights of a block of channels.
bool AcceptsDepthwise(const KernelContext& call) {
  if (!IsSuitable(call)) return false;
  const Layer layer(call);
  if (layer.own.attrs.groups != layer.filters || layer.channels != layer.filters ||
      layer.filters < kQuad)
    return false;
  call.ReserveScratch(layer.taps() * (sizeof(Tap) + kChannelBlock / kQuad * sizeof(Quad)));
  return true;
}

// Four channels of one pixel.
TALLOW_DSP_LOOP void SumTaps(const Tap* tap, const Tap* end, const int8_t* input,
                             const Quad* weights, Pair offsets, int32_t* sums) {
  int32_t a = 0, b = 0, c = 0, d = 0;
  for (; tap != end; ++tap) {
    const Quad numbers = Widen(input + tap->source, offsets);
    const Quad factors = weights[tap->index];
    AddLow(numbers.even, factors.even, a);
    AddLow(numbers.odd, factors.odd, b);
    AddHigh(numbers.even, factors.even, c);
    AddHigh(numbers.odd, factors.odd, d);
  }
  sums[0] = a;
  sums[1] = b;
  sums[2] = c;
  sums[3] = d;
}

Status RunDepthwise(const KernelContext& call) {
  const Layer layer(call);
  const ptrdiff_t count = layer.taps();
  Tap* taps = call.scratch<Tap>();
  auto* widened = reinterpret_cast<Quad*>(taps + count);
  for (ptrdiff_t first = 0; first < layer.filters; first += kChannelBlock) {
    const ptrdiff_t end = std::min(first + kChannelBlock, layer.filters);
    // The last four may overlap those before them.
    const ptrdiff_t last = end - kQuad;
    Quad* next = widened;
    for (ptrdiff_t channel = first; channel < end; channel += kQuad) {
      const int8_t* weight = layer.weights + std::min(channel, last) * count;
      for (ptrdiff_t tap = 0; tap < count; ++tap, ++weight)
        *next++ = {PairOf(weight[0], weight[2 * count]), PairOf(weight[count], weight[3 * count])};
    }
    for (ptrdiff_t pixel = 0; pixel < layer.pixels; ++pixel) {
      const Tap* taps_end = layer.ListTaps(pixel, taps);
      int32_t room[kQuad + kChannelBlock];
      int32_t* sums = room + kQuad;
      next = widened;
      for (ptrdiff_t channel = first; channel < end; channel += kQuad, next += count) {
        const ptrdiff_t start = channel < last ? channel : last;
        SumTaps(taps, taps_end, layer.input + start, next, layer.offsets, sums + (start - first));
      }
      layer.Finish(pixel, first, end, sums);
    }
  }
  return {};
}

constexpr const Operator* kLayers[] = {&ops::kQuantizedConvolution, &ops::kQuantizedLinear};
constexpr TypeSet kResults = SetOf(DType::kInt8) | SetOf(DType::kFloat32);

}  // namespace

const FastKernel kDepthwise = {"dsp depthwise", kLayers, AcceptsDepthwise, RunDepthwise,
                               nullptr,         nullptr, kResults};
const FastKernel kProduct = {"dsp product", kLayers, AcceptsProduct, RunProduct,
                             nullptr,       nullptr, kResults};

}  // namespace tallow::cortex_m
