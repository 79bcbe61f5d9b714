#include "kernels/simd/gemm.h"

#include "kernels/simd/elementwise.h"
#include "kernels/simd/tasks.h"
#include "kernels/simd/transpose.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3
constexpr int kPanelVectors = 2;  // of 16 registers
#else
constexpr int kPanelVectors = 4;  // of 32
#endif
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr int kUnrolled = 4;

template <int kRows, int kVectors>
HWY_INLINE void Accumulate(const float* const (&a)[kRows], int64_t k, const float* b,
                           V (&sums)[kRows][kVectors]) {
  V line[kVectors];
  HWY_UNROLL(4)
  for (int v = 0; v < kVectors; ++v) line[v] = WholeVector::Load(b + v * kLanes);
  HWY_UNROLL(6)
  for (int r = 0; r < kRows; ++r) {
    const V factor = Splat(a[r][k]);
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) AddProduct(factor, line[v], sums[r][v]);
  }
}

#if HWY_ARCH_ARM_A64
// These are functions, as Clang does not capture what only a lambda's assembly names.
template <int kFirst, int kCount>
HWY_INLINE void LoadPair(const float* vectors, V (&pair)[2]) {
  asm volatile("ldp %q0, %q1, [%2, %3]"
               : "=w"(pair[0].raw), "=w"(pair[1].raw)
               : "r"(vectors), "i"(kFirst * sizeof(V)),
                 "m"(*reinterpret_cast<const float (*)[kCount * kLanes]>(vectors)));
}

template <int kLane>
HWY_INLINE void AddByLane(const V& line, const V& factors, V& sum) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]"
               : "+w"(sum.raw)
               : "w"(line.raw), "w"(factors.raw), "i"(kLane));
}
#endif

// kUnrolled steps, shared out among the sets of sums.
template <int kSets, int kRows, int kVectors>
HWY_INLINE void AccumulateSteps(const float* const (&a)[kRows], int64_t k, const float* b,
                                V (&sums)[kSets][kRows][kVectors], Prefetcher& next) {
#if HWY_ARCH_ARM_A64
  // NEON multiplies by a lane, so one load of a row serves all the steps. That takes every
  // register, so the order is pinned: GCC would otherwise load ahead, and spill.
  static_assert(kUnrolled == kLanes);
  V factors[kRows];
  Unrolled<kRows>([&](int r) TALLOW_LAMBDA { factors[r] = WholeVector::Load(a[r] + k); });
  next.Step(kPanelVectors);
  Unrolled<kUnrolled * kVectors / 2>([&](auto pair) TALLOW_LAMBDA {
    constexpr int kFirst = 2 * decltype(pair)::value;
    V lines[2];
    LoadPair<kFirst, kUnrolled * kVectors>(b, lines);
    Unrolled<2>([&](auto half) TALLOW_LAMBDA {
      constexpr int kIndex = kFirst + decltype(half)::value;
      Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
        AddByLane<kIndex / kVectors>(lines[half], factors[r],
                                     sums[kIndex / kVectors % kSets][r][kIndex % kVectors]);
      });
    });
  });
#else
  HWY_UNROLL(4)
  for (int u = 0; u < kUnrolled; ++u) {
    if (u < kPanelVectors) next.Step();
    Accumulate(a, k + u, b + u * kVectors * kLanes, sums[u % kSets]);
  }
#endif
}

template <int kRows, int kVectors, typename Function>
HWY_INLINE void ForEachSum(V (&sums)[kRows][kVectors], const Function& visit) {
  Unrolled<kRows * kVectors>([&](int i) TALLOW_LAMBDA {
    visit(sums[i / kVectors][i % kVectors], i / kVectors, i % kVectors);
  });
}

// For a panel that ends within a vector.
HWY_NOINLINE void FinishRagged(const Product& p, int64_t row, const float* sums, int rows) {
  for (int r = 0; r < rows; ++r) {
    ForEachVector(p.columns, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      V sum = WholeVector::Load(sums + r * kPanelWidth + i);
      if (p.addend.data != nullptr) sum = hn::Add(sum, lanes.Load(p.addend.At(row + r, i).data));
      lanes.Store(Clamped(sum, p.min, p.max), p.c.At(row + r, i).data);
    });
  }
}

