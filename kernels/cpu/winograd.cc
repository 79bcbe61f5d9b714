// 3x3 convolution by Winograd's minimal filtering, which needs 16 products for a tile of 2x2
// outputs, and 36 for one of 4x4, where the direct way needs 36 and 144.
//
// Tiles of the input and the filters are both transformed into values at some points. For each
// point there is one matrix product over the channels, and a last transform gives the output's
// tiles. The packed weights are [panel of filters, point, channel, filter].
//
// An output's error is a share of the whole tile's input, not of its own window's. So a tile with
// an outlier, infinity or NaN is computed directly, and so is an output whose window is all zeros.

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/portable/window.h"

#ifndef TALLOW_SIMD_WINOGRAD_SHARED
#define TALLOW_SIMD_WINOGRAD_SHARED
namespace tallow::simd {

// The tiles go through in blocks. Where there are enough, each thread takes blocks of its own.
// Otherwise the threads share each block, and split the filters.
struct WinogradPlan {
  explicit WinogradPlan(const KernelContext& call)
      : layer(GemmArgs::OfLayer(call)),
        window(call),
        side(ops::Decode<ops::LayerAttrs>(call).winograd_tile),
        points(ops::WinogradPoints(side)),
        channels(call.input(0).shape.back()),
        panel_width(PanelWidth()),
        panels(DivideUp(layer.columns, panel_width)),
        across(DivideUp(window.axes[2].output, side)),
        down(DivideUp(window.axes[1].output, side)),
        tiles(call.output().shape[0] * down * across) {
    // A block's transformed input should stay in the L2 cache. But each block reads all the
    // weights, so it is larger where those come from further away.
    constexpr int64_t kBlockElements = 1 << 16;
    const bool has_few_weights = points * channels * layer.columns <= 4 * kBlockElements;
    const int64_t most =
        std::max<int64_t>(kBlockElements / (points * channels), has_few_weights ? 18 : 54);
    const int threads = call.thread_count();
    blocks = DivideUp(tiles, most);
    shares_blocks = blocks < 2 * int64_t{threads} && panels >= threads;
    if (!shares_blocks) blocks = std::min(DivideUp(blocks, threads) * threads, tiles);
    // An odd number of cache lines, so that the points do not compete for one set of the cache.
    const auto padded = [](int64_t count) { return (DivideUp(count, 16) | 1) * 16; };
    input_plane = padded(DivideUp(tiles, blocks) * channels);
    output_plane = padded(DivideUp(tiles, blocks) * panel_width);
    block_floats = points * input_plane + WholeLines(DivideUp(tiles, blocks));
  }

  GemmArgs layer;
  ops::Window window;
  int64_t side;
  int64_t points;
  int64_t channels;
  int64_t panel_width;
  int64_t panels;
  int64_t across;
  int64_t down;
  int64_t tiles;
  int64_t blocks;
  bool shares_blocks;
  // From one point to the next, in the transformed input and in one panel's products.
  int64_t input_plane;
  int64_t output_plane;
  int64_t block_floats;
};

// A bit for each output of a tile, line by line.
using OutputSet = uint32_t;

// The transformed input of some tiles, and for each the outputs that are computed directly.
struct WinogradBlock {
  static WinogradBlock At(const WinogradPlan& plan, float* memory) {
    return {memory, reinterpret_cast<OutputSet*>(memory + plan.points * plan.input_plane)};
  }

