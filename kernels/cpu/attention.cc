// Attention, for blocks of queries against blocks of keys. Each query keeps its largest score and
// its sum of weights so far, and scales its result when they change, so only one block of scores
// exists.
#include "kernels/portable/attention.h"

#include <cfloat>
#include <optional>

#include "kernels/cpu/byte_scores.h"
#include "kernels/cpu/cached_attention.h"
#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/gemm.h"
#include "kernels/cpu/half_products.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

#ifndef TALLOW_SIMD_ATTENTION_SHARED
#define TALLOW_SIMD_ATTENTION_SHARED
namespace tallow::simd {

// Whole tiles of each microkernel.
inline constexpr int64_t kBlockQueries = 24;
inline constexpr int64_t kBlockHalfQueries = 32;
inline constexpr int64_t kBlockKeys = 256;
// Not a power of two, so that the rows do not compete for one set of the cache.
inline constexpr int64_t kScoreStride = kBlockKeys + 16;
// The queries that go against one block of keys after it is packed.
inline constexpr int64_t kTaskQueries = 768;
// For fewer, packing costs more than it saves.
inline constexpr int64_t kFewestPackingQueries = 3;

// Nothing, unless the model allows bfloat16 and it is faster.
inline std::optional<HalfProducts> HalfProductsOf(const ops::AttentionOperands& a, float* scratch) {
  const QgemmKernel* kernel =
      a.may_round && a.query.rows() >= 16 ? FindQgemm(WeightType::kBFloat16) : nullptr;
  if (kernel == nullptr) return std::nullopt;
  return HalfProducts(
      *kernel,
      {kBlockHalfQueries, std::min(kBlockKeys, a.key.rows()), a.key.width(), a.value.width()},
      scratch);
}

// Nothing, unless the model allows int8 and the CPU has a dot product. Rounding a key pays only
// for enough queries. The sums of a wider one could overflow.
inline std::optional<ByteScores> ByteScoresOf(const ops::AttentionOperands& a, float* scratch) {
  if (!a.may_score_in_bytes || a.query.rows() < 48 || a.key.width() < 32 ||
      a.key.width() > 1 << 16 || !HasDotProduct() || HalfProductsOf(a, nullptr))
    return std::nullopt;
  return ByteScores(*FindQgemm(WeightType::kInt8), kBlockQueries,
                    std::min(kBlockKeys, a.key.rows()), a.key.width(), scratch);
}

// One thread's scratch, in floats. The scores come first.
struct AttentionScratch {
  AttentionScratch(const ops::AttentionOperands& a, bool is_cached)
      : keys(std::min(kBlockHalfQueries, a.query.rows()) * kScoreStride),
        values(keys + PackedWidth(std::min(kBlockKeys, a.key.rows())) * a.key.width()),
        largest(values + std::min(kBlockKeys, a.key.rows()) * PackedWidth(a.value.width())),
        totals(largest + kTaskQueries),
        widened(WholeLines(totals + kTaskQueries)),
        narrow(widened + (is_cached ? kBlockKeys * (a.key.width() + a.value.width()) : 0)) {
    const std::optional<HalfProducts> products = HalfProductsOf(a, nullptr);
    const std::optional<ByteScores> bytes = ByteScoresOf(a, nullptr);
    end = narrow + (products ? products->scratch_floats() : bytes ? bytes->scratch_floats() : 0);
  }

  int64_t keys;
  int64_t values;
  int64_t largest;
  int64_t totals;
  int64_t widened;  // a block of a cache's keys, and then its values
  int64_t narrow;   // for halves or bytes
  int64_t end;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/attention.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

class Head {
 public:
  // Unless `cache` is null, it is `a`.
  Head(const ops::AttentionOperands& a, const ops::CachedOperands* cache, int64_t batch,
       int64_t head, float* scratch)
      : a_(a),
        cache_(cache),
        key_stride_(cache != nullptr ? a.key.width() : a.key.strides[2]),
        value_stride_(cache != nullptr ? a.value.width() : a.value.strides[2]),
        batch_(batch),
        head_(head),
        scratch_(scratch),
        layout_(a, cache != nullptr),
        halves_(HalfProductsOf(a, scratch + layout_.narrow)),
        bytes_(ByteScoresOf(a, scratch + layout_.narrow)) {}

