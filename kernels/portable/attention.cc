#include "kernels/portable/attention.h"

#include <cmath>

#include "kernels/operators.h"
#include "kernels/portable/arithmetic.h"
#include "kernels/portable/shapes.h"
#include "kernels/portable/types.h"

namespace tallow::ops {

Heads::Heads(const Tensor& tensor, bool rows_first) : data(tensor.data), shape(tensor.shape) {
  for (int i = 0; i < 4; ++i) strides[i] = shape[i] == 1 ? 0 : shape.Count(i + 1, 4);
  if (rows_first) {
    std::swap(shape[1], shape[2]);
    std::swap(strides[1], strides[2]);
  }
}

Heads::Heads(const Tensor& base, const AttentionView<>& view) : strides{0, 0, 0, 1} {
  for (const int64_t size : view.shape) shape.Append(size);
  for (int i = 0; i < 3; ++i) strides[i] = shape[i] == 1 ? 0 : view.strides[i];
  if (base.data != nullptr) data = base.as<uint8_t>() + view.offset * ElementBytes(base.type);
}

AttentionOperands::AttentionOperands(const KernelContext& call)
    : has_mask(call.input_count() > 3 && call.input(3).type != DType::kInt64),
      mask_is_bool(has_mask && call.input(3).type == DType::kBool),
      has_keep(call.input_count() > 4) {
  const auto strided = Decode<StridedAttentionAttrs>(call);
  const AttentionAttrs& attrs = strided.attention;
  causal = attrs.causal;
  masked_rows_are_nan = (attrs.flags & kMaskedRowsAreNan) != 0;
  hides_by_adding = (attrs.flags & kHidesByAdding) != 0;
  may_round = (attrs.flags & kMayRound) != 0;
  may_score_in_bytes = (attrs.flags & kMayScoreInBytes) != 0;
  const auto heads = [&](int operand) {
    return call.op == &kStridedAttention ? Heads(call.input(operand), strided.views[operand])
                                         : Heads(call.input(operand), attrs.HasRowsFirst(operand));
  };
  query = heads(kQuery);
  key = heads(kKey);
  value = heads(kValue);
  result = Heads(call.output(), attrs.HasRowsFirst(kResult));
  if (has_mask) mask = Heads(call.input(3), false);
  if (has_keep) keep = Heads(call.input(4), false);
  if (!has_mask && call.input_count() > 3) last_keys = call.input(3).as<int64_t>();
  scale = attrs.scale.value_or(1 / std::sqrt(static_cast<double>(query.width())));
}

int64_t AttentionOperands::Reach() const {
  if (last_keys == nullptr) return key.rows();
  int64_t most = 0;
  for (int64_t row = 0; row < query.rows(); ++row) most = std::max(most, Visible(row));
  return most;
}

namespace {

Status CheckView(const KernelContext& call, int operand) {
  const AttentionView<> given = Decode<StridedAttentionAttrs>(call).views[operand];
  const Tensor& base = call.input(operand);
  const auto is_size = [](int64_t number) { return number >= 0 && number <= kMaxTensorBytes; };
  TALLOW_REQUIRE(call, is_size(given.offset) && std::all_of(given.shape, given.shape + 4, is_size));
  TALLOW_REQUIRE(call, std::all_of(given.strides, given.strides + 3, is_size));
  const Heads view(base, given);
  TALLOW_REQUIRE(call, IsValidShape(view.shape, base.type));
  if (view.shape.Count() == 0) return {};
  int64_t room = base.count() - 1 - given.offset;
  for (int i = 0; i < 4; ++i) {
    const int64_t steps = view.shape[i] - 1;
    TALLOW_REQUIRE(call, room >= 0 && (steps == 0 || view.strides[i] <= room / steps));
    room -= view.strides[i] * steps;
  }
  return {};
}

Status CheckAttention(const KernelContext& call) {
  const DType type = call.input(0).type;
  for (size_t i = 0; i < call.input_count(); ++i) {
    const Tensor& input = call.input(i);
    if (i == 3 && input.type == DType::kInt64) continue;
    const bool is_view = call.op == &kStridedAttention && i <= kValue;
    if (is_view) TALLOW_TRY(CheckView(call, static_cast<int>(i)));
    TALLOW_REQUIRE(call, is_view || input.rank() == 4);
    TALLOW_REQUIRE(call, input.type == DType::kBool ? i >= 3 : input.type == type && i < 4);
  }
  TALLOW_REQUIRE(call, call.output().rank() == 4 && call.output().type == type);
  const AttentionOperands a(call);
  TALLOW_REQUIRE(
      call, a.has_mask || call.input_count() == 3 || call.input(3).shape == Shape{a.query.rows()});
  const int64_t batch = a.query.shape[0];
  for (const Heads* operand : {&a.key, &a.value}) {
    TALLOW_REQUIRE(call, operand->shape[0] == batch || operand->shape[0] == 1);
    TALLOW_REQUIRE(call, a.query.heads() == 0 ||
                             (operand->heads() > 0 && a.query.heads() % operand->heads() == 0));
  }
  TALLOW_REQUIRE(call, a.key.width() == a.query.width() && a.value.rows() == a.key.rows());
  TALLOW_REQUIRE(call, a.result.shape == WithSize(a.query.shape, 3, a.value.width()));
  for (const Heads* mask : {&a.mask, &a.keep})
    TALLOW_REQUIRE(call, BroadcastsTo(mask->shape, WithSize(a.query.shape, 3, a.key.rows())));
  call.ReserveScratch(call.thread_count() * a.key.rows() * ElementBytes(type));
  return {};
}

template <typename T>
void AttendRow(const AttentionOperands& a, int64_t batch, int64_t head, int64_t row, int64_t reach,
               T* scores) {
  const int64_t visible = a.Visible(row);
  const int64_t keys = a.hides_by_adding ? reach : visible;
  T largest = Lowest<T>();
  for (int64_t k = 0; k < keys; ++k) {
    const T* key = a.key.Row<T>(batch, a.SharedHead(a.key, head), k);
    scores[k] = Dot(a.query.Row<T>(batch, head, row), key, a.key.width()) * static_cast<T>(a.scale);
    if (a.has_keep && a.keep.Row<uint8_t>(batch, head, row)[k * a.keep.strides[3]] == 0)
      scores[k] = 0;
    const int64_t at = k * a.mask.strides[3];
    if (a.mask_is_bool) {
      scores[k] += a.mask.Row<uint8_t>(batch, head, row)[at] != 0 ? 0 : Lowest<T>();
    } else if (a.has_mask) {
      scores[k] += a.mask.Row<T>(batch, head, row)[at];
    }
    if (k >= visible) scores[k] += Lowest<T>();
    largest = Larger(largest, scores[k]);
  }
  T* result = a.result.Row<T>(batch, head, row);
  const int64_t width = a.value.width();
  const int64_t weighed = largest == Lowest<T>() ? 0 : keys;
  std::fill_n(result, width, weighed == 0 && a.masked_rows_are_nan ? T{NAN} : T{0});
  double total = 0;
  for (int64_t k = 0; k < weighed; ++k) total += scores[k] = std::exp(scores[k] - largest);
  for (int64_t k = 0; k < reach; ++k) {
    const T weight = k < weighed ? scores[k] / static_cast<T>(total) : 0;
    const T* value = a.value.Row<T>(batch, a.SharedHead(a.value, head), k);
    for (int64_t i = 0; i < width; ++i) result[i] += weight * value[i];
  }
}

Status RunAttention(const KernelContext& call) {
  const AttentionOperands a(call);
  const int64_t reach = a.Reach();
  return Dispatch<kFloats>(call.output().type, [&](auto zero) {
    call.ParallelFor(a.query.shape.Count(0, 2), [&](int thread, int64_t index) {
      auto* scores = call.scratch<decltype(zero)>() + thread * a.key.rows();
      for (int64_t row = 0; row < a.query.rows() && !call.IsCancelled(); ++row) {
        AttendRow(a, index / a.query.heads(), index % a.query.heads(), row, reach, scores);
      }
    });
  });
}

double AttentionCost(const KernelContext& call) {
  const AttentionOperands a(call);
  int64_t pairs = 0;
  for (int64_t row = 0; row < a.query.rows(); ++row) pairs += a.Visible(row);
  return CostOfSums(pairs * a.query.shape.Count(0, 2), a.key.width() + a.value.width());
}

}  // namespace

// Inputs: query, key, value, and an optional mask that is added or, if bool, selects. If int64, it
// has the last key that each query sees. Where an optional further mask of bools is false, the
// score is 0 before the first applies, as masked_fill replaces even NaN.
const Operator kAttention =
    Define<AttentionAttrs>("attention", kFloats, {{3, 5}}, CheckAttention, RunAttention,
                           kMixesChannels | kNormalizes, AttentionCost);
// The same, where query, key and value are views into their inputs.
const Operator kStridedAttention =
    Define<StridedAttentionAttrs<>>("strided_attention", kFloats, {{3, 5}}, CheckAttention,
                                    RunAttention, kMixesChannels, AttentionCost);

}  // namespace tallow::ops
