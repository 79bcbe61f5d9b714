// 3x3 convolution by Winograd's minimal filtering, which needs 16 products for a tile of 2x2
// outputs, and 36 for one of 4x4, where the direct way needs 36 and 144.
//
// Tiles of the input and the filters are both transformed into values at some points. For each
// point there is one matrix product over the channels, and a last transform gives the output's
// tiles. The packed weights are [panel of filters, point, channel, filter].

#include "kernels/portable/window.h"
#include "kernels/simd/elementwise.h"
#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/gemm.h"
#include "kernels/simd/tasks.h"
#include "kernels/simd/transpose.h"

#ifndef TALLOW_SIMD_WINOGRAD_SHARED
#define TALLOW_SIMD_WINOGRAD_SHARED
namespace tallow::simd {

// The tiles go through in blocks. Where there are enough, each thread takes blocks of its own.
// Otherwise the threads share each block, and split the filters.
struct WinogradPlan {
  explicit WinogradPlan(const Call& call)
      : layer(Product::OfLayer(call)),
        window(call),
        side(ops::Fusion(call).winograd_tile),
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
  }

  Product layer;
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
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/winograd.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// The transforms along one axis.
template <int kSide>
struct Transforms;

// At 0, 1, -1 and infinity.
template <>
struct Transforms<2> {
  static HWY_INLINE void Input(const V (&d)[4], V (&t)[4]) {
    t[0] = hn::Sub(d[0], d[2]);
    t[1] = hn::Add(d[2], d[1]);
    t[2] = hn::Sub(d[2], d[1]);
    t[3] = hn::Sub(d[3], d[1]);
  }
  static HWY_INLINE void Filter(const V (&g)[3], V (&t)[4]) {
    t[0] = g[0];
    t[1] = hn::Mul(hn::Add(hn::Add(g[0], g[2]), g[1]), Splat(0.5F));
    t[2] = hn::Mul(hn::Sub(hn::Add(g[0], g[2]), g[1]), Splat(0.5F));
    t[3] = g[2];
  }
  static HWY_INLINE void Output(const V (&m)[4], V (&y)[2]) {
    y[0] = hn::Add(m[0], hn::Add(m[1], m[2]));
    y[1] = hn::Add(m[3], hn::Sub(m[1], m[2]));
  }
};

// At 0, a, -a, b, -b and infinity. These lose fewer digits than 1 and 2 would, and their powers are
// exact.
template <>
struct Transforms<4> {
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr float kAA = kA * kA;
  static constexpr float kBB = kB * kB;

  static HWY_INLINE V Plus(V sum, float factor, V x) { return hn::MulAdd(Splat(factor), x, sum); }
  static HWY_INLINE V Minus(V sum, float factor, V x) {
    return hn::NegMulAdd(Splat(factor), x, sum);
  }

