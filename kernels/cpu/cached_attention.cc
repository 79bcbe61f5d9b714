// Attention over a cache for a few queries, as in decoding, which is bound by reading the cache. It
// is read once and in order, for all the heads that share it. Each split of the keys is a task with
// a softmax of its own, and the splits are merged at the end.
#include "kernels/cpu/cached_attention.h"

#include <cfloat>

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"

#ifndef TALLOW_SIMD_CACHED_ATTENTION_SHARED
#define TALLOW_SIMD_CACHED_ATTENTION_SHARED
namespace tallow::simd {

// Fixed, so that the result does not depend on the number of threads.
inline constexpr int64_t kSplitKeys = 128;
inline constexpr int64_t kSplitStride = kSplitKeys + 16;

// What a split leaves for one head: the weighted values, the largest score and the sum of weights.
inline int64_t PartialFloats(const ops::CachedOperands& a) {
  return WholeLines(a.value.width() + 2);
}

struct Split {
  int64_t row;
  int64_t first_key;
  int64_t keys;
  Share heads;  // of the cache
  float* scores;
  float* partials;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cached_attention.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/math-inl.h"
#include "kernels/cpu/narrow-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// The rows that all heads work on while they are in the L1 cache.
constexpr int64_t kTileKeys = 16;

// Some rows of one head.
template <typename T>
struct CacheRows {
  CacheRows(const ops::CachedOperands& a, int operand, int64_t head, int64_t first)
      : data(a.Cache(operand).Row<T>(0, head, first)), stride(a.Cache(operand).strides[2]) {
    if constexpr (std::is_same_v<T, int8_t>) {
      scales = a.Scales(operand).Row<float>(0, head, first);
      scale_stride = a.Scales(operand).strides[2];
    }
  }

  HWY_INLINE V Load(int64_t row, int64_t i) const {
    const V x = LoadWeights(data + row * stride + i);
    if constexpr (!std::is_same_v<T, int8_t>) return x;
    return hn::Mul(x, Splat(scales[row * scale_stride + i / ops::CachedOperands::kGroup]));
  }

  const T* data;
  int64_t stride;
  const float* scales = nullptr;
  int64_t scale_stride = 0;
};

template <typename Function>
HWY_INLINE void WithCacheType(DType type, const Function& function) {
  if (type == DType::kFloat16) return function(hwy::float16_t());
  if (type == DType::kInt8) return function(int8_t());
  function(float());
}

template <typename Tag>
HWY_INLINE void StoreSumOfQuads(Tag d, hn::Vec<Tag> quads, float* to) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(quads, d, to);
  } else {
    const hn::Half<Tag> half;
    StoreSumOfQuads(half, hn::Add(hn::LowerHalf(half, quads), hn::UpperHalf(half, quads)), to);
  }
}

// The sum of each vector's lanes, in a third of the steps of four reductions.
HWY_INLINE void StoreFourSums(const V (&x)[4], float* to) {
  const auto fold = [](V a, V b) TALLOW_LAMBDA {
    return hn::Add(hn::InterleaveLower(D(), a, b), hn::InterleaveUpper(D(), a, b));
  };
  StoreSumOfQuads(D(), fold(fold(x[0], x[2]), fold(x[1], x[3])), to);
}

// Fetches some lines in each step of a loop, as a burst of them would stall it.
struct Lookahead {
  HWY_INLINE void Step(int64_t bytes) {
    for (const char* stop = std::min(next + bytes, end); next < stop; next += 64)
      __builtin_prefetch(next, 0, 2);
  }

  const char* next;
  const char* end;
};

template <int kHeads, typename T>
HWY_NOINLINE void ScoreTile(CacheRows<T> keys, int64_t count, const float* queries, int64_t width,
                            float* scores, Lookahead& shared) {
  Lookahead ahead = shared;
  for (int64_t k = 0; k < count; k += 4) {
    V sums[kHeads][4];
    Unrolled<kHeads * 4>([&](int i) TALLOW_LAMBDA { sums[i / 4][i % 4] = hn::Zero(D()); });
    ahead.Step(4 * width * int64_t{sizeof(T)});
    for (int64_t i = 0; i < width; i += kLanes) {
      Unrolled<4>([&](int j) TALLOW_LAMBDA {
        const V key = keys.Load(std::min(k + j, count - 1), i);
        Unrolled<kHeads>([&](int h) TALLOW_LAMBDA {
          sums[h][j] = hn::MulAdd(WholeVector::Load(queries + h * width + i), key, sums[h][j]);
        });
      });
    }
    Unrolled<kHeads>([&](int h)
                         TALLOW_LAMBDA { StoreFourSums(sums[h], scores + h * kSplitStride + k); });
  }
  shared = ahead;
}