  void Attend(Share queries) {
    first_query_ = queries.first;
    packs_ = halves_ || bytes_ || queries.count >= kFewestPackingQueries;
    std::fill_n(scratch_ + layout_.largest, queries.count, -FLT_MAX);
    std::fill_n(scratch_ + layout_.totals, queries.count, 0.0F);
    const int64_t keys = MostVisible(queries.first, queries.count);
    const int64_t blocks = DivideUp(queries.count, halves_ ? kBlockHalfQueries : kBlockQueries);
    for (first_key_ = SkipToWindow(queries); first_key_ < keys; first_key_ += kBlockKeys) {
      keys_ = std::min(kBlockKeys, keys - first_key_);
      if (cache_ != nullptr) WidenKeys();
      if (packs_) PackKeys();
      for (int64_t block = 0; block < blocks; ++block) {
        const Share rows(queries.count, blocks, block);
        AttendBlock(queries.first + rows.first, rows.count);
      }
    }
    int64_t seen_by_all = keys;
    for (int64_t row = queries.first; row < queries.end(); ++row) {
      const float total = scratch_[layout_.totals + row - first_query_];
      const float if_masked = a_.masked_rows_are_nan ? NAN : 0;
      if (a_.Visible(row) == 0) {
        std::fill_n(Result(row), a_.value.width(), if_masked);
      } else {
        Scale(Result(row), a_.value.width(), total == 0 ? if_masked : 1 / total, Result(row));
      }
      seen_by_all = std::min(seen_by_all, a_.Visible(row));
    }
    first_key_ = 0;
    if (cache_ == nullptr) WeighUnseenKeys(queries, seen_by_all, a_.Reach());
  }

 private:
  // Gives the first key that any query sees. A block that starts after key 0 adds to the results.
  int64_t SkipToWindow(Share queries) const {
    if (cache_ == nullptr) return 0;
    int64_t first = a_.key.rows();
    for (int64_t row = queries.first; row < queries.end(); ++row)
      first = std::min(first, cache_->FirstVisible(row));
    for (int64_t row = queries.first; first > 0 && row < queries.end(); ++row)
      std::fill_n(Result(row), a_.value.width(), 0.0F);
    return first;
  }

  float* Widened(int operand) const {
    return scratch_ + layout_.widened + (operand == ops::kValue ? kBlockKeys * key_stride_ : 0);
  }

  void WidenKeys() const {
    for (const int operand : {ops::kKey, ops::kValue})
      WidenCache(*cache_, operand, a_.SharedHead(a_.key, head_), first_key_, keys_,
                 Widened(operand));
  }

  bool AreFinite(const ops::Heads& operand, int64_t first, int64_t end) const {
    V nothing = hn::Zero(D());
    const int64_t head = a_.SharedHead(operand, head_);
    for (int64_t k = first; k < end; ++k) {
      const float* row = operand.Row<float>(batch_, head, k);
      ForEachVector(operand.width(), [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        nothing = hn::Or(nothing, hn::Sub(lanes.Load(row + i), lanes.Load(row + i)));
      });
    }
    return hn::AllFalse(D(), hn::IsNaN(nothing));
  }

  // The keys that a query does not see matter only if they or their values are not finite.
  void WeighUnseenKeys(Share queries, int64_t first, int64_t end) const {
    if (AreFinite(a_.value, first, end) && (!a_.hides_by_adding || AreFinite(a_.key, first, end)))
      return;
    for (int64_t row = queries.first; row < queries.end(); ++row) {
      const float* query = a_.query.Row<float>(batch_, head_, row);
      float* result = Result(row);
      for (int64_t k = a_.Visible(row); k < end; ++k) {
        const float score = a_.hides_by_adding
                                ? Dot(query, Key(k), a_.key.width()) * static_cast<float>(a_.scale)
                                : 0;
        const V weight = Splat(std::isnan(score - INFINITY) ? NAN : 0);
        const float* value = Value(k);
        ForEachVector(a_.value.width(), [&](int64_t i, auto lanes) TALLOW_LAMBDA {
          lanes.Store(hn::MulAdd(weight, lanes.Load(value + i), lanes.Load(result + i)),
                      result + i);
        });
      }
    }
  }