  float* points;
  OutputSet* direct;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/winograd.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/vectors-inl.h"
#include "kernels/cpu/winograd_transforms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// A pointer that steps through the points, column by column, as TransformSquare stores them.
template <typename T>
HWY_INLINE T* Advance(T*& at, int64_t step) {
  T* now = at;
  at = Opaque(at + step);
  return now;
}

template <int kSide>
void TransformFilters(const KernelContext& call, const WinogradPlan& plan, int64_t panel,
                      float* packed) {
  constexpr int64_t kAtOnce = 64 * kLanes;
  const int64_t channels_at_once = kAtOnce / plan.panel_width;
  const int64_t first = panel * plan.panel_width;
  const int64_t filters = std::min(plan.panel_width, plan.layer.columns - first);
  const int64_t width = PackedWidth(filters);
  float taps[9][kAtOnce] = {};
  for (int64_t channel = 0; channel < plan.channels; channel += channels_at_once) {
    const int64_t channels = std::min(channels_at_once, plan.channels - channel);
    for (int tap = 0; tap < 9; ++tap) {
      Transpose(call.input(1).as<float>() + (first * 9 + tap) * plan.channels + channel,
                9 * plan.channels, filters, channels, taps[tap], width);
    }
    for (int64_t i = 0; i < channels * width; i += kLanes) {
      float* to = packed + first * plan.points * plan.channels + channel * width + i;
      TransformSquare<3, kSide + 2, Transforms<kSide>::Filter>(
          [&](int y, int x) TALLOW_LAMBDA { return WholeVector::Load(taps[y * 3 + x] + i); },
          [&](int, int, V value)
              TALLOW_LAMBDA { WholeVector::Store(value, Advance(to, plan.channels * width)); });
    }
  }
}

// One tile's place in the output, and the pixels of its input.
template <int kSide>
struct Tile {
  static constexpr int kSpan = kSide + 2;
  using Pixels = const float* [kSpan][kSpan];

  HWY_INLINE Tile(const WinogradPlan& plan, int64_t index)
      : image(index / plan.across / plan.down),
        top(index / plan.across % plan.down * kSide),
        left(index % plan.across * kSide),
        lines(std::min<int64_t>(kSide, plan.window.axes[1].output - top)),
        columns(std::min<int64_t>(kSide, plan.window.axes[2].output - left)) {}

  static constexpr OutputSet Bit(int y, int x) { return OutputSet{1} << (y * kSide + x); }

  // Those that lie within the image.
  HWY_INLINE OutputSet Outputs() const {
    OutputSet all = 0;
    for (int y = 0; y < lines; ++y) all |= Bit(y, static_cast<int>(columns)) - Bit(y, 0);
    return all;
  }

  // `padding` stands in for the pixels outside the image.
  HWY_INLINE void Find(const KernelContext& call, const WinogradPlan& plan, const float* padding,
                       Pixels& pixels) const {
    const auto& [z_axis, y_axis, x_axis] = plan.window.axes;
    const float* first =
        call.input(0).as<float>() + image * plan.window.input_pixels() * plan.channels;
    for (int y = 0; y < kSpan; ++y) {
      const int64_t line = top - y_axis.before + y;
      for (int x = 0; x < kSpan; ++x) {
        const int64_t column = left - x_axis.before + x;
        const bool is_inside =
            line >= 0 && line < y_axis.input && column >= 0 && column < x_axis.input;
        pixels[y][x] = is_inside ? first + (line * x_axis.input + column) * plan.channels : padding;
      }
    }
  }

  int64_t image, top, left, lines, columns;
};

// A tile's sum of squares may be this many times a window's. The error of that window's output then
// stays near 1e-5 of its size.
constexpr float kMostContrast = 2048;

// Whether no window is too weak. Each holds one of the middle pixels, so those give a bound.
template <int kSpan>
HWY_INLINE bool IsEven(const float* const (&pixels)[kSpan][kSpan], int64_t channels) {
  constexpr int kMiddle = kSpan / 2 - 1;
  V sums[8];
  Unrolled<8>([&](int i) TALLOW_LAMBDA { sums[i] = hn::Zero(D()); });
  ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
    Unrolled<kSpan * kSpan>([&](auto index) TALLOW_LAMBDA {
      constexpr int kIndex = decltype(index)::value;
      constexpr int kY = kIndex / kSpan - kMiddle;
      constexpr int kX = kIndex % kSpan - kMiddle;
      constexpr int kSum = kY >= 0 && kY < 2 && kX >= 0 && kX < 2 ? 2 * kY + kX : 4 + kIndex % 4;
      const V value = lanes.Load(pixels[kIndex / kSpan][kIndex % kSpan] + c);
      sums[kSum] = hn::MulAdd(value, value, sums[kSum]);
    });
  });
  const V least = hn::Min(hn::Min(sums[0], sums[1]), hn::Min(sums[2], sums[3]));
  Unrolled<7>([&](int i) TALLOW_LAMBDA { sums[7] = hn::Add(sums[7], sums[i]); });
  // Infinity gives NaN here, or a bound that is too low.
  return hn::ReduceSum(D(), hn::MulAdd(sums[7], Splat(-1 / kMostContrast), least)) >= 0;
}