template <int kHeads, int kVectors, typename T>
HWY_INLINE void AddColumns(CacheRows<T> values, int64_t count, const float* weights, int64_t first,
                           Rows<float> results, Lookahead& ahead) {
  V sums[kHeads][kVectors];
  const auto at = [&](int i) TALLOW_LAMBDA {
    return results.data + i / kVectors * results.stride + first + i % kVectors * kLanes;
  };
  Unrolled<kHeads * kVectors>(
      [&](int i) TALLOW_LAMBDA { sums[i / kVectors][i % kVectors] = WholeVector::Load(at(i)); });
  for (int64_t k = 0; k < count; ++k) {
    ahead.Step(kVectors * kLanes * int64_t{sizeof(T)});
    Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
      const V value = values.Load(k, first + v * kLanes);
      Unrolled<kHeads>([&](int h) TALLOW_LAMBDA {
        sums[h][v] = hn::MulAdd(Splat(weights[h * kSplitStride + k]), value, sums[h][v]);
      });
    });
  }
  Unrolled<kHeads * kVectors>(
      [&](int i) TALLOW_LAMBDA { WholeVector::Store(sums[i / kVectors][i % kVectors], at(i)); });
}

template <int kHeads, typename T>
HWY_NOINLINE void AddTile(CacheRows<T> values, int64_t count, const float* weights, int64_t width,
                          Rows<float> results, Lookahead& shared) {
  Lookahead ahead = shared;
  int64_t i = 0;
  for (; i + 4 * kLanes <= width; i += 4 * kLanes)
    AddColumns<kHeads, 4>(values, count, weights, i, results, ahead);
  for (; i < width; i += kLanes) AddColumns<kHeads, 1>(values, count, weights, i, results, ahead);
  shared = ahead;
}

// Calls visit(rows, their first and count, first head of queries, how many heads, lookahead).
template <typename T, typename Function>
HWY_INLINE void ForEachTile(const ops::CachedOperands& a, const Split& split, int operand,
                            const Function& visit) {
  const int64_t group = a.query.heads() / a.key.heads();
  const ops::Heads& cache = a.Cache(operand);
  for (int64_t k = 0; k < split.keys; k += kTileKeys) {
    // After the last tile of keys comes the first of values, and then the next split.
    const bool is_last = k + kTileKeys >= split.keys;
    const ops::Heads& later = !is_last ? cache : operand == ops::kKey ? a.value : a.key;
    const int64_t first = split.first_key + (is_last && operand == ops::kKey ? 0 : k + kTileKeys);
    const auto address = [&](int64_t row) {
      return reinterpret_cast<const char*>(later.Row<T>(0, 0, std::min(row, a.Visible(split.row))));
    };
    Lookahead ahead = {address(first), address(first + kTileKeys)};
    if (split.heads.count < a.key.heads()) ahead.end = ahead.next;
    const int64_t count = std::min(kTileKeys, split.keys - k);
    for (int64_t shared = split.heads.first; shared < split.heads.end(); ++shared) {
      const CacheRows<T> rows(a, operand, shared, split.first_key + k);
      const int64_t end = (shared + 1) * group;
      for (int64_t head = shared * group; head < end;) {
        const auto take = [&](auto heads) TALLOW_LAMBDA {
          visit(rows, k, count, head, heads, ahead);
          head += heads;
        };
        if (end - head == 1) {
          take(std::integral_constant<int, 1>());
        } else if (end - head == 2 || end - head == 4) {
          take(std::integral_constant<int, 2>());
        } else {
          take(std::integral_constant<int, 3>());
        }
      }
    }
  }
}

void Cap(float* scores, int64_t count, float soft_cap) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const V doubled = hn::Mul(WholeVector::Load(scores + i), Splat(2 / soft_cap));
    WholeVector::Store(hn::Sub(TimesSigmoid(Splat(2 * soft_cap), doubled), Splat(soft_cap)),
                       scores + i);
  }
}

void WeighSplit(const ops::CachedOperands& a, const Split& split) {
  const int64_t group = a.query.heads() / a.key.heads();
  const int64_t width = a.value.width();
  for (int64_t head = split.heads.first * group; head < split.heads.end() * group; ++head) {
    float* scores = split.scores + head * kSplitStride;
    Scale(scores, split.keys, static_cast<float>(a.scale), scores);
    if (a.soft_cap != 0) Cap(scores, split.keys, a.soft_cap);
    if (a.has_mask) {
      const float* bias = a.mask.Row<float>(0, head, split.row) + split.first_key;
      for (int64_t k = 0; k < split.keys; ++k) scores[k] += bias[k];
    }
    float* partial = split.partials + head * PartialFloats(a);
    std::fill_n(partial, width, 0.0F);
    partial[width] = std::max(LargestScore(scores, split.keys), -FLT_MAX);
    partial[width + 1] = WriteWeights<false>(scores, split.keys, partial[width], scores);
  }
}

