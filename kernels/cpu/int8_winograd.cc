// Winograd's algorithm for quantized 3x3 convolutions, on CPUs whose int16 products are as quick as
// their int8 ones.
//
// The transforms are scaled to whole numbers, so it is exact. The sums may wrap on the way, and
// come out right if the true ones are small enough, which the compiler checks from the weights.
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/int8_layer.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"

#ifndef TALLOW_SIMD_INT8_WINOGRAD_SHARED
#define TALLOW_SIMD_INT8_WINOGRAD_SHARED
namespace tallow::simd {

struct Int8Winograd {
  explicit Int8Winograd(const KernelContext& call)
      : layer(call),
        kernel(*FindQgemm(WeightType::kInt16)),
        width(kernel.tile.columns),
        side(layer.attrs.winograd_tile),
        points(ops::WinogradPoints(side)),
        channels(call.input(0).shape[3]),
        steps(DivideUp(channels, 2)),
        stride(DivideUp(steps, width / 2) * width / 2),
        across(DivideUp(layer.window.axes[2].output, side)),
        down(DivideUp(layer.window.axes[1].output, side)),
        tiles(call.input(0).shape[0] * down * across),
        panels(DivideUp(layer.filters, width)),
        point_bytes(PanelBytes(kernel, 2 * steps)),
        stores_points(ops::StoresWinogradPoints(tiles, channels * layer.filters)),
        panel_bytes(Requantization::Bytes(width) +
                    (stores_points ? points * point_bytes : 9 * point_bytes / 2)) {
    // Each block reads all the weights, and its transformed tiles must stay in the L2 cache.
    const int64_t most_tiles = std::clamp<int64_t>((80 << 10) / (points * stride), 18, 36);
    const int64_t threads = call.thread_count();
    blocks = DivideUp(tiles, most_tiles);
    if (blocks >= threads) blocks = std::min(DivideUp(blocks, threads) * threads, tiles);
    parts = std::min(DivideUp(threads, blocks), panels);
    // An odd number of cache lines, so that the points do not compete for one set.
    point_words = WholeLines(DivideUp(tiles, blocks) * stride) | 16;
    point_sums = WholeLines(DivideUp(tiles, blocks) * width) | 16;
  }

  // In bytes, of the two lines of points that are transformed together.
  int64_t transformed_stride() const { return point_bytes | 64; }
  int64_t scratch() const {
    return points * (point_words + point_sums) +
           (stores_points ? 0 : WholeLines((side + 2) * transformed_stride() / 2));
  }