  const float* Key(int64_t row) const {
    if (cache_ != nullptr) return Widened(ops::kKey) + row * key_stride_;
    return a_.key.Row<float>(batch_, a_.SharedHead(a_.key, head_), first_key_ + row);
  }
  const float* Value(int64_t row) const {
    if (cache_ != nullptr) return Widened(ops::kValue) + row * value_stride_;
    return a_.value.Row<float>(batch_, a_.SharedHead(a_.value, head_), first_key_ + row);
  }
  float* Result(int64_t row) const { return a_.result.Row<float>(batch_, head_, row); }
  int64_t MostVisible(int64_t first, int64_t rows) const {
    int64_t most = 0;
    for (int64_t row = first; row < first + rows; ++row) most = std::max(most, a_.Visible(row));
    return most;
  }
  // How many keys of this block a query sees.
  int64_t Visible(int64_t row) const {
    return std::clamp<int64_t>(a_.Visible(row) - first_key_, 0, keys_);
  }

  void PackKeys() {
    if (halves_) return halves_->Pack({Key(0), key_stride_}, {Value(0), value_stride_}, keys_);
    Pack({Value(0), keys_, a_.value.width(), value_stride_, 1}, scratch_ + layout_.values);
    has_float_keys_ = false;
    if (bytes_) bytes_->Pack({Key(0), key_stride_}, keys_);
  }

  void PackFloatKeys() {
    if (std::exchange(has_float_keys_, true)) return;
    const Unpacked keys = {Key(0), a_.key.width(), keys_, 1, key_stride_};
    float* packed = scratch_ + layout_.keys;
    Pack(keys, packed);
    Scale(packed, keys.packed_count(), static_cast<float>(a_.scale), packed);
  }

  void AttendBlock(int64_t first, int64_t rows) {
    const int64_t seen = std::clamp<int64_t>(MostVisible(first, rows) - first_key_, 0, keys_);
    if (seen == 0) return;
    const float* query = a_.query.Row<float>(batch_, head_, first);
    if (halves_) {
      halves_->Score({query, a_.query.strides[2]}, rows, seen, static_cast<float>(a_.scale),
                     {scratch_, kScoreStride});
    } else if (packs_ &&
               !(bytes_ && bytes_->Score({query, a_.query.strides[2]}, rows, seen,
                                         static_cast<float>(a_.scale), {scratch_, kScoreStride}))) {
      PackFloatKeys();
      // Whole panels, as a part of one has another layout.
      const int64_t columns =
          PackedWidth(std::min(DivideUp(seen, PanelWidth()) * PanelWidth(), keys_));
      Multiply({{query, a_.query.strides[2]},
                scratch_ + layout_.keys,
                {scratch_, kScoreStride},
                rows,
                columns,
                a_.key.width()});
    }
    for (int64_t r = 0; r < rows; ++r) {
      float* scores = scratch_ + r * kScoreStride;
      if (!packs_) Score(query + r * a_.query.strides[2], scores);
      Weigh(first + r, scores);
      if (!packs_) AddValues(scores, Result(first + r));
    }
    if (halves_) {
      const int64_t stride = a_.result.strides[2];
      return halves_->AddValues({scratch_, kScoreStride}, rows,
                                {first_key_ > 0 ? Result(first) : nullptr, stride},
                                {Result(first), stride});
    }
    if (!packs_) return;
    // Panel by panel, so that each can stop after the keys that are seen.
    for (int64_t i = 0; i < a_.value.width(); i += PanelWidth()) {
      GemmArgs product = {{scratch_, kScoreStride},
                          scratch_ + layout_.values + i * keys_,
                          {Result(first) + i, a_.result.strides[2]},
                          rows,
                          std::min(PanelWidth(), a_.value.width() - i),
                          seen};
      if (first_key_ > 0) product.addend = {product.c.data, product.c.stride};
      Multiply(product);
    }
  }