template <int kRows, int kVectors>
HWY_INLINE void Finish(const Product& p, int64_t row, V (&sums)[kRows][kVectors]) {
  if (HWY_UNLIKELY(p.columns != kVectors * kLanes)) {
    float spilled[kRows * kPanelWidth];
    ForEachSum(sums, [&](V sum, int r, int v) TALLOW_LAMBDA {
      WholeVector::Store(sum, spilled + r * kPanelWidth + v * kLanes);
    });
    return FinishRagged(p, row, spilled, kRows);
  }
  if (p.addend.data != nullptr) {
    const float* addend = p.addend.data + row * p.addend.stride;
    ForEachSum(sums, [&](V& sum, int r, int v) TALLOW_LAMBDA {
      sum = hn::Add(sum, WholeVector::Load(addend + r * p.addend.stride + v * kLanes));
    });
  }
  if (p.min != -INFINITY) {
    ForEachSum(sums, [&](V& sum, int, int) TALLOW_LAMBDA { sum = AtLeast(sum, p.min); });
  }
  if (p.max != INFINITY) {
    ForEachSum(sums, [&](V& sum, int, int) TALLOW_LAMBDA { sum = AtMost(sum, p.max); });
  }
  const int64_t stride = p.c.stride;
  float* c = p.c.data + row * stride;
  Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
    c = Opaque(c);  // or GCC works out each store's address on its own
    Unrolled<kVectors>([&](int v)
                           TALLOW_LAMBDA { WholeVector::Store(sums[r][v], c + v * kLanes); });
    c += stride;
  });
}

// `p` is one panel, whose bias is whole vectors.
template <int kRows, int kVectors>
HWY_NOINLINE void MultiplyTiles(const Product& p, int64_t row, int64_t tiles, Prefetcher& shared) {
  // A small tile keeps several sets of sums, so that no multiplication waits for the one before.
  constexpr int kSets = kRows * kVectors <= 2 ? 4 : kRows * kVectors <= 6 ? 2 : 1;
  constexpr int64_t kWidth = kVectors * kLanes;
  Prefetcher next = shared;
  for (; tiles > 0; --tiles, row += kRows) {
    V sums[kSets][kRows][kVectors];
    HWY_UNROLL(4)
    for (int set = 0; set < kSets; ++set) {
      ForEachSum(sums[set], [&](V& sum, int, int v) TALLOW_LAMBDA {
        sum = set == 0 ? WholeVector::Load(p.bias + v * kLanes) : hn::Zero(D());
      });
    }
    const float* a[kRows];
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) a[r] = p.a.data + (row + r) * p.a.stride;
    const float* b = p.b;
    const int64_t depth = p.depth;
    int64_t k = 0;
    for (; k + kUnrolled <= depth; k += kUnrolled, b += kUnrolled * kWidth) {
      AccumulateSteps(a, k, b, sums, next);
    }
    for (; k < depth; ++k, b += kWidth) Accumulate(a, k, b, sums[0]);
    HWY_UNROLL(4)
    for (int set = 1; set < kSets; ++set) {
      ForEachSum(sums[0],
                 [&](V& sum, int r, int v) TALLOW_LAMBDA { sum = hn::Add(sum, sums[set][r][v]); });
    }
    Finish(p, row, sums[0]);
  }
  shared = next;
}

using TilesFunction = void (*)(const Product&, int64_t, int64_t, Prefetcher&);

template <int kVectors>
constexpr TilesFunction kByRows[kTileRows] = {
    MultiplyTiles<1, kVectors>, MultiplyTiles<2, kVectors>, MultiplyTiles<3, kVectors>,
    MultiplyTiles<4, kVectors>, MultiplyTiles<5, kVectors>, MultiplyTiles<6, kVectors>};
constexpr const TilesFunction* kByVectors[] = {
    kByRows<1>, kByRows<2>, kByRows<std::min(3, kPanelVectors)>, kByRows<kPanelVectors>};

