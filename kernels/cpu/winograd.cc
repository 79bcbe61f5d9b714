// 3x3 convolution by Winograd's minimal filtering, which needs 16 products for a tile of 2x2
// outputs, and 36 for one of 4x4, where the direct way needs 36 and 144.
//
// Tiles of the input and the filters are both transformed into values at some points. For each
// point there is one matrix product over the channels, and a last transform gives the output's
// tiles. The packed weights are [panel of filters, channel, tap, filter], or those at the points as
// [panel, point, channel, filter]. With dilation, a
// tile's pixels lie that far apart.
//
// An output's error is a share of the whole tile's input, not of its own window's. So a tile with
// an outlier, infinity or NaN is computed directly, and so is an output whose window is all zeros.

#include <cstring>

#include "kernels/cpu/convolution.h"
#include "kernels/cpu/elementwise.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"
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
        depth(call.input(1).shape.back()),
        group_filters(layer.columns / GroupsOf(call)),
        panel_width(std::min(PanelWidth(), PackedWidth(group_filters))),
        group_panels(DivideUp(group_filters, panel_width)),
        panels(GroupsOf(call) * group_panels),
        across(TilesAlong(window.axes[2])),
        down(TilesAlong(window.axes[1])),
        tiles(call.output().shape[0] * down * across),
        stores_points(ops::StoresWinogradPoints(tiles, depth * layer.columns)) {
    if (stores_points) layer.b = layer.b.floats();
    // A block's transformed input should stay in the L2 cache. But each block reads all the
    // weights, so it is larger where those come from further away.
    constexpr int64_t kBlockElements = 1 << 16;
    const bool has_few_weights = stores_points;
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

  int64_t TilesAlong(const ops::WindowAxis& axis) const {
    const int64_t span = side * axis.dilation;
    return axis.output / span * axis.dilation + std::min(axis.output % span, axis.dilation);
  }

  struct Panel {
    int64_t first;  // filter
    int64_t filters;
    int64_t width;    // as packed
    int64_t channel;  // the first that it reads
    int64_t start;    // in the packed weights
  };
  Panel PanelOf(int64_t index) const {
    const int64_t group = index / group_panels;
    const int64_t column = index % group_panels * panel_width;
    const int64_t filters = std::min(panel_width, group_filters - column);
    return {group * group_filters + column, filters, PackedWidth(filters), group * depth,
            (group * PackedWidth(group_filters) + column) * (stores_points ? points : 9) * depth};
  }

  GemmArgs layer;
  ops::Window window;
  int64_t side;
  int64_t points;
  int64_t channels;
  int64_t depth;  // the channels of one group
  int64_t group_filters;
  int64_t panel_width;
  int64_t group_panels;
  int64_t panels;
  int64_t across;
  int64_t down;
  int64_t tiles;
  bool stores_points;
  int64_t blocks;
  bool shares_blocks;
  // From one point to the next, in the transformed input and in one panel's products.
  int64_t input_plane;
  int64_t output_plane;
  int64_t block_floats;
};

// The channels whose weights are transformed at once, for one column of points.
inline constexpr int64_t kTransformedDepth = 128;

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
#include "kernels/cpu/narrow-inl.h"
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