  // With one query, as in decoding, the keys come straight from memory. So four are read at once,
  // and the values are fetched meanwhile.
  void Score(const float* query, float* scores) const {
    const int64_t width = a_.key.width();
    const int64_t stride = key_stride_;
    const auto scale = static_cast<float>(a_.scale);
    const float* key = Key(0);
    const float* value = Value(0);
    int64_t k = 0;
    for (; k + 4 <= keys_; k += 4, key += 4 * stride, value += 4 * value_stride_) {
      V sums[4] = {hn::Zero(D()), hn::Zero(D()), hn::Zero(D()), hn::Zero(D())};
      ForEachVector(width, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
        const V own = lanes.Load(query + i);
        Unrolled<4>([&](int j) TALLOW_LAMBDA {
          sums[j] = hn::MulAdd(own, lanes.Load(key + j * stride + i), sums[j]);
        });
      });
      for (int64_t i = 0; i < a_.value.width(); i += 16) {
        Unrolled<4>([&](int j)
                        TALLOW_LAMBDA { __builtin_prefetch(value + j * value_stride_ + i, 0, 2); });
      }
      Unrolled<4>([&](int j)
                      TALLOW_LAMBDA { scores[k + j] = hn::ReduceSum(D(), sums[j]) * scale; });
    }
    for (; k < keys_; ++k, key += stride) scores[k] = Dot(query, key, width) * scale;
  }

  template <int kVectors, typename Lanes>
  HWY_INLINE void AddColumns(const float* weights, int64_t first, Lanes lanes,
                             float* result) const {
    const float* value = Value(0) + first;
    const int64_t stride = value_stride_;
    V sums[kVectors];
    Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
      sums[v] = first_key_ > 0 ? lanes.Load(result + first + v * kLanes) : hn::Zero(D());
    });
    for (int64_t k = 0; k < keys_; ++k, value += stride) {
      Unrolled<kVectors>([&](int v) TALLOW_LAMBDA {
        sums[v] = hn::MulAdd(Splat(weights[k]), lanes.Load(value + v * kLanes), sums[v]);
      });
    }
    Unrolled<kVectors>([&](int v)
                           TALLOW_LAMBDA { lanes.Store(sums[v], result + first + v * kLanes); });
  }

  void AddValues(const float* weights, float* result) const {
    const int64_t width = a_.value.width();
    int64_t i = 0;
    for (; i + 8 * kLanes <= width; i += 8 * kLanes)
      AddColumns<8>(weights, i, WholeVector(), result);
    for (; i + 4 * kLanes <= width; i += 4 * kLanes)
      AddColumns<4>(weights, i, WholeVector(), result);
    ForEachVector(width - i, [&](int64_t j, auto lanes)
                                 TALLOW_LAMBDA { AddColumns<1>(weights, i + j, lanes, result); });
  }

  // Gives each score, whether its bool is false, and takes the new score.
  template <typename Function>
  HWY_INLINE void ApplyBools(const ops::Heads& mask, int64_t row, int64_t count, float* scores,
                             const Function& apply) const {
    const hn::Rebind<uint8_t, D> bytes;
    const hn::RebindToUnsigned<D> words;
    const uint8_t* bools = mask.Row<uint8_t>(batch_, head_, row) + first_key_;
    for (int64_t k = 0; k < count; k += kLanes) {
      const auto own = k + kLanes <= count ? hn::LoadU(bytes, bools + k)
                                           : hn::LoadN(bytes, bools + k, count - k);
      const auto hidden = hn::RebindMask(D(), hn::Eq(hn::PromoteTo(words, own), hn::Zero(words)));
      WholeVector::Store(apply(WholeVector::Load(scores + k), hidden), scores + k);
    }
  }

  void ApplyMasks(int64_t row, int64_t count, float* scores) const {
    if (a_.has_keep) {
      ApplyBools(a_.keep, row, count, scores, [](V score, auto hidden) TALLOW_LAMBDA {
        return hn::IfThenZeroElse(hidden, score);
      });
    }
    if (a_.mask_is_bool) {
      return ApplyBools(a_.mask, row, count, scores, [](V score, auto hidden) TALLOW_LAMBDA {
        return hn::Add(score, hn::IfThenElseZero(hidden, Splat(-INFINITY)));
      });
    }
    const float* addends = a_.mask.Row<float>(batch_, head_, row) + first_key_;
    ForEachVector(count, [&](int64_t k, auto lanes) TALLOW_LAMBDA {
      WholeVector::Store(hn::Add(WholeVector::Load(scores + k), lanes.Load(addends + k)),
                         scores + k);
    });
  }

  // Turns scores into weights that are not yet normalised.
  void Weigh(int64_t row, float* scores) const {
    const int64_t visible = Visible(row);
    const int64_t whole = DivideUp(visible, kLanes) * kLanes;
    if (cache_ != nullptr && cache_->soft_cap != 0) CapScores(scores, visible, cache_->soft_cap);
    if (a_.has_mask) ApplyMasks(row, visible, scores);
    if (cache_ != nullptr)
      std::fill_n(scores, std::min(cache_->FirstVisible(row) - first_key_, visible), -INFINITY);
    WholeVector::Store(Splat(-INFINITY), scores + visible);
    float& largest = scratch_[layout_.largest + row - first_query_];
    float& total = scratch_[layout_.totals + row - first_query_];
    if (const float best = LargestScore(scores, whole); best > largest) {
      if (first_key_ > 0) {
        const float factor = hn::GetLane(SoftmaxWeight<false>(Splat(largest - best)));
        total *= factor;
        Scale(Result(row), a_.value.width(), factor, Result(row));
      }
      largest = best;
    }
    total += WriteWeights<false>(scores, whole, largest, scores);
    if (whole < keys_) std::fill(scores + whole, scores + keys_, 0.0F);
  }

  const ops::AttentionOperands& a_;
  const ops::CachedOperands* cache_;
  int64_t key_stride_;
  int64_t value_stride_;
  int64_t batch_;
  int64_t head_;
  float* scratch_;
  AttentionScratch layout_;
  std::optional<HalfProducts> halves_;
  std::optional<ByteScores> bytes_;
  bool packs_ = false;
  bool has_float_keys_ = false;  // for the current block
  int64_t first_query_ = 0;
  int64_t first_key_ = 0;
  int64_t keys_ = 0;  // in the current block
};

