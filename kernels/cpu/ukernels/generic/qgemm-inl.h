// A tile of some rows of words by two vectors. A Dot has the instructions: its kKind, kWeightOffset
// and kMostRows, and Add(a, b, sum) for one step.
#if defined(TALLOW_UKERNELS_QGEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TALLOW_UKERNELS_QGEMM_INL_H
#undef TALLOW_UKERNELS_QGEMM_INL_H
#else
#define TALLOW_UKERNELS_QGEMM_INL_H
#endif

#include <array>
#include <cstring>

#include "kernels/cpu/integers-inl.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

template <DotKind kOwnKind>
struct BasicDot {
  static constexpr DotKind kKind = kOwnKind;
  static constexpr int32_t kWeightOffset = WeightTypeOf(kKind) == WeightType::kInt4 ? 8 : 0;
  // For WebAssembly, as wasm/gemm.cc explains.
  static constexpr int kMostRows = HWY_ARCH_WASM ? 4 : 6;
};

template <DotKind kKind>
struct Packing {
  static constexpr bool kHasNibbles = WeightTypeOf(kKind) == WeightType::kInt4;
  static constexpr int64_t kVectorBytes = kKind == DotKind::kBytePairs ? 2 * kLanes : 4 * kLanes;
  // Of two steps, for which nibbles share their bytes.
  static constexpr int64_t kDoubleStepBytes = (kHasNibbles ? 2 : 4) * kVectorBytes;

  static HWY_INLINE VI Load(const uint8_t* b, int step, int vector) {
    if constexpr (kHasNibbles) {
      const auto bytes =
          hn::BitCast(DI(), hn::LoadU(DU(), b + (step / 2 * 2 + vector) * kVectorBytes));
      return hn::And(step % 2 == 0 ? bytes : hn::ShiftRight<4>(bytes), hn::Set(DI(), 0x0f0f0f0f));
    }
    b += (2 * step + vector) * kVectorBytes;
    if constexpr (kKind == DotKind::kBytePairs) {
      return hn::BitCast(DI(), hn::PromoteTo(DS(), hn::LoadU(hn::Rebind<int8_t, DS>(),
                                                             reinterpret_cast<const int8_t*>(b))));
    }
    return hn::BitCast(DI(), hn::LoadU(DU(), b));
  }
};

// The sums of some rows by a panel's two vectors, or by its first.
template <typename Dot, int kRows, int kVectors>
class TileSums {
  static constexpr DotKind kKind = Dot::kKind;
  using K = Packing<kKind>;

 public:
  HWY_INLINE TileSums(const QgemmArgs& p, int64_t row)
      : a_(p.a.data + row * p.a.stride), stride_(p.a.stride), b_(p.panel) {}

  HWY_INLINE void Start(Rows<const QuantParams> params) {
    Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
      sums_[r][0] = sums_[r][1] = hn::Set(DI(), params.data[r * params.stride].start);
    });
  }

  template <int kSteps>
  HWY_INLINE void Take(Prefetcher& next) {
    constexpr int64_t kBytes = kSteps * K::kDoubleStepBytes / 2;
    Unrolled<DivideUp(kBytes, 64)>([&](int) TALLOW_LAMBDA { next.Step(); });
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
        Dot::Add(word, line[0], sums_[r][0]);
        if (kVectors == 2) Dot::Add(word, line[1], sums_[r][1]);
      });
    });
    a_ += kSteps;
    b_ += kBytes;
  }

  HWY_INLINE void Store(int32_t* to) const {
    Unrolled<2 * kRows>([&](int i) TALLOW_LAMBDA {
      if (i % 2 < kVectors) hn::StoreU(sums_[i / 2][i % 2], DI(), to + i * kLanes);
    });
  }

  // The totals are floats in memory, or vectors in registers.
  template <typename Total>
  HWY_INLINE void AddScaled(Rows<const QuantParams> params, Total* totals) {
    Unrolled<2>([&](int v) TALLOW_LAMBDA {
      V weight_scale = Splat(1);
      if constexpr (K::kHasNibbles) {
        const auto* scales = reinterpret_cast<const hwy::bfloat16_t*>(b_) + v * kLanes;
        weight_scale = hn::PromoteTo(D(), hn::LoadU(hn::Rebind<hwy::bfloat16_t, D>(), scales));
      }
      Unrolled<kRows>([&](int r) TALLOW_LAMBDA {
        VI sum = sums_[r][v];
        if constexpr (kKind == DotKind::kNibblePairs) {
          sum = hn::WidenMulPairwiseAdd(DI(), hn::BitCast(DS(), sum), hn::Set(DS(), 1));
        }
        V term = hn::ConvertTo(D(), sum);
        if constexpr (K::kHasNibbles) term = hn::Mul(term, weight_scale);
        const V scale = Splat(params.data[r * params.stride].scale);
        if constexpr (std::is_same_v<Total, V>) {
          AddProduct(term, scale, totals[2 * r + v]);
        } else {
          float* total = totals + (2 * r + v) * kLanes;
          WholeVector::Store(hn::MulAdd(term, scale, WholeVector::Load(total)), total);
        }
      });
    });
    if constexpr (K::kHasNibbles) b_ += kVectorPair * sizeof(uint16_t);
  }

 private:
  const int32_t* a_;
  int64_t stride_;
  const uint8_t* b_;
  VI sums_[kRows][2];
};

