#include "kernels/simd/word_gemm.h"

#include <array>
#include <cstring>

#include "cpuinfo.h"
#include "kernels/simd/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/word_gemm.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// The newer instructions are written as assembly, as a Highway target for each would add a copy of
// every kernel. The rest is because GCC spills sums when a loop needs all 16 registers.
#define TALLOW_X86_ASSEMBLY (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_INLINE void AddPairs(VI a, VI b, VI& sum) {
#if TALLOW_X86_ASSEMBLY
  VI product;
  asm("vpmaddwd %3, %2, %1\n vpaddd %1, %0, %0"
      : "+v"(sum.raw), "=&v"(product.raw)
      : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::Add(sum, hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), a), hn::BitCast(DS(), b)));
#endif
}

HWY_INLINE void AddBytesInPairs(VI a, VI unsigned_b, VI& sum) {
#if TALLOW_X86_ASSEMBLY
  VI product;
  asm("vpmaddubsw %2, %3, %1\n vpaddw %1, %0, %0"
      : "+v"(sum.raw), "=&v"(product.raw)
      : "v"(a.raw), "v"(unsigned_b.raw));
#else
  const auto product =
      hn::SatWidenMulPairwiseAdd(DS(), hn::BitCast(DU(), unsigned_b), hn::BitCast(DB(), a));
  sum = hn::BitCast(DI(), hn::Add(hn::BitCast(DS(), sum), product));
#endif
}

HWY_INLINE void AddQuads(VI a, VI b, VI& sum) {
#if TALLOW_X86_ASSEMBLY && HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpbusd %1, %2, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif TALLOW_X86_ASSEMBLY
  asm("vpdpbusd %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_ARCH_X86
  sum = hn::SumOfMulQuadAccumulate(DI(), hn::BitCast(DU(), b), hn::BitCast(DB(), a), sum);
#elif HWY_ARCH_ARM_A64
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.16b"
      : "+w"(sum.raw)
      : "w"(b.raw), "w"(a.raw));
#else
  sum = hn::SumOfMulQuadAccumulate(DI(), hn::BitCast(DB(), b), hn::BitCast(DB(), a), sum);
#endif
}

#if HWY_ARCH_ARM_A64
template <int kLane>
HWY_INLINE void AddQuadsByLane(const VI& line, const VI& words, VI& sum) {
  asm(".arch armv8.2-a+dotprod\n sdot %0.4s, %1.16b, %2.4b[%3]"
      : "+w"(sum.raw)
      : "w"(line.raw), "w"(words.raw), "i"(kLane));
}
#endif