  ops::QuantizedLayer layer;
  const QgemmKernel& kernel;
  int64_t width;  // of a panel
  int64_t side;
  int64_t points;
  int64_t channels;
  int64_t steps;
  int64_t stride;  // of a transformed tile's words
  int64_t across;
  int64_t down;
  int64_t tiles;
  int64_t panels;
  int64_t point_bytes;
  bool stores_points;  // or else the taps, as int8 in the same order
  int64_t panel_bytes;
  int64_t blocks;  // of tiles
  int64_t parts;   // of the panels
  int64_t point_words;
  int64_t point_sums;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/int8_winograd.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

using VS = hn::Vec<DS>;

template <typename T>
HWY_INLINE T Twice(T x) {
  return hn::Add(x, x);
}

// In place, on every `step`th element.
template <int kSide>
HWY_INLINE void TransformInput(VS* x, int step) {
  const auto d = [&](int i) TALLOW_LAMBDA -> VS& { return x[i * step]; };
  if constexpr (kSide == 2) {
    const VS first = d(1);
    d(0) = hn::Sub(d(0), d(2));
    d(1) = hn::Add(first, d(2));
    d(2) = hn::Sub(d(2), first);
    d(3) = hn::Sub(first, d(3));
  } else {
    const VS even = hn::Sub(d(4), d(2));
    const VS odd = hn::Sub(d(3), d(1));
    const VS wide_even = hn::Sub(d(4), hn::ShiftLeft<2>(d(2)));
    const VS wide_odd = hn::Sub(d(3), hn::ShiftLeft<2>(d(1)));
    d(0) = hn::Add(hn::ShiftLeft<2>(hn::Sub(d(0), d(2))), even);
    d(5) = hn::Sub(hn::Sub(d(5), d(3)), hn::ShiftLeft<2>(odd));
    d(1) = hn::Add(wide_even, wide_odd);
    d(2) = hn::Sub(wide_even, wide_odd);
    d(3) = hn::Add(even, Twice(odd));
    d(4) = hn::Sub(even, Twice(odd));
  }
}

// The results replace the first kSide elements.
template <int kSide>
HWY_INLINE void TransformOutput(VI* x, int step) {
  const auto m = [&](int i) TALLOW_LAMBDA -> VI& { return x[i * step]; };
  const VI sum = hn::Add(m(1), m(2));
  const VI difference = hn::Sub(m(1), m(2));
  if constexpr (kSide == 2) {
    m(0) = hn::Add(m(0), sum);
    m(1) = hn::Sub(difference, m(3));
  } else {
    const VI far_sum = hn::Add(m(3), m(4));
    const VI far_difference = Twice(hn::Sub(m(3), m(4)));
    m(0) = hn::Add(m(0), hn::Add(sum, far_sum));
    m(1) = hn::Add(difference, far_difference);
    m(2) = hn::Add(sum, hn::ShiftLeft<2>(far_sum));
    m(3) = hn::Add(difference, hn::ShiftLeft<2>(hn::Add(far_difference, m(5))));
  }
}

// The last of the larger is a quarter of the usual one, so that it stays within int16.
// TransformOutput makes up for that.
template <int kSide>
HWY_INLINE void TransformFilter(const VS (&g)[3], VS (&t)[kSide + 2]) {
  const VS ends = hn::Add(g[0], g[2]);
  const auto times = [](VS x, int16_t factor)
                         TALLOW_LAMBDA { return hn::Mul(x, hn::Set(DS(), factor)); };
  t[0] = times(g[0], kSide == 2 ? 2 : 6);
  t[1] = times(hn::Add(ends, g[1]), kSide == 2 ? 1 : -4);
  t[2] = times(hn::Sub(ends, g[1]), kSide == 2 ? 1 : -4);
  if constexpr (kSide == 4) {
    t[3] = hn::Add(hn::Add(g[0], hn::ShiftLeft<2>(g[2])), Twice(g[1]));
    t[4] = hn::Sub(hn::Add(g[0], hn::ShiftLeft<2>(g[2])), Twice(g[1]));
  }
  t[kSide + 1] = times(g[2], kSide == 2 ? 2 : 6);
}

// Two lines of points that share their terms. Each tap has `count` weights.
template <int kSide, int kFirst, int kSecond>
HWY_NOINLINE void TransformLines(const int8_t* taps, int64_t count, uint8_t* first, uint8_t* second,
                                 int64_t stride) {
  const hn::Rebind<int8_t, DS> bytes;
  for (int64_t i = 0; i < count; i += 2 * kLanes) {
    VS lines[2][3];
    Unrolled<3>([&](int x) TALLOW_LAMBDA {
      VS column[3];
      VS values[kSide + 2];
      Unrolled<3>([&](int y) TALLOW_LAMBDA {
        column[y] = hn::PromoteTo(DS(), hn::LoadU(bytes, taps + (3 * y + x) * count + i));
      });
      TransformFilter<kSide>(column, values);
      lines[0][x] = values[kFirst];
      lines[1][x] = values[kSecond];
    });
    Unrolled<2>([&](int line) TALLOW_LAMBDA {
      VS values[kSide + 2];
      TransformFilter<kSide>(lines[line], values);
      uint8_t* to = (line == 0 ? first : second) + 2 * i;
      Unrolled<kSide + 2>([&](int x) TALLOW_LAMBDA {
        hn::StoreU(values[x], DS(), reinterpret_cast<int16_t*>(to));
        to = Opaque(to + stride);
      });
    });
  }
}

struct LinePair {
  int lines[2];
  void (*transform)(const int8_t*, int64_t, uint8_t*, uint8_t*, int64_t);
};

LinePair PairOfLines(int64_t side, int index) {
  static constexpr LinePair kPairs[] = {{{0, 3}, TransformLines<2, 0, 3>},
                                        {{1, 2}, TransformLines<2, 1, 2>},
                                        {{0, 5}, TransformLines<4, 0, 5>},
                                        {{1, 2}, TransformLines<4, 1, 2>},
                                        {{3, 4}, TransformLines<4, 3, 4>}};
  return kPairs[side - 2 + index];
}

// Some steps of each point, from their taps.
void StorePoints(const Int8Winograd& w, const int8_t* taps, int64_t count, uint8_t* points) {
  const int64_t line_bytes = (w.side + 2) * w.point_bytes;
  for (int index = 0; index <= w.side / 2; ++index) {
    const auto [lines, transform] = PairOfLines(w.side, index);
    transform(taps, count, points + lines[0] * line_bytes, points + lines[1] * line_bytes,
              w.point_bytes);
  }
}

// The transformed weights are 4 times too large or, on the larger tile, 9 * 64 times.
template <int kSide>
HWY_INLINE VI Unscaled(VI x) {
  constexpr int32_t kInverseOfNine = 954437177;  // modulo 2^32
  return kSide == 2 ? hn::ShiftRight<2>(x)
                    : hn::ShiftRight<6>(hn::Mul(x, hn::Set(DI(), kInverseOfNine)));
}

struct Corner {
  Corner(const Int8Winograd& w, int64_t tile)
      : image(tile / (w.across * w.down)),
        y(tile / w.across % w.down * w.side),
        x(tile % w.across * w.side) {}