// Some channels of a panel's taps, at one column of points.
template <int kSide, typename T>
void TransformColumn(const T* taps, int64_t channels, int64_t width, int column, float* points,
                     int64_t point_stride) {
  const auto transform = [&](const auto& along_line) TALLOW_LAMBDA {
    for (const T* end = taps + 9 * channels * width; taps < end; taps += 8 * width) {
      for (const T* line_end = taps + width; taps < line_end; taps += kLanes, points += kLanes) {
        V lines[3];
        V values[kSide + 2];
        Unrolled<3>([&](int y) TALLOW_LAMBDA { lines[y] = along_line(taps + 3 * y * width); });
        Transforms<kSide>::Filter(lines, values);
        Unrolled<kSide + 2>(
            [&](int y) TALLOW_LAMBDA { WholeVector::Store(values[y], points + y * point_stride); });
      }
    }
  };
  if (column == 0 || column == kSide + 1) {
    const int64_t offset = column == 0 ? 0 : 2 * width;
    return transform([&](const T* line) TALLOW_LAMBDA { return LoadWeights(line + offset); });
  }
  const V point = Splat(Transforms<kSide>::kPoints[column]);
  transform([&](const T* line) TALLOW_LAMBDA {
    const V rest = hn::MulAdd(LoadWeights(line + 2 * width), point, LoadWeights(line + width));
    return hn::MulAdd(rest, point, LoadWeights(line));
  });
}

void TransformFilters(const WinogradPlan& plan, Weights taps, int64_t channels, int64_t width,
                      int column, float* points, int64_t point_stride) {
  WithFloatType(taps, [&](const auto* typed) TALLOW_LAMBDA {
    plan.side == 2 ? TransformColumn<2>(typed, channels, width, column, points, point_stride)
                   : TransformColumn<4>(typed, channels, width, column, points, point_stride);
  });
}

// One tile's place in the output, and the pixels of its input.
template <int kSide>
struct Tile {
  static constexpr int kSpan = kSide + 2;
  using Pixels = const float* [kSpan][kSpan];

  HWY_INLINE Tile(const WinogradPlan& plan, int64_t index)
      : image(index / plan.across / plan.down),
        top(Start(plan.window.axes[1], index / plan.across % plan.down)),
        left(Start(plan.window.axes[2], index % plan.across)),
        lines(Count(plan.window.axes[1], top)),
        columns(Count(plan.window.axes[2], left)) {}

  static HWY_INLINE int64_t Start(const ops::WindowAxis& axis, int64_t index) {
    return axis.dilation == 1
               ? index * kSide
               : index / axis.dilation * kSide * axis.dilation + index % axis.dilation;
  }
  static HWY_INLINE int64_t Count(const ops::WindowAxis& axis, int64_t start) {
    return std::min<int64_t>(kSide, axis.dilation == 1
                                        ? axis.output - start
                                        : DivideUp(axis.output - start, axis.dilation));
  }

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
      const int64_t line = top - y_axis.before + y * y_axis.dilation;
      for (int x = 0; x < kSpan; ++x) {
        const int64_t column = left - x_axis.before + x * x_axis.dilation;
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
  const auto& [z_axis, y_axis, x_axis] = plan.window.axes;
  for (int i = 0; i < kSide * kSide; ++i) {
    const int y = i / kSide;
    const int x = i % kSide;
    if ((outputs & tile.Bit(y, x)) == 0) continue;
    const float* window[9];
    for (int tap = 0; tap < 9; ++tap) {
      const float* pixel = pixels[y + tap / 3][x + tap % 3];
      window[tap] = pixel != nullptr ? pixel + first / plan.group_filters * plan.depth : nullptr;
    }
    float sums[GemmKernel::kMostColumns];
    SumWindow(call, window, first, layer.columns, sums);
    const int64_t at =
        corner + (y * y_axis.dilation * x_axis.output + x * x_axis.dilation) * layer.c.stride;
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
  GemmArgs shared = plan.layer;
  shared.b = {};  // its weights are not in panels of that depth
  shared = shared.Block(0, shared.rows, first, filters);
  const GemmArgs layer = shared;  // the stores below could otherwise change it
  const int64_t height = plan.window.axes[1].output;
  const int64_t width = plan.window.axes[2].output;
  const int64_t plane = plan.output_plane;
  const int64_t stride = layer.c.stride;
  const int64_t across = plan.window.axes[2].dilation * stride;
  const int64_t down = plan.window.axes[1].dilation * width * stride;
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
            FinishOutput(layer, value, bias, lanes, corner + y * down + x * across + c);
          });
    });
    if (HWY_UNLIKELY(direct[i] != 0))
      ComputeDirectly(call, plan, shared, tile, direct[i], first, corner);
    for (int64_t y = 0; layer.activation != ops::kNoActivation && y < tile.lines; ++y) {
      Activate(layer.activation, layer.c.data + corner + y * down, across, tile.columns,
               layer.columns);
    }
  }
}

