// Attention, for blocks of queries against blocks of keys. Each query keeps its largest score and
// its sum of weights so far, and scales its result when they change, so only one block of scores
// exists.
#include "kernels/portable/attention.h"

#include <cfloat>

#include "kernels/simd/fast_kernels.h"
#include "kernels/simd/gemm.h"
#include "kernels/simd/tasks.h"

#ifndef TALLOW_SIMD_ATTENTION_SHARED
#define TALLOW_SIMD_ATTENTION_SHARED
namespace tallow::simd {

inline constexpr int64_t kBlockQueries = 24;
inline constexpr int64_t kBlockKeys = 256;
// Not a power of two, so that the rows do not compete for one set of the cache.
inline constexpr int64_t kScoreStride = kBlockKeys + 16;
// The queries that go against one block of keys after it is packed.
inline constexpr int64_t kTaskQueries = 768;
// For fewer, packing costs more than it saves.
inline constexpr int64_t kFewestPackingQueries = 3;

// One thread's scratch, in floats. The scores come first.
struct AttentionScratch {
  explicit AttentionScratch(const ops::AttentionOperands& a)
      : keys(std::min(kBlockQueries, a.query.rows()) * kScoreStride),
        values(keys + PackedWidth(std::min(kBlockKeys, a.key.rows())) * a.key.width()),
        largest(values + std::min(kBlockKeys, a.key.rows()) * PackedWidth(a.value.width())),
        totals(largest + kTaskQueries),
        end(WholeLines(totals + kTaskQueries)) {}

  int64_t keys;
  int64_t values;
  int64_t largest;
  int64_t totals;
  int64_t end;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/attention.cc"
#include "hwy/foreach_target.h"
#include "kernels/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

class Head {
 public:
  Head(const ops::AttentionOperands& a, int64_t batch, int64_t head, float* scratch)
      : a_(a), batch_(batch), head_(head), scratch_(scratch), layout_(a) {}

  void Attend(Share queries) {
    first_query_ = queries.first;
    packs_ = queries.count >= kFewestPackingQueries;
    std::fill_n(scratch_ + layout_.largest, queries.count, -FLT_MAX);
    std::fill_n(scratch_ + layout_.totals, queries.count, 0.0F);
    const int64_t keys = a_.Visible(queries.end() - 1);
    const int64_t blocks = DivideUp(queries.count, kBlockQueries);
    for (first_key_ = 0; first_key_ < keys; first_key_ += kBlockKeys) {
      keys_ = std::min(kBlockKeys, keys - first_key_);
      if (packs_) PackKeys();
      for (int64_t block = 0; block < blocks; ++block) {
        const Share rows(queries.count, blocks, block);
        AttendBlock(queries.first + rows.first, rows.count);
      }
    }
    for (int64_t row = queries.first; row < queries.end(); ++row) {
      const float total = scratch_[layout_.totals + row - first_query_];
      Scale(Result(row), a_.value.width(), total == 0 && !a_.masked_rows_are_nan ? 0 : 1 / total,
            Result(row));
    }
  }

 private:
  const float* Key(int64_t row) const {
    return a_.key.Row<float>(batch_, a_.SharedHead(a_.key, head_), first_key_ + row);
  }
  const float* Value(int64_t row) const {
    return a_.value.Row<float>(batch_, a_.SharedHead(a_.value, head_), first_key_ + row);
  }
  float* Result(int64_t row) const { return a_.result.Row<float>(batch_, head_, row); }
  // How many keys of this block a query sees.
  int64_t Visible(int64_t row) const {
    return std::clamp<int64_t>(a_.Visible(row) - first_key_, 0, keys_);
  }

  void PackKeys() {
    const Unpacked keys = {Key(0), a_.key.width(), keys_, 1, a_.key.strides[2]};
    float* packed = scratch_ + layout_.keys;
    Pack(keys, packed);
    Scale(packed, keys.packed_count(), static_cast<float>(a_.scale), packed);
    Pack({Value(0), keys_, a_.value.width(), a_.value.strides[2], 1}, scratch_ + layout_.values);
  }