template <typename Dot, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const QgemmArgs& p, int64_t groups, int64_t row, Prefetcher& shared,
                               void* sums) {
  static constexpr QuantParams kPlain = {};
  constexpr DotKind kKind = Dot::kKind;
  constexpr bool kHasNibbles = Packing<kKind>::kHasNibbles;
  constexpr int kSteps = !HWY_ARCH_WASM ? 4 : kHasNibbles ? 2 : 1;
  Prefetcher next = shared;
  TileSums<Dot, kRows, kVectors> tile(p, row);
  Rows<const QuantParams> params =
      p.params.data != nullptr ? p.params.At(row, 0) : Rows<const QuantParams>{&kPlain, 0};
  const int64_t steps = p.steps;
  if (!kHasNibbles && groups == 0) {
    tile.Start(params);
    for (int64_t i = steps / kSteps; i > 0; --i) tile.template Take<kSteps>(next);
    for (int64_t i = steps % kSteps; i > 0; --i) tile.template Take<1>(next);
    tile.Store(static_cast<int32_t*>(sums) + row * kVectorPair);
  } else if constexpr (kKind == DotKind::kNibbleQuads && kLanes == 16) {
    // AVX-512 has the registers for the totals too. A group is 8 steps.
    V totals[2 * kRows];
    Unrolled<2 * kRows>([&](int i) TALLOW_LAMBDA { totals[i] = hn::Zero(D()); });
    for (; groups > 0; --groups, ++params.data) {
      tile.Start(params);
      Unrolled<4>([&](int) TALLOW_LAMBDA { tile.template Take<2>(next); });
      next.Step();  // for the scales
      tile.AddScaled(params, totals);
    }
    Unrolled<2 * kRows>([&](int i) TALLOW_LAMBDA {
      WholeVector::Store(totals[i], static_cast<float*>(sums) + row * kVectorPair + i * kLanes);
    });
  } else if constexpr (kVectors == 2 && kKind != DotKind::kShortPairs &&
                       kKind != DotKind::kHalfPairs) {
    float* totals = static_cast<float*>(sums) + row * kVectorPair;
    Unrolled<2 * kRows>(
        [&](int i) TALLOW_LAMBDA { WholeVector::Store(hn::Zero(D()), totals + i * kLanes); });
    for (; groups > 0; --groups, ++params.data) {
      tile.Start(params);
      for (int64_t i = steps / kSteps; i > 0; --i) tile.template Take<kSteps>(next);
      if (kHasNibbles) next.Step();  // for the scales
      tile.AddScaled(params, totals);
    }
  }
  shared = next;
}

template <typename Dot, int kVectors, int... kIndices>
constexpr auto TilesByRows(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array{MultiplyTile<Dot, kIndices + 1, kVectors>...};
}

template <typename Dot>
void MultiplyRows(const QgemmArgs& p, int64_t groups, int64_t row, int64_t rows, Prefetcher& next,
                  void* sums) {
  constexpr auto kRowCounts = std::make_integer_sequence<int, Dot::kMostRows>();
  // Layers with 16 filters are common, and those with 8 are not.
  if constexpr (kLanes == 16 && WeightTypeOf(Dot::kKind) == WeightType::kInt8) {
    static constexpr auto kHalves = TilesByRows<Dot, 1>(kRowCounts);
    if (p.wants_half) return kHalves[rows - 1](p, groups, row, next, sums);
  }
  static constexpr auto kByRows = TilesByRows<Dot, 2>(kRowCounts);
  kByRows[rows - 1](p, groups, row, next, sums);
}

template <typename Dot>
void FindStarts(const QgemmArgs& p, QuantParams* params) {
  const VI offsets = hn::BitCast(DI(), hn::Set(DU(), Dot::kWeightOffset));
  const int64_t whole = p.steps / kLanes * kLanes;
  const auto sums_of = [&](int64_t row) TALLOW_LAMBDA {
    const int32_t* words = p.a.data + row * p.a.stride;
    VI sums = hn::Zero(DI());
    for (int64_t i = 0; i < whole; i += kLanes) Dot::Add(hn::LoadU(DI(), words + i), offsets, sums);
    if (whole < p.steps) Dot::Add(hn::LoadN(DI(), words + whole, p.steps - whole), offsets, sums);
    return sums;
  };
  // Halves the lanes of each of the two.
  const auto fold = [](VI low, VI high) TALLOW_LAMBDA {
    return hn::Add(hn::ConcatEven(DI(), high, low), hn::ConcatOdd(DI(), high, low));
  };
  int64_t row = 0;
  // A vector of rows at once, as summing across lanes would outweigh a shallow row's products.
  for (; row + kLanes <= p.rows; row += kLanes) {
    VI sums[kLanes];
    Unrolled<kLanes>([&](int i) TALLOW_LAMBDA { sums[i] = sums_of(row + i); });
    Unrolled<kLanes - 1>([&](int i) TALLOW_LAMBDA {
      sums[i] = fold(sums[2 * i % kLanes], sums[(2 * i + 1) % kLanes]);
    });
    int32_t starts[kLanes];
    hn::StoreU(hn::Neg(sums[kLanes - 2]), DI(), starts);
    Unrolled<kLanes>([&](int i) TALLOW_LAMBDA { params[row + i].start = starts[i]; });
  }
  for (; row < p.rows; ++row) params[row].start = hn::ReduceSum(DI(), hn::Neg(sums_of(row)));
}

template <typename Dot>
constexpr QgemmKernel QgemmRow(const char* name, CpuFeatures needs = 0) {
  QgemmKernel row = {{name, kTargetNeeds | needs},
                     Dot::kKind,
                     Dot::kWeightOffset,
                     {std::min(Dot::kMostRows, 6), kVectorPair},
                     Dot::kMostRows,
                     MultiplyRows<Dot>,
                     nullptr};
  if constexpr (Dot::kKind == DotKind::kByteQuads && Dot::kWeightOffset != 0)
    row.find_starts = FindStarts<Dot>;
  return row;
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