template <int kSide>
HWY_NOINLINE OutputSet FindDirectOutputs(const typename Tile<kSide>::Pixels& pixels,
                                         int64_t channels) {
  float squares[kSide + 2][kSide + 2];
  float total = 0;
  for (int y = 0; y < kSide + 2; ++y) {
    for (int x = 0; x < kSide + 2; ++x)
      total += squares[y][x] = Dot(pixels[y][x], pixels[y][x], channels);
  }
  constexpr OutputSet kAll = ~OutputSet{0};
  if (!std::isfinite(total)) return kAll;
  OutputSet empty = 0;
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      float largest = 0;
      float rest = 0;
      for (int tap = 0; tap < 9; ++tap) {
        const float square = squares[y + tap / 3][x + tap % 3];
        rest += std::min(square, largest);
        largest = std::max(square, largest);
      }
      if (largest == 0) empty |= Tile<kSide>::Bit(y, x);
      // An outlier would leak into its own windows too, through the taps that weigh it least.
      const float ordinary = rest > 0 ? rest : largest;
      if (ordinary > 0 && ordinary < total / kMostContrast) return kAll;
    }
  }
  return empty;
}

template <int kSide>
void TransformInput(const KernelContext& call, const WinogradPlan& plan, Share tiles,
                    const float* zeros, WinogradBlock block) {
  constexpr int kSpan = kSide + 2;
  const int64_t channels = plan.channels;
  const int64_t plane = plan.input_plane;
  for (int64_t i = 0; i < tiles.count; ++i, block.points += channels) {
    const Tile<kSide> tile(plan, tiles.first + i);
    typename Tile<kSide>::Pixels pixels;
    tile.Find(call, plan, zeros, pixels);
    ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      float* to = block.points + c;
      TransformSquare<kSpan, kSpan, Transforms<kSide>::Input>(
          [&](int y, int x) TALLOW_LAMBDA { return lanes.Load(pixels[y][x] + c); },
          [&](int, int, V value) TALLOW_LAMBDA { lanes.Store(value, Advance(to, plane)); });
    });
    block.direct[i] =
        IsEven(pixels, channels) ? 0 : FindDirectOutputs<kSide>(pixels, channels) & tile.Outputs();
  }
}

// Writes the sum of one window's products for each filter from `first` on.
void SumWindow(const KernelContext& call, const float* const (&window)[9], int64_t first,
               int64_t filters, float* sums) {
  const Tensor& weights = call.input(1);
  const int64_t channels = weights.shape.back();
  std::fill_n(sums, filters, 0.0F);
  for (int tap = 0; tap < 9; ++tap) {
    const float* pixel = window[tap];
    if (pixel == nullptr || std::all_of(pixel, pixel + channels, [](float x) { return x == 0; }))
      continue;
    if (std::isnan(Dot(pixel, pixel, channels))) {
      std::fill_n(sums, filters, NAN);
      return;
    }
    for (int64_t i = 0; i < filters; ++i) {
      const int64_t at = ((first + i) * 9 + tap) * channels;
      sums[i] += weights.type == DType::kFloat32 ? Dot(pixel, weights.as<float>() + at, channels)
                                                 : ops::DotWeights(pixel, weights, at, channels);
    }
  }
}

template <typename Lanes>
HWY_INLINE void FinishOutput(const GemmArgs& layer, V sum, V bias, Lanes lanes, int64_t at) {
  V value = hn::Add(sum, bias);
  if (layer.addend.data != nullptr) value = hn::Add(value, lanes.Load(layer.addend.data + at));
  lanes.Store(Clamped(value, layer.min, layer.max), layer.c.data + at);
}