void AttendHead(const ops::AttentionOperands& a, const ops::CachedOperands* cache, int64_t batch,
                int64_t head, Share queries, float* scratch) {
  Head(a, cache, batch, head, scratch).Attend(queries);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(AttendHead);

bool AcceptsOperands(const KernelContext& call, const ops::AttentionOperands& a, bool is_cached) {
  if (a.key.rows() == 0 || a.key.width() == 0) return false;
  if (a.has_mask && a.mask.width() != a.key.rows()) return false;
  if (a.has_keep && a.keep.width() != a.key.rows()) return false;
  if (std::max(a.key.width(), a.value.width()) > 1 << 20) return false;
  call.ReserveScratch(call.thread_count() * AttentionScratch(a, is_cached).end * sizeof(float));
  return true;
}

bool Accepts(const KernelContext& call) {
  return call.op == &ops::kCachedAttention
             ? AcceptsOperands(call, ops::CachedOperands(call), true)
             : AcceptsOperands(call, ops::AttentionOperands(call), false);
}

void AttendAll(const KernelContext& call, const ops::AttentionOperands& a,
               const ops::CachedOperands* cache) {
  const int64_t heads = a.query.shape.Count(0, 2);
  const int64_t rows = a.query.rows();
  const int64_t for_threads = std::min(DivideUp(4 * int64_t{call.thread_count()} - 4, heads),
                                       DivideUp(rows, kBlockQueries));
  const int64_t parts = std::max(DivideUp(rows, kTaskQueries), for_threads);
  const int64_t scratch = AttentionScratch(a, cache != nullptr).end;
  call.ParallelFor(heads * parts, [&](int thread, int64_t index) {
    const int64_t head = index / parts;
    HWY_DYNAMIC_DISPATCH(AttendHead)(a, cache, head / a.query.heads(), head % a.query.heads(),
                                     Share(rows, parts, index % parts),
                                     call.scratch<float>() + thread * scratch);
  });
}

Status Run(const KernelContext& call) {
  if (call.op == &ops::kCachedAttention) {
    const ops::CachedOperands a(call);
    AttendAll(call, a, &a);
  } else {
    AttendAll(call, ops::AttentionOperands(call), nullptr);
  }
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kAttention, &ops::kStridedAttention,
                                          &ops::kCachedAttention};

}  // namespace

const FastKernel kAttention = {"tiled attention", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