HWY_INLINE void AddHalves(VI a, VI b, VI& sum) {
#if TALLOW_X86_ASSEMBLY && HWY_TARGET != HWY_AVX2
  asm("vdpbf16ps %1, %2, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  const hn::Repartition<hwy::bfloat16_t, D> halves;
  const V product = hn::WidenMulPairwiseAdd(D(), hn::BitCast(halves, a), hn::BitCast(halves, b));
  sum = hn::BitCast(DI(), hn::Add(hn::BitCast(D(), sum), product));
#endif
}

#undef TALLOW_X86_ASSEMBLY

template <Words kWords>
struct Kind {
  // AVX-512 has the registers for tall tiles, which read a panel half as often.
  static constexpr int kMostRows =
      kLanes == 16 && kWords == Words::kByteQuads ? 2 * kTileRows : kTileRows;
  static constexpr bool kHasNibbles = WeightOffset(kWords) == 8;
  static constexpr int64_t kVectorBytes = kWords == Words::kBytePairs ? 2 * kLanes : 4 * kLanes;
  // Of two steps, for which nibbles share their bytes.
  static constexpr int64_t kDoubleStepBytes = (kHasNibbles ? 2 : 4) * kVectorBytes;

  static HWY_INLINE VI Load(const uint8_t* b, int step, int vector) {
    if constexpr (kHasNibbles) {
      const auto bytes =
          hn::BitCast(DI(), hn::LoadU(DU(), b + (step / 2 * 2 + vector) * kVectorBytes));
      return hn::And(step % 2 == 0 ? bytes : hn::ShiftRight<4>(bytes), hn::Set(DI(), 0x0f0f0f0f));
    }
    b += (2 * step + vector) * kVectorBytes;
    if constexpr (kWords == Words::kBytePairs) {
      return hn::BitCast(DI(), hn::PromoteTo(DS(), hn::LoadU(hn::Rebind<int8_t, DS>(),
                                                             reinterpret_cast<const int8_t*>(b))));
    }
    return hn::BitCast(DI(), hn::LoadU(DU(), b));
  }

  static HWY_INLINE void Add(VI a, VI b, VI& sum) {
    if constexpr (kWords == Words::kHalfPairs) return AddHalves(a, b, sum);
    if constexpr (kWords == Words::kNibblePairs) return AddBytesInPairs(a, b, sum);
    if constexpr (NumbersPerWord(kWords) == 4) return AddQuads(a, b, sum);
    AddPairs(a, b, sum);
  }
};

// The sums of some rows by a panel's two vectors.
template <Words kWords, int kRows>
class Tile {
  using K = Kind<kWords>;

 public:
  HWY_INLINE Tile(const WordProduct& p, int64_t row)
      : a_(p.a.data + row * p.a.stride), stride_(p.a.stride), b_(p.panel) {}

  HWY_INLINE void Start(Rows<const GroupFacts> facts) {
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
      sums_[r][0] = sums_[r][1] = hn::Set(DI(), facts.data[r * facts.stride].start);
    });
  }

  template <int kSteps>
  HWY_INLINE void Take(Prefetcher& next) {
    constexpr int64_t kBytes = kSteps * K::kDoubleStepBytes / 2;
    Unrolled<DivideUp(kBytes, 64)>([&](int) TALLOW_LAMBDA { next.Step(); });
#if HWY_ARCH_ARM_A64
    if constexpr (kSteps == kLanes && kWords != Words::kHalfPairs &&
                  kWords != Words::kNibblePairs) {
      TakeByLanes();
      a_ += kSteps;
      b_ += kBytes;
      return;
    }
#endif
    // A pointer reaches three rows. Were they not opaque, GCC would keep every offset on the stack.
    constexpr int kTriples = DivideUp(kRows, 3);
    const int32_t* triples[kTriples];
    Unrolled<kTriples>([&](int i) TALLOW_LAMBDA { triples[i] = Opaque(a_ + 3 * i * stride_); });
    const int64_t stride = Opaque(stride_);
    Unrolled<kSteps>([&](int step) TALLOW_LAMBDA {
      const VI line[2] = {K::Load(b_, step, 0), K::Load(b_, step, 1)};
      Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
        // Loaded as a float, which x86 repeats without an ALU.
        float bits = 0;
        std::memcpy(&bits, triples[r / 3] + r % 3 * stride + step, sizeof(bits));
        const VI word = hn::BitCast(DI(), Splat(bits));
        K::Add(word, line[0], sums_[r][0]);
        K::Add(word, line[1], sums_[r][1]);
      });
    });
    a_ += kSteps;
    b_ += kBytes;
  }

  HWY_INLINE void Store(int32_t* to) const {
    Unrolled<2 * kRows>(
        [&](int i) TALLOW_LAMBDA { hn::StoreU(sums_[i / 2][i % 2], DI(), to + i * kLanes); });
  }

  HWY_INLINE void AddScaled(Rows<const GroupFacts> facts, float* totals) {
    Unrolled<2>([&](int v) TALLOW_LAMBDA {
      V weight_scale = Splat(1);
      if constexpr (K::kHasNibbles) {
        const auto* scales = reinterpret_cast<const hwy::bfloat16_t*>(b_) + v * kLanes;
        weight_scale = hn::PromoteTo(D(), hn::LoadU(hn::Rebind<hwy::bfloat16_t, D>(), scales));
      }
      Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
        VI sum = sums_[r][v];
        if constexpr (kWords == Words::kNibblePairs) {
          sum = hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), sum), hn::Set(DS(), 1));
        }
        V term = hn::ConvertTo(D(), sum);
        if constexpr (K::kHasNibbles) term = hn::Mul(term, weight_scale);
        float* total = totals + (2 * r + v) * kLanes;
        const V scale = Splat(facts.data[r * facts.stride].scale);
        WholeVector::Store(hn::MulAdd(term, scale, WholeVector::Load(total)), total);
      });
    });
    if constexpr (K::kHasNibbles) b_ += kWordPanelWidth * sizeof(uint16_t);
  }

 private:
#if HWY_ARCH_ARM_A64
  // NEON multiplies by a lane, so one load of a row serves four steps.
  HWY_INLINE void TakeByLanes() {
    VI words[kRows];
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA { words[r] = hn::LoadU(DI(), a_ + r * stride_); });
    Unrolled<kLanes>([&](auto step) TALLOW_LAMBDA {
      constexpr int kStep = decltype(step)::value;
      const VI line[2] = {K::Load(b_, kStep, 0), K::Load(b_, kStep, 1)};
      if constexpr (NumbersPerWord(kWords) == 4) {
        Unrolled<2 * kRows>([&](int i) TALLOW_LAMBDA {
          AddQuadsByLane<kStep>(line[i % 2], words[i / 2], sums_[i / 2][i % 2]);
        });
      } else {
        // The first and the second weight of each column's pair.
        const int16x8x2_t halves =
            vuzpq_s16(hn::BitCast(DS(), line[0]).raw, hn::BitCast(DS(), line[1]).raw);
        Unrolled<2>([&](auto half) TALLOW_LAMBDA {
          constexpr int kLane = 2 * kStep + decltype(half)::value;
          Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
            const int16x8_t row = hn::BitCast(DS(), words[r]).raw;
            sums_[r][0].raw =
                vmlal_laneq_s16(sums_[r][0].raw, vget_low_s16(halves.val[half]), row, kLane);
            sums_[r][1].raw = vmlal_high_laneq_s16(sums_[r][1].raw, halves.val[half], row, kLane);
          });
        });
      }
    });
  }