  static HWY_INLINE void Input(const V (&d)[6], V (&t)[6]) {
    const V even_a = Minus(d[4], kBB, d[2]);
    const V odd_a = Minus(d[3], kBB, d[1]);
    const V even_b = Minus(d[4], kAA, d[2]);
    const V odd_b = Minus(d[3], kAA, d[1]);
    t[0] = Minus(even_a, kAA, Minus(d[2], kBB, d[0]));
    t[1] = Plus(even_a, kA, odd_a);
    t[2] = Minus(even_a, kA, odd_a);
    t[3] = Plus(even_b, kB, odd_b);
    t[4] = Minus(even_b, kB, odd_b);
    t[5] = Minus(Minus(d[5], kBB, d[3]), kAA, odd_a);
  }
  static HWY_INLINE void Filter(const V (&g)[3], V (&t)[6]) {
    const V scale_a = Splat(1 / (2 * kAA * (kAA - kBB)));
    const V scale_b = Splat(1 / (2 * kBB * (kBB - kAA)));
    t[0] = hn::Mul(g[0], Splat(1 / (kAA * kBB)));
    t[1] = hn::Mul(Plus(Plus(g[0], kAA, g[2]), kA, g[1]), scale_a);
    t[2] = hn::Mul(Minus(Plus(g[0], kAA, g[2]), kA, g[1]), scale_a);
    t[3] = hn::Mul(Plus(Plus(g[0], kBB, g[2]), kB, g[1]), scale_b);
    t[4] = hn::Mul(Minus(Plus(g[0], kBB, g[2]), kB, g[1]), scale_b);
    t[5] = g[2];
  }
  static HWY_INLINE void Output(const V (&m)[6], V (&y)[4]) {
    const V even_a = hn::Add(m[1], m[2]);
    const V odd_a = hn::Mul(hn::Sub(m[1], m[2]), Splat(kA));
    const V even_b = hn::Add(m[3], m[4]);
    const V odd_b = hn::Mul(hn::Sub(m[3], m[4]), Splat(kB));
    y[0] = hn::Add(m[0], hn::Add(even_a, even_b));
    y[1] = hn::Add(odd_a, odd_b);
    y[2] = Plus(hn::Mul(even_a, Splat(kAA)), kBB, even_b);
    y[3] = Plus(Plus(m[5], kAA, odd_a), kBB, odd_b);
  }
};

// Transforms a square along both axes.
template <int kFrom, int kTo, void kTransform(const V (&)[kFrom], V (&)[kTo]), typename Load,
          typename Store>
HWY_INLINE void TransformSquare(const Load& load, const Store& store) {
  V half[kFrom][kTo];
  HWY_UNROLL(6)
  for (int y = 0; y < kFrom; ++y) {
    V line[kFrom];
    HWY_UNROLL(6)
    for (int x = 0; x < kFrom; ++x) line[x] = load(y, x);
    kTransform(line, half[y]);
  }
  HWY_UNROLL(6)
  for (int x = 0; x < kTo; ++x) {
    V column[kFrom];
    V result[kTo];
    HWY_UNROLL(6)
    for (int y = 0; y < kFrom; ++y) column[y] = half[y][x];
    kTransform(column, result);
    HWY_UNROLL(6)
    for (int y = 0; y < kTo; ++y) store(y, x, result[y]);
  }
}

// A pointer that steps through the points, column by column, as TransformSquare stores them.
template <typename T>
HWY_INLINE T* Advance(T*& at, int64_t step) {
  T* now = at;
  at = Opaque(at + step);
  return now;
}

template <int kSide>
void TransformFilters(const Call& call, const WinogradPlan& plan, int64_t panel, float* packed) {
  constexpr int64_t kChannelsAtOnce = 16;
  const int64_t first = panel * plan.panel_width;
  const int64_t filters = std::min(plan.panel_width, plan.layer.columns - first);
  const int64_t width = PackedWidth(filters);
  float taps[9][kChannelsAtOnce * 4 * kLanes] = {};
  for (int64_t channel = 0; channel < plan.channels; channel += kChannelsAtOnce) {
    const int64_t channels = std::min(kChannelsAtOnce, plan.channels - channel);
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

// `zeros` stands in for the pixels of the padding.
template <int kSide>
void TransformInput(const Call& call, const WinogradPlan& plan, Share tiles, const float* zeros,
                    float* transformed) {
  constexpr int kSpan = kSide + 2;
  const auto& [z_axis, y_axis, x_axis] = plan.window.axes;
  const int64_t channels = plan.channels;
  const int64_t plane = plan.input_plane;
  for (int64_t tile = tiles.first; tile < tiles.end(); ++tile, transformed += channels) {
    const int64_t band = tile / plan.across;
    const int64_t top = band % plan.down * kSide - y_axis.before;
    const int64_t left = tile % plan.across * kSide - x_axis.before;
    const float* image =
        call.input(0).as<float>() + band / plan.down * plan.window.input_pixels() * channels;
    const float* pixels[kSpan][kSpan];
    for (int y = 0; y < kSpan; ++y) {
      const bool has_line = top + y >= 0 && top + y < y_axis.input;
      for (int x = 0; x < kSpan; ++x) {
        const bool is_inside = has_line && left + x >= 0 && left + x < x_axis.input;
        pixels[y][x] = is_inside ? image + ((top + y) * x_axis.input + left + x) * channels : zeros;
      }
    }
    ForEachVector(channels, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      float* to = transformed + c;
      TransformSquare<kSpan, kSpan, Transforms<kSide>::Input>(
          [&](int y, int x) TALLOW_LAMBDA { return lanes.Load(pixels[y][x] + c); },
          [&](int, int, V value) TALLOW_LAMBDA { lanes.Store(value, Advance(to, plane)); });
    });
  }
}

// The points were stored by columns and are loaded by lines, so x and y have changed places.
template <int kSide>
void TransformOutput(const WinogradPlan& plan, const Product& shared, Share tiles,
                     const float* products) {
  const Product layer = shared;  // the stores below could otherwise change it
  const int64_t height = plan.window.axes[1].output;
  const int64_t width = plan.window.axes[2].output;
  const int64_t plane = plan.output_plane;
  const int64_t stride = layer.c.stride;
  for (int64_t tile = tiles.first; tile < tiles.end(); ++tile, products += plan.panel_width) {
    const int64_t band = tile / plan.across;
    const int64_t top = band % plan.down * kSide;
    const int64_t left = tile % plan.across * kSide;
    const int64_t lines = std::min<int64_t>(kSide, height - top);
    const int64_t pixels = std::min<int64_t>(kSide, width - left);
    const int64_t corner = ((band / plan.down * height + top) * width + left) * stride;
    ForEachVector(layer.columns, [&](int64_t c, auto lanes) TALLOW_LAMBDA {
      const V bias = lanes.Load(layer.bias + c);
      const float* from = products + c;
      TransformSquare<kSide + 2, kSide, Transforms<kSide>::Output>(
          [&](int, int) TALLOW_LAMBDA { return lanes.Load(Advance(from, plane)); },
          [&](int x, int y, V value) TALLOW_LAMBDA {
            if (y >= lines || x >= pixels) return;
            const int64_t at = corner + (y * width + x) * stride + c;
            value = hn::Add(value, bias);
            if (layer.addend.data != nullptr)
              value = hn::Add(value, lanes.Load(layer.addend.data + at));
            lanes.Store(Clamped(value, layer.min, layer.max), layer.c.data + at);
          });
    });
    for (int64_t y = 0; layer.activation != ops::Fusion::kNoActivation && y < lines; ++y) {
      Activate(layer.activation, layer.c.data + corner + y * width * stride, stride, pixels,
               layer.columns);
    }
  }
}

void PackPanel(const Call& call, const WinogradPlan& plan, int64_t panel, float* packed) {
  (plan.side == 2 ? TransformFilters<2> : TransformFilters<4>)(call, plan, panel, packed);
}

void BeginTiles(const Call& call, const WinogradPlan& plan, Share tiles, const float* zeros,
                float* transformed) {
  (plan.side == 2 ? TransformInput<2> : TransformInput<4>)(call, plan, tiles, zeros, transformed);
}

void FinishPanel(const WinogradPlan& plan, Share tiles, int64_t panel, const float* transformed,
                 float* products) {
  const int64_t first = panel * plan.panel_width;
  const int64_t filters = std::min(plan.panel_width, plan.layer.columns - first);
  Product product;
  product.rows = tiles.count;
  product.columns = PackedWidth(filters);
  product.depth = plan.channels;
  product.next_b = plan.layer.b + first * plan.points * plan.channels;
  for (int64_t point = 0; point < plan.points; ++point) {
    product.a = {transformed + point * plan.input_plane, plan.channels};
    product.b = product.next_b;
    product.c = {products + point * plan.output_plane, plan.panel_width};
    product.next_b += product.depth * product.columns;
    Multiply(product);
  }
  (plan.side == 2 ? TransformOutput<2>
                  : TransformOutput<4>)(plan, plan.layer.Block(0, plan.layer.rows, first, filters),
                                        tiles, products);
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
        total(inputs + (plan.shares_blocks ? 1 : threads) * plan.points * plan.input_plane) {}

  int64_t products;
  int64_t inputs;
  int64_t total;
};

bool Accepts(const Call& call) {
  if (call.input(0).rank() != 4 || call.integer(0) != 1) return false;
  const int64_t side = ops::Fusion(call).winograd_tile;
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

PackedLayout Layout(const Call& call) {
  const WinogradPlan plan(call);
  return {plan.points * plan.channels * PackedWidth(plan.layer.columns) * kFloatBytes, plan.side};
}

void PackFilters(const Call& call, void* packed) {
  const WinogradPlan plan(call);
  call.ParallelFor(plan.panels, [&](int, int64_t panel) {
    HWY_DYNAMIC_DISPATCH(PackPanel)(call, plan, panel, static_cast<float*>(packed));
  });
}

Status Run(const Call& call) {
  const WinogradPlan plan(call);
  const Scratch layout(plan, call.thread_count());
  auto* zeros = call.scratch<float>();
  std::fill_n(zeros, plan.channels, 0.0F);
  const auto finish = [&](int thread, Share tiles, int64_t panel, const float* input) {
    float* products = zeros + layout.products + thread * plan.points * plan.output_plane;
    HWY_DYNAMIC_DISPATCH(FinishPanel)(plan, tiles, panel, input, products);
  };
  if (!plan.shares_blocks) {
    call.ParallelFor(plan.blocks, [&](int thread, int64_t block) {
      const Share tiles(plan.tiles, plan.blocks, block);
      float* input = zeros + layout.inputs + thread * plan.points * plan.input_plane;
      HWY_DYNAMIC_DISPATCH(BeginTiles)(call, plan, tiles, zeros, input);
      for (int64_t panel = 0; panel < plan.panels; ++panel) finish(thread, tiles, panel, input);
    });
    return {};
  }
  float* input = zeros + layout.inputs;
  for (int64_t block = 0; block < plan.blocks; ++block) {
    const Share tiles(plan.tiles, plan.blocks, block);
    InShares(call, tiles.count, plan.points * plan.channels, [&](int, Share part) {
      float* rows = input + part.first * plan.channels;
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