void AttendSplit(const ops::CachedOperands& a, const Split& split) {
  const int64_t stride = PartialFloats(a);
  WithCacheType(a.type, [&](auto zero) TALLOW_LAMBDA {
    using T = decltype(zero);
    ForEachTile<T>(a, split, ops::kKey,
                   [&](auto rows, int64_t k, int64_t count, int64_t head, auto heads,
                       Lookahead& ahead) TALLOW_LAMBDA {
                     ScoreTile<decltype(heads)::value>(
                         rows, count, a.query.Row<float>(0, head, split.row), a.key.width(),
                         split.scores + head * kSplitStride + k, ahead);
                   });
    WeighSplit(a, split);
    ForEachTile<T>(a, split, ops::kValue,
                   [&](auto rows, int64_t k, int64_t count, int64_t head, auto heads,
                       Lookahead& ahead) TALLOW_LAMBDA {
                     AddTile<decltype(heads)::value>(
                         rows, count, split.scores + head * kSplitStride + k, a.value.width(),
                         {split.partials + head * stride, stride}, ahead);
                   });
  });
}

void MergeSplits(const ops::CachedOperands& a, int64_t row, int64_t splits, const float* partials) {
  const int64_t width = a.value.width();
  const int64_t stride = a.query.heads() * PartialFloats(a);
  for (int64_t head = 0; head < a.query.heads(); ++head, partials += PartialFloats(a)) {
    float largest = -FLT_MAX;
    for (int64_t s = 0; s < splits; ++s) largest = std::max(largest, partials[s * stride + width]);
    float* result = a.result.Row<float>(0, head, row);
    std::fill_n(result, width, 0.0F);
    float total = 0;
    for (int64_t s = 0; s < splits; ++s) {
      const float* partial = partials + s * stride;
      const V factor = SoftmaxWeight<false>(Splat(partial[width] - largest));
      total += hn::GetLane(factor) * partial[width + 1];
      for (int64_t i = 0; i < width; i += kLanes) {
        WholeVector::Store(
            hn::MulAdd(factor, WholeVector::Load(partial + i), WholeVector::Load(result + i)),
            result + i);
      }
    }
    Scale(result, width, total == 0 ? 0 : 1 / total, result);
  }
}

void Widen(const ops::CachedOperands& a, int operand, int64_t head, int64_t first, int64_t count,
           float* floats) {
  const int64_t width = a.Cache(operand).width();
  if (width % kLanes != 0) {
    for (int64_t k = 0; k < count; ++k) a.WidenRow(operand, head, first + k, floats + k * width);
    return;
  }
  WithCacheType(a.type, [&](auto zero) TALLOW_LAMBDA {
    const CacheRows<decltype(zero)> rows(a, operand, head, first);
    for (int64_t k = 0; k < count; ++k) {
      for (int64_t i = 0; i < width; i += kLanes)
        WholeVector::Store(rows.Load(k, i), floats + k * width + i);
    }
  });
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(AttendSplit);
HWY_EXPORT(MergeSplits);
HWY_EXPORT(Widen);
HWY_EXPORT(Cap);

// For more, the tiled kernel is faster.
constexpr int64_t kMostQueries = 6;

int64_t ScoreFloats(const KernelContext& call, const ops::CachedOperands& a) {
  return call.thread_count() * a.query.heads() * kSplitStride;
}

bool Accepts(const KernelContext& call) {
  const ops::CachedOperands a(call);
  if (a.query.rows() > kMostQueries || a.key.width() % 16 != 0 || a.value.width() % 16 != 0 ||
      a.query.heads() > 1 << 12)
    return false;
  const int64_t partials = DivideUp(a.key.rows(), kSplitKeys) * a.query.heads() * PartialFloats(a);
  call.ReserveScratch((ScoreFloats(call, a) + partials) * kFloatBytes);
  return true;
}

Status Run(const KernelContext& call) {
  const ops::CachedOperands a(call);
  float* partials = call.scratch<float>() + ScoreFloats(call, a);
  for (int64_t row = 0; row < a.query.rows(); ++row) {
    const int64_t first = a.FirstVisible(row);
    const int64_t keys = a.Visible(row) - first;
    const int64_t splits = DivideUp(keys, kSplitKeys);
    const int64_t parts =
        splits < call.thread_count() ? std::min<int64_t>(a.key.heads(), call.thread_count()) : 1;
    call.ParallelFor(splits * parts, [&](int thread, int64_t task) {
      const int64_t index = task / parts;
      const Share own(keys, splits, index);
      const Split split = {row,
                           first + own.first,
                           own.count,
                           Share(a.key.heads(), parts, task % parts),
                           call.scratch<float>() + thread * a.query.heads() * kSplitStride,
                           partials + index * a.query.heads() * PartialFloats(a)};
      HWY_DYNAMIC_DISPATCH(AttendSplit)(a, split);
    });
    HWY_DYNAMIC_DISPATCH(MergeSplits)(a, row, splits, partials);
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kCachedAttention};

}  // namespace

void WidenCache(const ops::CachedOperands& a, int operand, int64_t head, int64_t first,
                int64_t rows, float* floats) {
  HWY_DYNAMIC_DISPATCH(Widen)(a, operand, head, first, rows, floats);
}

void CapScores(float* scores, int64_t count, float soft_cap) {
  HWY_DYNAMIC_DISPATCH(Cap)(scores, count, soft_cap);
}

const FastKernel kDecodeAttention = {"decode attention", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