  void AttendBlock(int64_t first, int64_t rows) {
    const int64_t seen = Visible(first + rows - 1);
    if (seen == 0) return;
    const float* query = a_.query.Row<float>(batch_, head_, first);
    if (packs_) {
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
    if (!packs_) return;
    // Panel by panel, so that each can stop after the keys that are seen.
    for (int64_t i = 0; i < a_.value.width(); i += PanelWidth()) {
      Product product = {{scratch_, kScoreStride},
                         scratch_ + layout_.values + i * keys_,
                         {Result(first) + i, a_.result.strides[2]},
                         rows,
                         std::min(PanelWidth(), a_.value.width() - i),
                         seen};
      if (first_key_ > 0) product.addend = {product.c.data, product.c.stride};
      Multiply(product);
    }
  }

  void Score(const float* query, float* scores) const {
    const float* key = Key(0);
    for (int64_t k = 0; k < keys_; ++k) {
      scores[k] =
          Dot(query, key + k * a_.key.strides[2], a_.key.width()) * static_cast<float>(a_.scale);
    }
  }

  void AddValues(const float* weights, float* result) const {
    const float* value = Value(0);
    const int64_t stride = a_.value.strides[2];
    ForEachVector(a_.value.width(), [&](int64_t i, auto lanes) TALLOW_LAMBDA {
      V sums[2] = {first_key_ > 0 ? lanes.Load(result + i) : hn::Zero(D()), hn::Zero(D())};
      for (int64_t k = 0; k < keys_; ++k) {
        const V sum = hn::MulAdd(Splat(weights[k]), lanes.Load(value + k * stride + i), sums[0]);
        sums[0] = sums[1];
        sums[1] = sum;
      }
      lanes.Store(hn::Add(sums[0], sums[1]), result + i);
    });
  }

  void AddMask(int64_t row, int64_t count, float* scores) const {
    const hn::Rebind<uint8_t, D> bytes;
    const hn::RebindToUnsigned<D> words;
    const bool is_bool = a_.mask_is_bool;
    const uint8_t* keeps =
        is_bool ? a_.mask.Row<uint8_t>(batch_, head_, row) + first_key_ : nullptr;
    const float* addends = is_bool ? nullptr : a_.mask.Row<float>(batch_, head_, row) + first_key_;
    ForEachVector(count, [&](int64_t k, auto lanes) TALLOW_LAMBDA {
      V addend;
      if (is_bool) {
        const auto keep = k + kLanes <= count ? hn::LoadU(bytes, keeps + k)
                                              : hn::LoadN(bytes, keeps + k, count - k);
        const auto hidden = hn::Eq(hn::PromoteTo(words, keep), hn::Zero(words));
        addend = hn::IfThenElseZero(hn::RebindMask(D(), hidden), Splat(-INFINITY));
      } else {
        addend = lanes.Load(addends + k);
      }
      WholeVector::Store(hn::Add(WholeVector::Load(scores + k), addend), scores + k);
    });
  }

  // Turns scores into weights that are not yet normalised.
  void Weigh(int64_t row, float* scores) const {
    const int64_t visible = Visible(row);
    const int64_t whole = DivideUp(visible, kLanes) * kLanes;
    if (a_.has_mask) AddMask(row, visible, scores);
    WholeVector::Store(Splat(-INFINITY), scores + visible);
    float& largest = scratch_[layout_.largest + row - first_query_];
    float& total = scratch_[layout_.totals + row - first_query_];
    if (const float best = LargestScore(scores, whole); best > largest) {
      if (first_key_ > 0) {
        const float factor = hn::GetLane(SoftmaxWeight(Splat(largest - best)));
        total *= factor;
        Scale(Result(row), a_.value.width(), factor, Result(row));
      }
      largest = best;
    }
    total += WriteWeights(scores, whole, largest, scores);
    if (whole < keys_) std::fill(scores + whole, scores + keys_, 0.0F);
  }

  const ops::AttentionOperands& a_;
  int64_t batch_;
  int64_t head_;
  float* scratch_;
  AttentionScratch layout_;
  bool packs_ = false;
  int64_t first_query_ = 0;
  int64_t first_key_ = 0;
  int64_t keys_ = 0;  // in the current block
};

void AttendHead(const ops::AttentionOperands& a, int64_t batch, int64_t head, Share queries,
                float* scratch) {
  Head(a, batch, head, scratch).Attend(queries);
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(AttendHead);

bool Accepts(const Call& call) {
  const ops::AttentionOperands a(call);
  if (a.key.rows() == 0 || a.key.width() == 0) return false;
  if (a.has_mask && a.mask.width() != a.key.rows()) return false;
  if (std::max(a.key.width(), a.value.width()) > 1 << 20) return false;
  call.ReserveScratch(call.thread_count() * AttentionScratch(a).end * sizeof(float));
  return true;
}

Status Run(const Call& call) {
  const ops::AttentionOperands a(call);
  const int64_t heads = a.query.shape.Count(0, 2);
  const int64_t rows = a.query.rows();
  const int64_t for_threads = std::min(DivideUp(4 * int64_t{call.thread_count()} - 4, heads),
                                       DivideUp(rows, kBlockQueries));
  const int64_t parts = std::max(DivideUp(rows, kTaskQueries), for_threads);
  const int64_t scratch = AttentionScratch(a).end;
  call.ParallelFor(heads * parts, [&](int thread, int64_t index) {
    const int64_t head = index / parts;
    HWY_DYNAMIC_DISPATCH(AttendHead)(a, head / a.query.heads(), head % a.query.heads(),
                                     Share(rows, parts, index % parts),
                                     call.scratch<float>() + thread * scratch);
  });
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kAttention, &ops::kStridedAttention};

}  // namespace

const FastKernel kAttention = {"tiled attention", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