void BeginTiles(const KernelContext& call, const WinogradPlan& plan, Share tiles,
                const float* zeros, WinogradBlock block) {
  (plan.side == 2 ? TransformInput<2> : TransformInput<4>)(call, plan, tiles, zeros, block);
}

// The transformed weights follow the products in the scratch.
void FinishPanel(const KernelContext& call, const WinogradPlan& plan, Share tiles, int64_t index,
                 WinogradBlock block, float* products) {
  const WinogradPlan::Panel panel = plan.PanelOf(index);
  const int span = static_cast<int>(plan.side) + 2;
  const int64_t slab = plan.stores_points ? plan.depth : kTransformedDepth;
  float* transformed = products + plan.points * plan.output_plane;
  Weights weights = plan.layer.b + panel.start;
  // The products are small and many, so they go straight to the microkernel.
  static constexpr float kZeros[GemmKernel::kMostColumns] = {};
  const GemmKernel& kernel = Best(gemm_kernels);
  const int64_t row_tiles = kernel.TilesOf(tiles.count);
  const int64_t rows = tiles.count / row_tiles;
  const int64_t tall = tiles.count % row_tiles;
  // All the points of a slab share the fetching of the next.
  const int64_t planes = plan.stores_points ? plan.points : 9;
  const int64_t steps = plan.points * row_tiles * kernel.tile.columns / kernel.column_unit;
  const auto step = static_cast<uintptr_t>(
      DivideUp(GemmKernel::kDepthUnit * planes * panel.width * ElementBytes(weights.type), steps));
  GemmArgs product = GemmArgs::OfSizes(tiles.count, panel.width, 0);
  product.bias = kZeros;
  for (int64_t channel = 0; channel < plan.depth; channel += slab) {
    product.depth = std::min(slab, plan.depth - channel);
    const int64_t count = product.depth * panel.width;
    const int64_t stride = plan.stores_points ? count : WholeLines(count) | 16;
    Prefetcher next = {
        reinterpret_cast<uintptr_t>((weights + (plan.stores_points ? 1 : 9) * count).data), step};
    product.a = {block.points + panel.channel + channel, plan.channels};
    product.c = {products, plan.panel_width};
    for (int column = 0; column < span; ++column) {
      if (!plan.stores_points)
        TransformFilters(plan, weights, product.depth, panel.width, column, transformed, stride);
      const float* lines =
          plan.stores_points ? weights.floats() + column * span * count : transformed;
      for (int line = 0; line < span; ++line) {
        product.b = lines + line * stride;
        if (channel > 0) product.addend = {product.c.data, product.c.stride};
        if (tall > 0) kernel.multiply(product, 0, rows + 1, tall, next);
        kernel.multiply(product, tall * (rows + 1), rows, row_tiles - tall, next);
        product.a.data += plan.input_plane;
        product.c.data += plan.output_plane;
      }
    }
    weights = weights + planes * count;
  }
  (plan.side == 2 ? TransformOutput<2> : TransformOutput<4>)(call, plan, panel.first, panel.filters,
                                                             tiles, block.direct, products);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(TransformFilters);
HWY_EXPORT(BeginTiles);
HWY_EXPORT(FinishPanel);

// In floats: the zeros, then each thread's products, then the transformed input or inputs.
struct Scratch {
  Scratch(const WinogradPlan& plan, int threads)
      : products(WholeLines(plan.channels)),
        each(plan.points * plan.output_plane +
             (plan.stores_points ? 0
                                 : (plan.side + 2) * (kTransformedDepth * plan.panel_width + 16))),
        inputs(products + threads * each),
        total(inputs + (plan.shares_blocks ? 1 : threads) * plan.block_floats) {}

  int64_t products;
  int64_t each;
  int64_t inputs;
  int64_t total;
};

bool Accepts(const KernelContext& call) {
  if (call.input(0).rank() != 4) return false;
  // With AMX, all the products in bfloat16 take less time than the transforms.
  if (call.input(1).type == DType::kBFloat16 && GroupsOf(call) == 1 && HasAll(Cpu(), kAmx))
    return false;
  const int64_t side = ops::Decode<ops::LayerAttrs>(call).winograd_tile;
  if ((side != 2 && side != 4) || call.input(0).count() == 0 ||
      call.input(0).shape.back() > 1 << 20)
    return false;
  const ops::Window window(call);
  for (const ops::WindowAxis& axis : {window.axes[1], window.axes[2]}) {
    if (axis.kernel != 3 || axis.stride != 1) return false;
  }
  call.ReserveScratch(Scratch(WinogradPlan(call), call.thread_count()).total * sizeof(float));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const WinogradPlan plan(call);
  const int64_t count = plan.PanelOf(plan.panels).start;
  const int64_t variant = GroupsOf(call) * 8 + (plan.stores_points ? plan.side : 0);
  return plan.stores_points ? PackedLayout{count * kFloatBytes, variant, 1, true}
                            : PanelLayout(call, count, variant);
}

// Of some channels.
void PackTaps(const KernelContext& call, const WinogradPlan::Panel& panel, int64_t channel,
              int64_t channels, Weights to) {
  const int64_t depth = call.input(1).shape.back();
  if (panel.filters < panel.width)
    std::memset(const_cast<void*>(to.data), 0,
                static_cast<size_t>(9 * channels * panel.width * ElementBytes(to.type)));
  for (int64_t tap = 0; tap < 9; ++tap) {
    const Weights from = Weights(call.input(1)) + ((panel.first * 9 + tap) * depth + channel);
    TransposeWeights(from, 9 * depth, panel.filters, channels, to + tap * panel.width,
                     9 * panel.width);
  }
}

void PackFilters(const KernelContext& call, void* packed) {
  constexpr int64_t kAtOnce = 8;
  const WinogradPlan plan(call);
  call.ParallelFor(plan.panels, [&](int, int64_t index) {
    const WinogradPlan::Panel panel = plan.PanelOf(index);
    const int64_t slab = plan.stores_points ? kAtOnce : kTransformedDepth;
    for (int64_t channel = 0; channel < plan.depth; channel += slab) {
      const int64_t channels = std::min(slab, plan.depth - channel);
      if (!plan.stores_points) {
        PackTaps(call, panel, channel, channels,
                 Weights(packed, plan.layer.b.type) + (panel.start + 9 * channel * panel.width));
        continue;
      }
      float taps[9 * kAtOnce * GemmKernel::kMostColumns];
      PackTaps(call, panel, channel, channels, taps);
      const int64_t stride = plan.depth * panel.width;
      float* points = static_cast<float*>(packed) + panel.start + channel * panel.width;
      for (int column = 0; column < plan.side + 2; ++column) {
        HWY_DYNAMIC_DISPATCH(TransformFilters)(plan, taps, channels, panel.width, column,
                                               points + column * (plan.side + 2) * stride, stride);
      }
    }
  });
}

Status Run(const KernelContext& call) {
  const WinogradPlan plan(call);
  const Scratch layout(plan, call.thread_count());
  auto* zeros = call.scratch<float>();
  std::fill_n(zeros, plan.channels, 0.0F);
  const auto finish = [&](int thread, Share tiles, int64_t panel, WinogradBlock input) {
    float* products = zeros + layout.products + thread * layout.each;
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