template <int kSide>
HWY_NOINLINE void ComputeDirectly(const KernelContext& call, const WinogradPlan& plan,
                                  const GemmArgs& layer, const Tile<kSide>& tile, OutputSet outputs,
                                  int64_t first, int64_t corner) {
  typename Tile<kSide>::Pixels pixels;
  tile.Find(call, plan, nullptr, pixels);
  for (int i = 0; i < kSide * kSide; ++i) {
    const int y = i / kSide;
    const int x = i % kSide;
    if ((outputs & tile.Bit(y, x)) == 0) continue;
    const float* window[9];
    for (int tap = 0; tap < 9; ++tap) window[tap] = pixels[y + tap / 3][x + tap % 3];
    float sums[4 * kLanes];
    SumWindow(call, window, first, layer.columns, sums);
    const int64_t at = corner + (y * plan.window.axes[2].output + x) * layer.c.stride;
    ForEachVector(layer.columns, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      FinishOutput(layer, lanes.Load(sums + c), lanes.Load(layer.bias + c), lanes, at + c);
    });
  }
}

// For the filters from `first` on. The points were stored by columns and are loaded by lines, so x
// and y have changed places.
template <int kSide>
void TransformOutput(const KernelContext& call, const WinogradPlan& plan, int64_t first,
                     int64_t filters, Share tiles, const OutputSet* direct, const float* products) {
  const GemmArgs shared = plan.layer.Block(0, plan.layer.rows, first, filters);
  const GemmArgs layer = shared;  // the stores below could otherwise change it
  const int64_t height = plan.window.axes[1].output;
  const int64_t width = plan.window.axes[2].output;
  const int64_t plane = plan.output_plane;
  const int64_t stride = layer.c.stride;
  for (int64_t i = 0; i < tiles.count; ++i, products += plan.panel_width) {
    const Tile<kSide> tile(plan, tiles.first + i);
    const OutputSet wanted = tile.Outputs() & ~direct[i];
    const int64_t corner = ((tile.image * height + tile.top) * width + tile.left) * stride;
    ForEachVector(layer.columns, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      const V bias = lanes.Load(layer.bias + c);
      const float* from = products + c;
      TransformSquare<kSide + 2, kSide, Transforms<kSide>::Output>(
          [&](int, int) TALLOW_LAMBDA { return lanes.Load(Advance(from, plane)); },
          [&](int x, int y, V value) TALLOW_LAMBDA {
            if ((wanted & Tile<kSide>::Bit(y, x)) == 0) return;
            FinishOutput(layer, value, bias, lanes, corner + (y * width + x) * stride + c);
          });
    });
    if (HWY_UNLIKELY(direct[i] != 0))
      ComputeDirectly(call, plan, shared, tile, direct[i], first, corner);
    for (int64_t y = 0; layer.activation != ops::kNoActivation && y < tile.lines; ++y) {
      Activate(layer.activation, layer.c.data + corner + y * width * stride, stride, tile.columns,
               layer.columns);
    }
  }
}

void PackPanel(const KernelContext& call, const WinogradPlan& plan, int64_t panel, float* packed) {
  (plan.side == 2 ? TransformFilters<2> : TransformFilters<4>)(call, plan, panel, packed);
}

void BeginTiles(const KernelContext& call, const WinogradPlan& plan, Share tiles,
                const float* zeros, WinogradBlock block) {
  (plan.side == 2 ? TransformInput<2> : TransformInput<4>)(call, plan, tiles, zeros, block);
}

