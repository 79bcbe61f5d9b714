#include "kernels/cpu/byte_scores.h"

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/ukernels/microkernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/byte_scores.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

// Writes whole vectors, and gives the scale, which is infinite unless the row is finite.
float RoundToBytes(const float* from, int64_t count, int64_t steps, int32_t offset,
                   int32_t* words) {
  // As integers, NaN and infinity are the largest magnitudes.
  VI bits = hn::Zero(DI());
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    bits = hn::Max(bits, hn::BitCast(DI(), hn::Abs(lanes.Load(from + i))));
  });
  const float largest = hn::GetLane(hn::BitCast(D(), hn::MaxOfLanes(DI(), bits)));
  const V factor = Splat(INT8_MAX / std::max(largest, 1e-30F));
  const hn::Rebind<uint8_t, D> bytes;
  for (int64_t step = count / 4; step < steps; ++step) words[step] = 0;
  ForEachVector(count, [&](int64_t i, auto lanes) TALLOW_LAMBDA {
    const VI level = hn::Add(Nearest(hn::Mul(lanes.Load(from + i), factor)), hn::Set(DI(), offset));
    hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<D>(), level)), bytes,
               reinterpret_cast<uint8_t*>(words) + i);
  });
  return std::isfinite(largest) ? largest / INT8_MAX : INFINITY;
}

void ScaleSums(Rows<const int32_t> sums, int64_t rows, int64_t columns, const QuantParams* params,
               const float* key_scales, Rows<float> scores) {
  for (int64_t i = 0; i < columns; i += kLanes) {
    const V key_scale = WholeVector::Load(key_scales + i);
    for (int64_t row = 0; row < rows; ++row) {
      const V sum = hn::ConvertTo(D(), hn::LoadU(DI(), sums.data + row * sums.stride + i));
      WholeVector::Store(hn::Mul(hn::Mul(sum, key_scale), Splat(params[row].scale)),
                         scores.data + row * scores.stride + i);
    }
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(RoundToBytes);
HWY_EXPORT(ScaleSums);

}  // namespace

ByteScores::ByteScores(const QgemmKernel& kernel, int64_t queries, int64_t keys, int64_t width,
                       float* scratch)
    : kernel_(kernel),
      scratch_(reinterpret_cast<int32_t*>(scratch)),
      width_(width),
      steps_(PaddedSteps(kernel, width)),
      stride_(WholeLines(steps_)) {
  const int64_t columns = kernel.tile.columns;
  const int64_t padded_keys = DivideUp(keys, columns) * columns;
  panels_ = std::max(queries, columns) * stride_;
  key_scales_ = panels_ + padded_keys * steps_;
  params_ = key_scales_ + padded_keys;
  sums_ = WholeLines(params_ + 2 * queries);
  end_ = WholeLines(sums_ + queries * columns);
}

void ByteScores::Pack(Rows<const float> keys, int64_t count) {
  const auto round = HWY_DYNAMIC_POINTER(RoundToBytes);
  const int64_t columns = kernel_.tile.columns;
  auto* scales = reinterpret_cast<float*>(scratch_ + key_scales_);
  largest_key_scale_ = 0;
  for (int64_t first = 0; first < count; first += columns) {
    for (int64_t i = 0; i < columns; ++i) {
      const bool is_key = first + i < count;
      scales[first + i] = round(is_key ? keys.At(first + i, 0).data : nullptr, is_key ? width_ : 0,
                                steps_, kernel_.weight_offset, scratch_ + i * stride_);
      largest_key_scale_ = std::max(largest_key_scale_, scales[first + i]);
    }
    PackWords(kernel_, {scratch_, stride_}, steps_, scratch_ + panels_ + first * steps_);
  }
}

bool ByteScores::Score(Rows<const float> queries, int64_t rows, int64_t columns, float scale,
                       Rows<float> scores) const {
  const auto round = HWY_DYNAMIC_POINTER(RoundToBytes);
  const int64_t width = kernel_.tile.columns;
  auto* params = reinterpret_cast<QuantParams*>(scratch_ + params_);
  // A score's error is about this times the query's scale, if a row's largest number is three
  // times its usual one.
  const float spread = 17 * std::sqrt(static_cast<float>(width_)) * largest_key_scale_;
  constexpr float kMostError = 0.1F;
  for (int64_t row = 0; row < rows; ++row) {
    params[row] = {
        0, scale * round(queries.At(row, 0).data, width_, steps_, 0, scratch_ + row * stride_)};
    if (!(std::abs(params[row].scale) * spread <= kMostError)) return false;
  }
  QgemmArgs product = {kernel_, {scratch_, stride_}, rows, steps_, nullptr, nullptr};
  if (kernel_.weight_offset != 0) {
    kernel_.find_starts(product, params);
    product.params = {params, 1};
  }
  for (int64_t first = 0; first < columns; first += width) {
    product.next_panel = product.panel =
        reinterpret_cast<const uint8_t*>(scratch_ + panels_ + first * steps_);
    MultiplyPanel(product, scratch_ + sums_);
    HWY_DYNAMIC_DISPATCH(ScaleSums)(
        {scratch_ + sums_, width}, rows, std::min(width, columns - first), params,
        reinterpret_cast<const float*>(scratch_ + key_scales_) + first, scores.At(0, first));
  }
  return true;
}

}  // namespace tallow::simd
#endif
