// Attention for one head at a time. Its keys are packed into panels once, and then queries go
// through in small blocks, so the scores of only one block exist at any time.
#include "kernels/portable/attention.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/simd/fast_kernels.h"
#include "runtime/core/memory.h"

#ifndef TALLOW_SIMD_ATTENTION_SHARED
#define TALLOW_SIMD_ATTENTION_SHARED
namespace tallow::simd {

// 6 rows of 2 vectors, with their operands, fill the 16 registers of AVX2.
constexpr int kBlockRows = 6;
// Two vectors of the widest instruction set.
constexpr int64_t kMaxPanel = 32;

// One thread's scratch, in floats.
struct AttentionScratch {
  explicit AttentionScratch(const ops::AttentionOperands& a)
      : padded_keys(static_cast<int64_t>(RoundUp(a.key.rows(), kMaxPanel))),
        values(padded_keys * a.key.width()),
        scores(values + padded_keys * static_cast<int64_t>(RoundUp(a.value.width(), kMaxPanel))),
        total(scores + padded_keys * kBlockRows) {}

  int64_t padded_keys;
  int64_t values;  // the packed keys come first
  int64_t scores;
  int64_t total;
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/attention.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "hwy/contrib/math/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<float, kMaxPanel / 2>;
using V = hn::Vec<D>;
constexpr int64_t kLanes = hn::MaxLanes(D());
constexpr int64_t kPanel = 2 * kLanes;

// sums[r] = rows[r][0..depth) times a panel of `depth` lines.
HWY_INLINE void MultiplyPanel(const float* const (&rows)[kBlockRows], const float* panel,
                              int64_t depth, V (&sums)[kBlockRows][2]) {
  const D d;
  HWY_UNROLL(6)
  for (auto& sum : sums) sum[0] = sum[1] = hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k, panel += kPanel) {
    const V low = hn::Load(d, panel);
    const V high = hn::Load(d, panel + kLanes);
    HWY_UNROLL(6)
    for (int r = 0; r < kBlockRows; ++r) {
      const V factor = hn::Set(d, rows[r][k]);
      sums[r][0] = hn::MulAdd(factor, low, sums[r][0]);
      sums[r][1] = hn::MulAdd(factor, high, sums[r][1]);
    }
  }
}

void Pack(const ops::AttentionOperands& a, int64_t batch, int64_t head, float* keys,
          float* values) {
  const D d;
  const int64_t count = a.key.rows();
  const int64_t width = a.key.width();
  const auto scale = static_cast<float>(a.scale);
  const float* key = a.key.Row<float>(batch, a.SharedHead(a.key, head), 0);
  const float* value = a.value.Row<float>(batch, a.SharedHead(a.value, head), 0);
  std::fill_n(keys + (count - 1) / kPanel * kPanel * width, kPanel * width, 0.0F);
  for (int64_t k = 0; k < count; ++k, key += a.key.strides[2], value += a.value.strides[2]) {
    float* column = keys + k / kPanel * kPanel * width + k % kPanel;
    for (int64_t i = 0; i < width; ++i) column[i * kPanel] = key[i] * scale;
    const auto padded_width = static_cast<int64_t>(RoundUp(a.value.width(), kPanel));
    for (int64_t i = 0; i < padded_width; i += kLanes) {
      const V part =
          i < a.value.width() ? hn::LoadN(d, value + i, a.value.width() - i) : hn::Zero(d);
      hn::Store(part, d, values + (i / kPanel * count + k) * kPanel + i % kPanel);
    }
  }
}

void AddMask(const ops::AttentionOperands& a, int64_t batch, int64_t head, int64_t row,
             int64_t count, float* scores) {
  const D d;
  const hn::Rebind<uint8_t, D> bytes;
  const hn::RebindToUnsigned<D> words;
  for (int64_t k = 0; k < count; k += kLanes) {
    V addend;
    if (a.mask_is_bool) {
      const auto keep = hn::LoadN(bytes, a.mask.Row<uint8_t>(batch, head, row) + k, count - k);
      const auto hidden = hn::Eq(hn::PromoteTo(words, keep), hn::Zero(words));
      addend = hn::IfThenElseZero(hn::RebindMask(d, hidden), hn::Set(d, -INFINITY));
    } else {
      addend = hn::LoadN(d, a.mask.Row<float>(batch, head, row) + k, count - k);
    }
    hn::Store(hn::Add(hn::Load(d, scores + k), addend), d, scores + k);
  }
}

// Turns scores into weights that are not yet normalised, and returns the factor that does that.
float Exponentiate(float* scores, int64_t padded_count) {
  const D d;
  V largest = hn::Set(d, -INFINITY);
  for (int64_t k = 0; k < padded_count; k += kLanes) {
    largest = hn::Max(largest, hn::Load(d, scores + k));
  }
  // Where the whole row is masked, all weights come out as zero.
  const V shift = hn::Set(d, std::max(hn::ReduceMax(d, largest), hwy::LowestValue<float>()));
  const V cutoff = hn::Set(d, -80.0F);  // keeps clear of denormals, which are slow
  V total = hn::Zero(d);
  for (int64_t k = 0; k < padded_count; k += kLanes) {
    const V x = hn::Sub(hn::Load(d, scores + k), shift);
    const auto negligible = hn::Lt(x, cutoff);
    const V weight = hn::IfThenZeroElse(negligible, hn::Exp(d, hn::IfThenZeroElse(negligible, x)));
    total = hn::Add(total, weight);
    hn::Store(weight, d, scores + k);
  }
  const float sum = hn::ReduceSum(d, total);
  return sum == 0 ? 0 : 1 / sum;
}

void AttendHead(const ops::AttentionOperands& a, int64_t batch, int64_t head, float* scratch) {
  const D d;
  const AttentionScratch layout(a);
  const float* values = scratch + layout.values;
  Pack(a, batch, head, scratch, scratch + layout.values);

  for (int64_t first = 0; first < a.query.rows(); first += kBlockRows) {
    const int64_t rows = std::min<int64_t>(kBlockRows, a.query.rows() - first);
    const int64_t keys = a.Visible(first + rows - 1);
    const auto padded_keys = static_cast<int64_t>(RoundUp(keys, kPanel));
    const float* queries[kBlockRows];
    float* scores[kBlockRows];
    const float* weights[kBlockRows];
    for (int64_t r = 0; r < kBlockRows; ++r) {
      const int64_t kept = std::min(r, rows - 1);  // a short block repeats its last row
      queries[r] = a.query.Row<float>(batch, head, first + kept);
      weights[r] = scores[r] = scratch + layout.scores + kept * layout.padded_keys;
    }

    V sums[kBlockRows][2];
    for (int64_t k = 0; k < keys; k += kPanel) {
      MultiplyPanel(queries, scratch + k * a.key.width(), a.key.width(), sums);
      HWY_UNROLL(6)
      for (int r = 0; r < kBlockRows; ++r) {
        hn::Store(sums[r][0], d, scores[r] + k);
        hn::Store(sums[r][1], d, scores[r] + k + kLanes);
      }
    }
    float factors[kBlockRows] = {};
    for (int64_t r = 0; r < rows; ++r) {
      const int64_t visible = a.Visible(first + r);
      if (a.has_mask) AddMask(a, batch, head, first + r, visible, scores[r]);
      std::fill(scores[r] + visible, scores[r] + padded_keys, -INFINITY);
      factors[r] = Exponentiate(scores[r], padded_keys);
    }
    for (int64_t i = 0; i < a.value.width(); i += kPanel) {
      MultiplyPanel(weights, values + i * a.key.rows(), keys, sums);
      const int64_t left = a.value.width() - i;
      HWY_UNROLL(6)
      for (int r = 0; r < kBlockRows; ++r) {
        if (r >= rows) break;
        float* result = a.result.Row<float>(batch, head, first + r) + i;
        const V factor = hn::Set(d, factors[r]);
        hn::StoreN(hn::Mul(sums[r][0], factor), d, result, left);
        if (left > kLanes)
          hn::StoreN(hn::Mul(sums[r][1], factor), d, result + kLanes, left - kLanes);
      }
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(AttendHead);

bool Accepts(const Call& call) {
  const ops::AttentionOperands a(call);
  if (call.output().type != DType::kFloat32 || a.key.rows() == 0 || a.key.width() == 0)
    return false;
  if (a.has_mask && a.mask.width() != a.key.rows()) return false;
  // With fewer queries, packing the keys costs more than it saves.
  if (a.query.rows() < 3) return false;
  constexpr int64_t kMaxScratch = int64_t{1} << 40;
  if (AttentionScratch(a).total > kMaxScratch) return false;
  call.ReserveScratch(call.thread_count() * AttentionScratch(a).total * sizeof(float));
  return true;
}

Status Run(const Call& call) {
  const ops::AttentionOperands a(call);
  const int64_t heads = a.query.heads();
  call.ParallelFor(a.query.shape.Count(0, 2), [&](int thread, int64_t index) {
    float* scratch = call.scratch<float>() + thread * AttentionScratch(a).total;
    HWY_DYNAMIC_DISPATCH(AttendHead)(a, index / heads, index % heads, scratch);
  });
  return {};
}

}  // namespace

const FastKernel kAttention = {&ops::kAttention, Accepts, Run};

}  // namespace tallow::simd
#endif