// One row is bound by reading the panels, and memory gives most when it is read in several places
// at once. So this takes kStreams panels that lie `gap` columns apart.
template <int kStreams>
HWY_NOINLINE void MultiplyRow(const Product& p, int64_t first, int64_t gap) {
  V sums[kStreams][kPanelVectors];
  const auto column = [&](int stream, int v) { return first + stream * gap + v * kLanes; };
  ForEachSum(sums, [&](V& sum, int stream, int v) TALLOW_LAMBDA {
    sum = p.bias != nullptr ? WholeVector::Load(p.bias + column(stream, v)) : hn::Zero(D());
  });
  const float* b = p.b + first * p.depth;
  for (int64_t k = 0; k < p.depth; ++k, b += kPanelWidth) {
    const V factor = Splat(p.a.data[k]);
    ForEachSum(sums, [&](V& sum, int stream, int v) TALLOW_LAMBDA {
      sum = hn::MulAdd(factor, WholeVector::Load(b + stream * gap * p.depth + v * kLanes), sum);
    });
  }
  ForEachSum(sums, [&](V sum, int stream, int v) TALLOW_LAMBDA {
    if (p.addend.data != nullptr)
      sum = hn::Add(sum, WholeVector::Load(p.addend.data + column(stream, v)));
    WholeVector::Store(Clamped(sum, p.min, p.max), p.c.data + column(stream, v));
  });
}

// Gives how many columns it has done.
int64_t MultiplyStreams(const Product& p) {
  const int64_t panels = p.columns / kPanelWidth;
  const int64_t gap = panels / 4 * kPanelWidth;
  for (int64_t first = 0; first < gap; first += kPanelWidth) MultiplyRow<4>(p, first, gap);
  if (panels % 4 < 2) return 4 * gap;
  (panels % 4 == 2 ? MultiplyRow<2> : MultiplyRow<3>)(p, 4 * gap, kPanelWidth);
  return panels * kPanelWidth;
}

void MultiplyPanels(const Product& whole) {
  static constexpr float kZeros[kPanelWidth] = {};
  // Tiles differ by at most one row, as a last one of a single row would be slow.
  const int64_t tiles = DivideUp(whole.rows, kTileRows);
  const int64_t short_rows = whole.rows / tiles;
  const int64_t tall_tiles = whole.rows % tiles;
  const auto prefetch_step =
      static_cast<uintptr_t>(DivideUp(kUnrolled * kLanes * sizeof(float), tiles));
  const int64_t slab =
      whole.depth <= kSlabDepth
          ? whole.depth
          : DivideUp(whole.depth, DivideUp(whole.depth, kSlabDepth) * kUnrolled) * kUnrolled;

  // Slabs also keep a long sum from losing digits.
  const bool streams = whole.rows == 1 && whole.depth <= 16 * kSlabDepth;
  const int64_t done = streams ? MultiplyStreams(whole) : 0;
  Product p = whole;
  for (int64_t k = 0; k < whole.depth; k += slab) {
    p.depth = std::min(slab, whole.depth - k);
    const bool is_last = k + p.depth == whole.depth;
    p.a = whole.a.At(0, k);
    p.min = is_last ? whole.min : -INFINITY;
    p.max = is_last ? whole.max : INFINITY;
    for (int64_t column = done; column < whole.columns; column += kPanelWidth) {
      p.columns = std::min(kPanelWidth, whole.columns - column);
      const int64_t vectors = DivideUp(p.columns, kLanes);
      p.b = whole.b + column * whole.depth + k * vectors * kLanes;
      p.c = whole.c.At(0, column);
      p.addend = k == 0 ? whole.addend.At(0, column) : Rows<const float>{p.c.data, p.c.stride};
      p.bias = k == 0 && whole.bias != nullptr ? whole.bias + column : kZeros;
      float padded_bias[kPanelWidth];
      if (p.columns % kLanes != 0) {
        std::fill(std::copy_n(p.bias, p.columns, padded_bias), std::end(padded_bias), 0.0F);
        p.bias = padded_bias;
      }
      Prefetcher next = {reinterpret_cast<uintptr_t>(p.b) +
                             static_cast<uintptr_t>(whole.depth * kPanelWidth * kFloatBytes),
                         prefetch_step};
      if (column + kPanelWidth >= whole.columns) {
        const float* start = is_last ? whole.next_b : whole.b + (k + slab) * kPanelWidth;
        next = start != nullptr ? Prefetcher{reinterpret_cast<uintptr_t>(start), prefetch_step}
                                : Prefetcher{reinterpret_cast<uintptr_t>(p.b), 0};
      }
      const TilesFunction* by_rows = kByVectors[vectors - 1];
      if (tall_tiles > 0) by_rows[short_rows](p, 0, tall_tiles, next);
      by_rows[short_rows - 1](p, tall_tiles * (short_rows + 1), tiles - tall_tiles, next);
    }
  }
  Activate(whole.activation, whole.c.data, whole.c.stride, whole.rows, whole.columns);
}