#endif

  const int32_t* a_;
  int64_t stride_;
  const uint8_t* b_;
  VI sums_[kRows][2];
};

// With no groups, it gives the plain sums.
template <Words kWords, int kRows>
HWY_NOINLINE void MultiplyTile(const WordProduct& p, int64_t groups, int64_t row,
                               Prefetcher& shared, void* sums) {
  static constexpr GroupFacts kPlain = {};
  constexpr bool kHasNibbles = Kind<kWords>::kHasNibbles;
  Prefetcher next = shared;
  Tile<kWords, kRows> tile(p, row);
  Rows<const GroupFacts> facts =
      p.facts.data != nullptr ? p.facts.At(row, 0) : Rows<const GroupFacts>{&kPlain, 0};
  const int64_t steps = p.steps;
  if (!kHasNibbles && groups == 0) {
    tile.Start(facts);
    for (int64_t i = steps / 4; i > 0; --i) tile.template Take<4>(next);
    for (int64_t i = steps % 4; i > 0; --i) tile.template Take<1>(next);
    tile.Store(static_cast<int32_t*>(sums) + row * kWordPanelWidth);
  } else if constexpr (kWords != Words::kShortPairs && kWords != Words::kHalfPairs) {
    float* totals = static_cast<float*>(sums) + row * kWordPanelWidth;
    Unrolled<2 * kRows>(
        [&](int i) TALLOW_LAMBDA { WholeVector::Store(hn::Zero(D()), totals + i * kLanes); });
    for (; groups > 0; --groups, ++facts.data) {
      tile.Start(facts);
      for (int64_t i = steps / 4; i > 0; --i) tile.template Take<4>(next);
      if (kHasNibbles) next.Step();  // for the scales
      tile.AddScaled(facts, totals);
    }
  }
  shared = next;
}

template <Words kWords, int... kIndices>
constexpr auto TilesByRows(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array{MultiplyTile<kWords, kIndices + 1>...};
}

template <Words kWords>
void MultiplyRows(const WordProduct& p, int64_t groups, void* sums) {
  constexpr int kMostRows = Kind<kWords>::kMostRows;
  static constexpr auto kByRows = TilesByRows<kWords>(std::make_integer_sequence<int, kMostRows>());
  const auto tiles = static_cast<uint32_t>(DivideUp(p.rows, kMostRows));
  // A nibble's step for the scales covers only half a line.
  const uint32_t line = Kind<kWords>::kHasNibbles ? 58 : 64;
  Prefetcher next = {reinterpret_cast<uintptr_t>(p.next_panel), (line + tiles - 1) / tiles};
  // Tiles differ by at most one row, as a last one of a single row would be slow.
  const uint32_t short_rows = static_cast<uint32_t>(p.rows) / tiles;
  const uint32_t tall_tiles = static_cast<uint32_t>(p.rows) % tiles;
  for (uint32_t tile = 0, row = 0; tile < tiles; ++tile) {
    const uint32_t rows = short_rows + (tile < tall_tiles ? 1 : 0);
    kByRows[rows - 1](p, groups, row, next, sums);
    row += rows;
  }
}

void MultiplyPanel(const WordProduct& p, int64_t groups, void* sums) {
  switch (p.words) {
    case Words::kBytePairs:
      return MultiplyRows<Words::kBytePairs>(p, groups, sums);
    case Words::kShortPairs:
      return MultiplyRows<Words::kShortPairs>(p, groups, sums);
    case Words::kByteQuads:
      return MultiplyRows<Words::kByteQuads>(p, groups, sums);
    case Words::kNibblePairs:
      return MultiplyRows<Words::kNibblePairs>(p, groups, sums);
    case Words::kNibbleQuads:
      return MultiplyRows<Words::kNibbleQuads>(p, groups, sums);
    case Words::kHalfPairs:
      return MultiplyRows<Words::kHalfPairs>(p, groups, sums);
  }
}