void FinishPanel(const KernelContext& call, const WinogradPlan& plan, Share tiles, int64_t panel,
                 WinogradBlock block, float* products) {
  const int64_t first = panel * plan.panel_width;
  const int64_t filters = std::min(plan.panel_width, plan.layer.columns - first);
  GemmArgs product;
  product.rows = tiles.count;
  product.columns = PackedWidth(filters);
  product.depth = plan.channels;
  product.next_b = plan.layer.b + first * plan.points * plan.channels;
  for (int64_t point = 0; point < plan.points; ++point) {
    product.a = {block.points + point * plan.input_plane, plan.channels};
    product.b = product.next_b;
    product.c = {products + point * plan.output_plane, plan.panel_width};
    product.next_b += product.depth * product.columns;
    Multiply(product);
  }
  (plan.side == 2 ? TransformOutput<2> : TransformOutput<4>)(call, plan, first, filters, tiles,
                                                             block.direct, products);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(PackPanel);
HWY_EXPORT(BeginTiles);
HWY_EXPORT(FinishPanel);

// In floats: the zeros, then each thread's products, then the transformed input or inputs.
struct Scratch {
  Scratch(const WinogradPlan& plan, int threads)
      : products(WholeLines(plan.channels)),
        inputs(products + threads * plan.points * plan.output_plane),
        total(inputs + (plan.shares_blocks ? 1 : threads) * plan.block_floats) {}

  int64_t products;
  int64_t inputs;
  int64_t total;
};

bool Accepts(const KernelContext& call) {
  if (call.input(0).rank() != 4 || GroupsOf(call) != 1) return false;
  const int64_t side = ops::Decode<ops::LayerAttrs>(call).winograd_tile;
  if ((side != 2 && side != 4) || call.input(0).count() == 0 ||
      call.input(0).shape.back() > 1 << 20)
    return false;
  const ops::Window window(call);
  for (const ops::WindowAxis& axis : {window.axes[1], window.axes[2]}) {
    if (axis.kernel != 3 || axis.stride != 1 || axis.dilation != 1) return false;
  }
  call.ReserveScratch(Scratch(WinogradPlan(call), call.thread_count()).total * sizeof(float));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const WinogradPlan plan(call);
  return {plan.points * plan.channels * PackedWidth(plan.layer.columns) * kFloatBytes, plan.side};
}

void PackFilters(const KernelContext& call, void* packed) {
  const WinogradPlan plan(call);
  call.ParallelFor(plan.panels, [&](int, int64_t panel) {
    HWY_DYNAMIC_DISPATCH(PackPanel)(call, plan, panel, static_cast<float*>(packed));
  });
}

Status Run(const KernelContext& call) {
  const WinogradPlan plan(call);
  const Scratch layout(plan, call.thread_count());
  auto* zeros = call.scratch<float>();
  std::fill_n(zeros, plan.channels, 0.0F);
  const auto finish = [&](int thread, Share tiles, int64_t panel, WinogradBlock input) {
    float* products = zeros + layout.products + thread * plan.points * plan.output_plane;
    HWY_DYNAMIC_DISPATCH(FinishPanel)(call, plan, tiles, panel, input, products);
  };
  if (!plan.shares_blocks) {
    call.ParallelFor(plan.blocks, [&](int thread, int64_t block) {
      const Share tiles(plan.tiles, plan.blocks, block);
      const auto input =
          WinogradBlock::At(plan, zeros + layout.inputs + thread * plan.block_floats);
      HWY_DYNAMIC_DISPATCH(BeginTiles)(call, plan, tiles, zeros, input);
      for (int64_t panel = 0; panel < plan.panels; ++panel) finish(thread, tiles, panel, input);
    });
    return {};
  }
  const auto input = WinogradBlock::At(plan, zeros + layout.inputs);
  for (int64_t block = 0; block < plan.blocks; ++block) {
    const Share tiles(plan.tiles, plan.blocks, block);
    InShares(call, tiles.count, plan.points * plan.channels, [&](int, Share part) {
      const WinogradBlock rows = {input.points + part.first * plan.channels,
                                  input.direct + part.first};
      part.first += tiles.first;
      HWY_DYNAMIC_DISPATCH(BeginTiles)(call, plan, part, zeros, rows);
    });
    call.ParallelFor(plan.panels,
                     [&](int thread, int64_t panel) { finish(thread, tiles, panel, input); });
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kFusedConvolution};

}  // namespace

const FastKernel kWinograd = {"winograd", kOperators, Accepts, Run, Layout, PackFilters};

}  // namespace tallow::simd
#endif