void PackPanels(const Unpacked& m, int64_t first, int64_t depth, float* packed) {
  for (int64_t column = 0; column < m.columns; column += kPanelWidth) {
    const int64_t columns = std::min(kPanelWidth, m.columns - column);
    const int64_t width = DivideUp(columns, kLanes) * kLanes;
    const float* from = m.data + column * m.column_stride;
    float* panel = packed + column * depth + first * width;
    if (columns < width) std::fill_n(panel, m.depth * width, 0.0F);
    if (m.column_stride != 1) {
      Transpose(from, m.column_stride, columns, m.depth, panel, width);
      continue;
    }
    for (int64_t k = 0; k < m.depth; ++k) {
      CopyFloats(from + k * m.depth_stride, columns, panel + k * width);
    }
  }
}

int64_t Width(bool of_panel) { return of_panel ? kPanelWidth : kLanes; }

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {

HWY_EXPORT(MultiplyPanels);
HWY_EXPORT(PackPanels);
HWY_EXPORT(Width);

int64_t PanelWidth() { return HWY_DYNAMIC_DISPATCH(Width)(true); }

int64_t PackedWidth(int64_t columns) {
  const int64_t lanes = HWY_DYNAMIC_DISPATCH(Width)(false);
  return DivideUp(columns, lanes) * lanes;
}

void PackRows(const Unpacked& matrix, int64_t first, int64_t depth, float* packed) {
  HWY_DYNAMIC_DISPATCH(PackPanels)(matrix, first, depth, packed);
}

void Pack(const Call& call, const Unpacked& matrix, float* packed) {
  const int64_t width = PanelWidth();
  InShares(call, DivideUp(matrix.columns, width), matrix.depth * width, [&](int, Share panels) {
    Unpacked part = matrix;
    part.data += panels.first * width * matrix.column_stride;
    part.columns = std::min(panels.end() * width, matrix.columns) - panels.first * width;
    Pack(part, packed + panels.first * width * matrix.depth);
  });
}

void Multiply(const Product& product) { HWY_DYNAMIC_DISPATCH(MultiplyPanels)(product); }

Product Product::OfLayer(const Call& call) {
  const Shape& weight = call.input(1).shape;
  Product product;
  product.b = static_cast<const float*>(call.packed);
  product.c = {call.output().as<float>(), weight[0]};
  product.rows = call.output().count() / weight[0];
  product.columns = weight[0];
  product.depth = weight.Count(1, weight.rank);
  product.bias = call.input_count() > 2 ? call.input(2).as<float>() : nullptr;
  product.addend = {ops::ResidualOf<float>(call), weight[0]};
  product.SetEpilogue(ops::Decode<ops::LayerAttrs>(call).epilogue);
  return product;
}

Product Product::Block(int64_t first_row, int64_t row_count, int64_t first_column,
                       int64_t column_count) const {
  Product block = *this;
  block.a = a.At(first_row, 0);
  block.b = b + first_column * depth;
  block.c = c.At(first_row, first_column);
  block.rows = row_count;
  block.columns = column_count;
  if (bias != nullptr) block.bias += first_column;
  block.addend = addend.At(first_row, first_column);
  return block;
}

Blocking::Blocking(const Product& p, int threads, bool gathers)
    : rows_(p.rows), columns_(p.columns), panel_width_(PanelWidth()) {
  // Safe parts of the usual L2 and L1 caches. Halving or doubling these changes little.
  constexpr int64_t kCachedFloats = 1 << 16;
  constexpr int64_t kNearFloats = 6000;
  // With this many rows, reading the weights hides behind the work on them.
  constexpr int64_t kOwnRows = 48;
  constexpr int64_t kProductsPerTask = 1 << 15;
  constexpr int64_t kProductsPerLongTask = 1 << 23;
  const int64_t panels = DivideUp(p.columns, panel_width_);
  const int64_t depth = gathers ? p.depth : std::min(p.depth, kSlabDepth);
  // With weights that stay in the cache, few rows at a time keep the results there too.
  const bool has_few_weights = p.depth * p.columns <= kCachedFloats;
  const int64_t most_rows = has_few_weights
                                ? std::max<int64_t>(kNearFloats / (p.depth + p.columns), 24)
                                : std::clamp<int64_t>(kCachedFloats / depth, 96, 256);
  const int64_t tiles = DivideUp(p.rows, kTileRows);
  row_parts_ = DivideUp(tiles, most_rows / kTileRows);
  column_parts_ = 1;

  // A product of few rows is bound by reading its weights, which goes best in long runs.
  const int tasks_each = p.rows == 1 ? 1 : 4;
  const double products =
      static_cast<double>(std::max<int64_t>(p.rows, 4)) * static_cast<double>(p.columns * p.depth);
  const auto wanted =
      static_cast<int64_t>(std::min<double>(products / kProductsPerTask, tasks_each * threads));
  if (threads == 1 || wanted < 2) return;
  // With enough rows, each thread keeps the same ones from layer to layer, and so in its own cache.
  if (p.rows >= kOwnRows * threads || p.rows > p.columns || panels < threads) {
    const int64_t least = p.rows > p.columns ? wanted : std::min(wanted, p.rows / kOwnRows);
    row_parts_ = std::min(DivideUp(std::max(row_parts_, least), threads) * threads, tiles);
    // The last task of a long product must be short, as the other threads wait for it.
    const double long_tasks = std::min<double>(products / kProductsPerLongTask, 16 * threads);
    if (!gathers)
      column_parts_ = std::clamp<int64_t>(static_cast<int64_t>(long_tasks) / row_parts_, 1, panels);
    if (row_parts_ >= threads) return;
  }
  const int64_t parts =
      gathers ? threads : DivideUp(DivideUp(wanted, row_parts_), threads) * threads;
  column_parts_ = std::min(parts, panels);
}

int64_t Blocking::most_rows() const {
  return std::min(DivideUp(DivideUp(rows_, kTileRows), row_parts_) * kTileRows, rows_);
}

Blocking::Extent Blocking::ExtentOf(int64_t index) const {
  // The tiles at the end are a row short, and so make up the count.
  const int64_t tile_count = DivideUp(rows_, kTileRows);
  const Share tiles(tile_count, row_parts_, index % row_parts_);
  const Share panels(DivideUp(columns_, panel_width_), column_parts_, index / row_parts_);
  const int64_t first_row = Share(rows_, tile_count, tiles.first).first;
  const int64_t first_column = panels.first * panel_width_;
  return {first_row, Share(rows_, tile_count, tiles.end()).first - first_row, first_column,
          std::min(panels.end() * panel_width_, columns_) - first_column};
}

Product Blocking::Block(const Product& p, int64_t index, int64_t* first_row) const {
  const Extent e = ExtentOf(index);
  *first_row = e.first_row;
  Product block = p.Block(e.first_row, e.rows, e.first_column, e.columns);
  const int64_t next_column = (e.first_column + e.columns) % p.columns;
  block.next_b = e.first_row + e.rows < p.rows ? block.b : p.b + next_column * p.depth;
  return block;
}

}  // namespace tallow::simd
#endif
