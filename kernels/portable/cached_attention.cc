#include "kernels/portable/cached_attention.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "runtime/core/half.h"

namespace tallow::ops {

CachedOperands::CachedOperands(const KernelContext& call) : type(call.input(kKey).type) {
  const auto attrs = Decode<CachedAttentionAttrs>(call);
  window = attrs.window;
  soft_cap = static_cast<float>(attrs.soft_cap);
  may_round = attrs.may_round;
  scale = attrs.scale;
  query = Heads(call.input(kQuery), true);
  key = Heads(call.input(kKey), true);
  value = Heads(call.input(kValue), true);
  result = Heads(call.output(), true);
  last_keys = call.input(kLastKeys).as<int64_t>();
  has_mask = call.input(kBias).count() > 0;
  mask = Heads(call.input(kBias), false);
  key_scales = Heads(call.input(kKeyScales), true);
  value_scales = Heads(call.input(kValueScales), true);
}

void CachedOperands::WidenRow(int operand, int64_t head, int64_t row, float* floats) const {
  const Heads& cache = Cache(operand);
  for (int64_t i = 0; i < cache.width(); ++i) {
    floats[i] = type == DType::kFloat32 ? cache.Row<float>(0, head, row)[i]
                : type == DType::kFloat16
                    ? static_cast<float>(cache.Row<Float16>(0, head, row)[i])
                    : static_cast<float>(cache.Row<int8_t>(0, head, row)[i]) *
                          Scales(operand).Row<float>(0, head, row)[i / kGroup];
  }
}

namespace {

int64_t CachedScratchFloats(const CachedOperands& a) {
  return a.key.rows() + std::max(a.key.width(), a.value.width());
}

Status CheckCachedAttention(const KernelContext& call) {
  using Operands = CachedOperands;
  const DType type = call.input(kKey).type;
  TALLOW_REQUIRE(call, type == DType::kFloat32 || type == DType::kFloat16 || type == DType::kInt8);
  for (int i = 0; i < Operands::kInputCount; ++i) {
    const Tensor& input = call.input(i);
    if (i == Operands::kLastKeys) continue;
    TALLOW_REQUIRE(call, input.rank() == 4 && input.shape[0] == 1 &&
                             input.type == (i == kKey || i == kValue ? type : DType::kFloat32));
  }
  TALLOW_TRY(call.ExpectOutput(DType::kFloat32,
                               WithSize(call.input(kQuery).shape, 3, call.input(kValue).shape[3])));
  const Operands a(call);
  const Tensor& last_keys = call.input(Operands::kLastKeys);
  TALLOW_REQUIRE(call, last_keys.type == DType::kInt64 && last_keys.shape == Shape{a.query.rows()});
  TALLOW_REQUIRE(call, a.key.shape.Count() > 0 && a.query.heads() % a.key.heads() == 0 &&
                           a.key.width() == a.query.width() &&
                           a.value.shape == WithSize(a.key.shape, 3, a.value.width()));
  TALLOW_REQUIRE(
      call, !a.has_mask || (a.mask.width() == a.key.rows() &&
                            BroadcastsTo(a.mask.shape, WithSize(a.query.shape, 3, a.key.rows()))));
  for (const int operand : {kKey, kValue}) {
    const Shape& shape = a.Cache(operand).shape;
    const int64_t groups = (shape[3] + Operands::kGroup - 1) / Operands::kGroup;
    TALLOW_REQUIRE(call,
                   type != DType::kInt8 || a.Scales(operand).shape == WithSize(shape, 3, groups));
  }
  call.ReserveScratch(call.thread_count() * CachedScratchFloats(a) * sizeof(float));
  return {};
}

void AttendToCache(const CachedOperands& a, int64_t head, int64_t row, float* scores) {
  float* widened = scores + a.key.rows();
  const int64_t shared = a.SharedHead(a.key, head);
  const int64_t first = a.FirstVisible(row);
  float largest = Lowest<float>();
  for (int64_t k = first; k < a.Visible(row); ++k) {
    a.WidenRow(kKey, shared, k, widened);
    float score =
        Dot(a.query.Row<float>(0, head, row), widened, a.key.width()) * static_cast<float>(a.scale);
    if (a.soft_cap != 0) score = a.soft_cap * std::tanh(score / a.soft_cap);
    scores[k] = a.has_mask ? score + a.mask.Row<float>(0, head, row)[k] : score;
    largest = Larger(largest, scores[k]);
  }
  const int64_t end = largest == Lowest<float>() ? first : a.Visible(row);
  double total = 0;
  for (int64_t k = first; k < end; ++k) total += scores[k] = std::exp(scores[k] - largest);
  float* result = a.result.Row<float>(0, head, row);
  std::fill_n(result, a.value.width(), 0.0F);
  for (int64_t k = first; k < end; ++k) {
    a.WidenRow(kValue, shared, k, widened);
    const float weight = scores[k] / static_cast<float>(total);
    for (int64_t i = 0; i < a.value.width(); ++i) result[i] += weight * widened[i];
  }
}

Status RunCachedAttention(const KernelContext& call) {
  const CachedOperands a(call);
  call.ParallelFor(a.query.heads() * a.query.rows(), [&](int thread, int64_t index) {
    AttendToCache(a, index / a.query.rows(), index % a.query.rows(),
                  call.scratch<float>() + thread * CachedScratchFloats(a));
  });
  return {};
}

double CachedAttentionCost(const KernelContext& call) {
  const CachedOperands a(call);
  int64_t pairs = 0;
  for (int64_t row = 0; row < a.query.rows(); ++row) pairs += a.Visible(row) - a.FirstVisible(row);
  return CostOfSums(pairs * a.query.heads(), a.key.width() + a.value.width());
}

}  // namespace

// Inputs: queries; keys and values in float32, float16 or int8; the last key that each query sees;
// a bias [1, heads, queries, keys]; and the scales of int8 keys and values. The last three may be
// empty. What a query does not see has no effect, if it is finite.
const Operator kCachedAttention = Define<CachedAttentionAttrs>(
    "cached_attention", SetOf(DType::kFloat32), {CachedOperands::kInputCount}, CheckCachedAttention,
    RunCachedAttention, kMixesChannels | kNormalizes, CachedAttentionCost);

}  // namespace tallow::ops