void StartRows(const WordProduct& p, GroupFacts* facts) {
  const VI offsets = hn::BitCast(DI(), hn::Set(DU(), WeightOffset(Words::kByteQuads)));
  const int64_t whole = p.steps / kLanes * kLanes;
  for (int64_t row = 0; row < p.rows; ++row) {
    const int32_t* words = p.a.data + row * p.a.stride;
    VI sums = hn::Zero(DI());
    for (int64_t i = 0; i < whole; i += kLanes) AddQuads(hn::LoadU(DI(), words + i), offsets, sums);
    if (whole < p.steps) AddQuads(hn::LoadN(DI(), words + whole, p.steps - whole), offsets, sums);
    facts[row].start = hn::ReduceSum(DI(), hn::Neg(sums));
  }
}

bool HasProduct([[maybe_unused]] bool of_halves) {
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX2
  return true;
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  return !of_halves && cpuinfo_initialize() && cpuinfo_has_x86_avxvnni();
#elif HWY_ARCH_X86
  if (!cpuinfo_initialize()) return false;
  if (!of_halves) return cpuinfo_has_x86_avx512vnni();
  // Intel's cores with AVX-512 FP16 multiply bfloat16 at half their rate for float32.
  return cpuinfo_has_x86_avx512bf16() &&
         !(cpuinfo_get_core(0)->vendor == cpuinfo_vendor_intel && cpuinfo_has_x86_avx512fp16());
#else
  return !of_halves && cpuinfo_initialize() && cpuinfo_has_arm_neon_dot();
#endif
}

int64_t Width() { return kWordPanelWidth; }

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(MultiplyPanel);
HWY_EXPORT(StartRows);
HWY_EXPORT(HasProduct);
HWY_EXPORT(Width);

constexpr int64_t kGroup = 32;
// For one column: a group's nibbles, and its scale.
constexpr int64_t kGroupBytes = kGroup / 2 + sizeof(uint16_t);

template <typename T, int64_t kPerWord>
void PackWords(const int16_t* weights, int32_t offset, int64_t depth, int64_t width, T* to) {
  for (int64_t k = 0; k < depth; k += kPerWord, to += kPerWord * width) {
    for (int64_t i = 0; i < kPerWord; ++i) to[i] = static_cast<T>(weights[k + i] + offset);
  }
}

void PackColumn(Words words, const PanelRun& run, int64_t count, int64_t column, uint8_t* panel) {
  const int64_t width = WordPanelWidth();
  const int16_t* weights = run.weights;
  if (words == Words::kBytePairs)
    return PackWords<uint8_t, 2>(weights, 0, count, width, panel + 2 * column);
  if (words == Words::kByteQuads)
    return PackWords<uint8_t, 4>(weights, WeightOffset(words), count, width, panel + 4 * column);
  if (NumbersPerWord(words) == 2)
    return PackWords<int16_t, 2>(weights, 0, count, width,
                                 reinterpret_cast<int16_t*>(panel) + 2 * column);
  for (int64_t group = 0; group < count / kGroup;
       ++group, weights += kGroup, panel += kGroupBytes * width) {
    for (int64_t i = 0; i < kGroup / 2; ++i) {
      const int16_t* low = weights + i / 4 * 8 + i % 4;
      panel[(i / 4 * width + column) * 4 + i % 4] =
          static_cast<uint8_t>((low[0] + 8) | (low[4] + 8) << 4);
    }
    std::memcpy(panel + kGroup / 2 * width + column * sizeof(uint16_t), run.scales + group,
                sizeof(uint16_t));
  }
}

}  // namespace

bool HasDotProduct() { return HWY_DYNAMIC_DISPATCH(HasProduct)(false); }
bool HasHalfProduct() { return HWY_DYNAMIC_DISPATCH(HasProduct)(true); }
int64_t WordPanelWidth() { return HWY_DYNAMIC_DISPATCH(Width)(); }

int64_t PanelBytes(Words words, int64_t depth) {
  if (WeightOffset(words) == 8) return depth / kGroup * kGroupBytes * WordPanelWidth();
  return depth * WordPanelWidth() *
         (words == Words::kShortPairs || words == Words::kHalfPairs ? 2 : 1);
}

void PackPanel(Words words, int64_t depth, uint8_t* panel, RunSource source) {
  for (int64_t first = 0; first < depth; first += PanelRun::kMost) {
    const int64_t count = std::min(PanelRun::kMost, depth - first);
    for (int64_t column = 0; column < WordPanelWidth(); ++column) {
      PanelRun run = {};
      source(column, first, count, run);
      PackColumn(words, run, count, column, panel + PanelBytes(words, first));
    }
  }
}

void FindStarts(const WordProduct& product, GroupFacts* facts) {
  HWY_DYNAMIC_DISPATCH(StartRows)(product, facts);
}

void MultiplyWords(const WordProduct& product, void* sums) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanel)(product, 0, sums);
}

void MultiplyGroups(const WordProduct& product, int64_t groups, float* sums) {
  HWY_DYNAMIC_DISPATCH(MultiplyPanel)(product, groups, sums);
}

}  // namespace tallow::simd
#endif