  void Advance(const Int8Winograd& w) {
    x += w.side;
    if (x < w.across * w.side) return;
    x = 0;
    y += w.side;
    if (y < w.down * w.side) return;
    y = 0;
    ++image;
  }

  int64_t image;
  int64_t y;
  int64_t x;
};

template <int kSide>
void TransformTile(const KernelContext& call, const Int8Winograd& w, Corner corner, int32_t* to) {
  constexpr int kSpan = kSide + 2;
  const hn::Rebind<int8_t, DS> bytes;
  const ops::WindowAxis& y_axis = w.layer.window.axes[1];
  const ops::WindowAxis& x_axis = w.layer.window.axes[2];
  const int64_t channels = w.channels;
  const int64_t point_words = w.point_words;
  const int8_t* pixels[kSpan * kSpan];
  Unrolled<kSpan * kSpan>([&](int i) TALLOW_LAMBDA {
    const int64_t y = corner.y + i / kSpan - y_axis.before;
    const int64_t x = corner.x + i % kSpan - x_axis.before;
    const bool is_inside = y >= 0 && y < y_axis.input && x >= 0 && x < x_axis.input;
    pixels[i] = is_inside ? call.input(0).as<int8_t>() +
                                ((corner.image * y_axis.input + y) * x_axis.input + x) * channels
                          : nullptr;
  });
  const VS padding = hn::Set(DS(), static_cast<int16_t>(w.layer.attrs.input_zero_point));
  for (int64_t first = 0; first < channels; first += 2 * kLanes) {
    const int64_t c = std::min(first, channels - 2 * kLanes);  // the last overlaps the one before
    VS values[kSpan * kSpan];
    for (int column = 0; column < kSpan; ++column) {
      Unrolled<kSpan>([&](int row) TALLOW_LAMBDA {
        const int8_t* pixel = pixels[row * kSpan + column];
        values[row * kSpan + column] =
            pixel != nullptr ? hn::PromoteTo(DS(), hn::LoadU(bytes, pixel + c)) : padding;
      });
      TransformInput<kSide>(values + column, kSpan);
    }
    for (int row = 0; row < kSpan; ++row) {
      VS line[kSpan];
      Unrolled<kSpan>([&](int i) TALLOW_LAMBDA { line[i] = values[row * kSpan + i]; });
      TransformInput<kSide>(line, 1);
      Unrolled<kSpan>([&](int i) TALLOW_LAMBDA {
        hn::StoreU(line[i], DS(),
                   reinterpret_cast<int16_t*>(to + (row * kSpan + i) * point_words) + c);
      });
    }
  }
}

template <int kSide>
HWY_INLINE void FinishTile(const Int8Winograd& w, Corner corner, const int32_t* sums,
                           const Requantizer& finish) {
  constexpr int kSpan = kSide + 2;
  const int64_t height = w.layer.window.axes[1].output;
  const int64_t width = w.layer.window.axes[2].output;
  VI values[kSide][kSpan];
  for (int column = 0; column < kSpan; ++column) {
    VI line[kSpan];
    Unrolled<kSpan>([&](int row) TALLOW_LAMBDA {
      line[row] = hn::LoadU(DI(), sums + (row * kSpan + column) * w.point_sums);
    });
    TransformOutput<kSide>(line, 1);
    Unrolled<kSide>([&](int row) TALLOW_LAMBDA { values[row][column] = line[row]; });
  }
  for (int64_t row = 0; row < std::min<int64_t>(kSide, height - corner.y); ++row) {
    VI line[kSpan];
    Unrolled<kSpan>([&](int i) TALLOW_LAMBDA { line[i] = values[row][i]; });
    TransformOutput<kSide>(line, 1);
    const int64_t pixel = (corner.image * height + corner.y + row) * width + corner.x;
    Unrolled<kSide>([&](int i) TALLOW_LAMBDA {
      if (corner.x + i < width) finish.Store(Unscaled<kSide>(line[i]), pixel + i);
    });
  }
}

template <int kSide>
void ConvolveTiles(const KernelContext& call, const Int8Winograd& w, Share tiles, Share panels,
                   int32_t* scratch) {
  const Corner first(w, tiles.first);
  Corner corner = first;
  for (int64_t tile = 0; tile < tiles.count; ++tile, corner.Advance(w)) {
    TransformTile<kSide>(call, w, corner, scratch + tile * w.stride);
  }
  int32_t* sums = scratch + w.points * w.point_words;
  for (int64_t panel = panels.first; panel < panels.end(); ++panel) {
    const uint8_t* header = static_cast<const uint8_t*>(call.packed) + panel * w.panel_bytes;
    const uint8_t* weights = header + Requantization::Bytes(w.width);
    const auto multiply = [&](int64_t point, const uint8_t* own, const uint8_t* next) {
      MultiplyPanel(
          {w.kernel, {scratch + point * w.point_words, w.stride}, tiles.count, w.steps, own, next},
          sums + point * w.point_sums);
    };
    for (int64_t point = 0; w.stores_points && point < w.points; ++point)
      multiply(point, weights + point * w.point_bytes, weights + (point + 1) * w.point_bytes);
    for (int index = 0; !w.stores_points && index <= kSide / 2; ++index) {
      constexpr int kSpan = kSide + 2;
      const auto [lines, transform] = PairOfLines(kSide, index);
      auto* points = reinterpret_cast<uint8_t*>(sums + w.points * w.point_sums);
      const int64_t stride = w.transformed_stride();
      transform(reinterpret_cast<const int8_t*>(weights), w.point_bytes / 2, points,
                points + kSpan * stride, stride);
      for (int i = 0; i < 2 * kSpan; ++i) {
        // The first few fetch the next panel's taps.
        const uint8_t* next =
            index == 0 && i < 5 && panel + 1 < w.panels
                ? header + w.panel_bytes + std::min(i * w.point_bytes, w.panel_bytes)
                : points + i * stride;
        multiply(lines[i / kSpan] * kSpan + i % kSpan, points + i * stride, next);
      }
    }
    const int64_t columns = w.layer.filters - panel * w.width;
    for (int64_t i = 0; i < std::min(w.width, columns); i += kLanes) {
      const Requantizer finish(call.output(), w.layer,
                               Requantization::OfPanel(header, w.width).From(i),
                               panel * w.width + i, columns - i);
      corner = first;
      for (int64_t tile = 0; tile < tiles.count; ++tile, corner.Advance(w)) {
        FinishTile<kSide>(w, corner, sums + tile * w.width + i, finish);
      }
    }
  }
}

void ConvolveBlock(const KernelContext& call, const Int8Winograd& w, Share tiles, Share panels,
                   int32_t* scratch) {
  (w.side == 2 ? ConvolveTiles<2> : ConvolveTiles<4>)(call, w, tiles, panels, scratch);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(ConvolveBlock);
HWY_EXPORT(StorePoints);

bool Accepts(const KernelContext& call) {
  const ops::QuantizedLayer layer(call);
  const int64_t channels = call.input(0).shape.back();
  if (layer.attrs.winograd_tile != 2 && layer.attrs.winograd_tile != 4) return false;
  if (HasDotProduct()) return false;
  if (call.input(0).rank() != 4 || layer.attrs.groups != 1) return false;
  // Pairs of weights are moved as one.
  if (call.input(1).data == nullptr || reinterpret_cast<uintptr_t>(call.input(1).data) % 2 != 0)
    return false;
  if (channels < FindQgemm(WeightType::kInt16)->tile.columns || channels % 2 != 0 ||
      channels > 1 << 20)
    return false;
  for (const int axis : {1, 2}) {
    const ops::WindowAxis& own = layer.window.axes[axis];
    if (own.kernel != 3 || own.stride != 1 || own.dilation != 1) return false;
  }
  call.ReserveScratch(call.thread_count() * Int8Winograd(call).scratch() * sizeof(int32_t));
  return true;
}

PackedLayout Layout(const KernelContext& call) {
  const Int8Winograd w(call);
  return Int8Layout(w.layer, w.panels * w.panel_bytes, w.stores_points ? w.side : 0);
}

// Each tap of some channels, as int8 in the order of a panel's words.
void PackTaps(const Int8Winograd& w, const int8_t* weights, int64_t filters, int64_t channels,
              int8_t* to) {
  if (filters < w.width) std::fill_n(to, 9 * channels * w.width, 0);
  for (int64_t tap = 0; tap < 9; ++tap)
    Transpose({weights + tap * w.channels, 9 * w.steps, filters, channels / 2,
               to + tap * channels * w.width, w.width},
              2);
}

void PackPanels(const KernelContext& call, void* packed) {
  const Int8Winograd w(call);
  call.ParallelFor(w.panels, [&](int, int64_t panel) {
    const int64_t first = panel * w.width;
    const int64_t filters = std::min(w.width, w.layer.filters - first);
    uint8_t* header = static_cast<uint8_t*>(packed) + panel * w.panel_bytes;
    PackHeader(call, w.layer, first, filters, w.width, header);
    const int8_t* weights = call.input(1).as<int8_t>() + first * w.layer.depth;
    uint8_t* to = header + Requantization::Bytes(w.width);
    if (!w.stores_points)
      return PackTaps(w, weights, filters, w.channels, reinterpret_cast<int8_t*>(to));
    constexpr int64_t kAtOnce = 1024;
    alignas(2) int8_t taps[9 * kAtOnce];
    for (int64_t channel = 0, channels = 0; channel < w.channels; channel += channels) {
      channels = std::min(kAtOnce / w.width / 2 * 2, w.channels - channel);
      PackTaps(w, weights + channel, filters, channels, taps);
      HWY_DYNAMIC_DISPATCH(StorePoints)(w, taps, channels * w.width, to + 2 * channel * w.width);
    }
  });
}

Status Run(const KernelContext& call) {
  const Int8Winograd w(call);
  call.ParallelFor(w.blocks * w.parts, [&](int thread, int64_t index) {
    HWY_DYNAMIC_DISPATCH(ConvolveBlock)(call, w, Share(w.tiles, w.blocks, index / w.parts),
                                        Share(w.panels, w.parts, index % w.parts),
                                        call.scratch<int32_t>() + thread * w.scratch());
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kQuantizedConvolution};

}  // namespace

const FastKernel kInt8Winograd = {"int8 winograd", kOperators, Accepts,          Run,
                                  Layout,          PackPanels, kInt8LayerResults};

}  // namespace tallow::simd
#endif
