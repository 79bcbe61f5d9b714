#include "kernels/cpu/half_products.h"

#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/cpu/ukernels/microkernels.h"

namespace tallow::simd {

HalfProducts::HalfProducts(const QgemmKernel& kernel, Sizes sizes, float* scratch)
    : kernel_(kernel), sizes_(sizes), scratch_(reinterpret_cast<int32_t*>(scratch)) {
  const int64_t width = kernel.tile.columns;
  const auto panels = [&](int64_t columns) { return DivideUp(columns, width) * width; };
  // Fewer numbers can take more padding, but never more than whole runs.
  const auto most_steps = [&](int64_t depth) {
    return DivideUp(PaddedSteps(kernel, depth), kernel.most_steps) * kernel.most_steps;
  };
  stride_ =
      WholeLines(most_steps(std::max({sizes.keys, sizes.key_width, panels(sizes.value_width)}))) |
      16;
  keys_ = std::max(sizes.queries, width) * stride_;
  values_ = keys_ + panels(sizes.keys) * most_steps(sizes.key_width);
  sums_ = values_ + panels(sizes.value_width) * most_steps(sizes.keys);
  end_ = WholeLines(sums_ + (sizes.queries + 1) * width);
}

void HalfProducts::Pack(Rows<const float> keys, Rows<const float> values, int64_t count) {
  const int64_t width = kernel_.tile.columns;
  count_ = count;
  const int64_t key_steps = PaddedSteps(kernel_, sizes_.key_width);
  for (int64_t first = 0; first < count; first += width) {
    for (int64_t i = 0; i < width; ++i) {
      const bool is_key = first + i < count;
      RoundToHalves(kernel_, is_key ? keys.At(first + i, 0).data : nullptr,
                    is_key ? sizes_.key_width : 0, key_steps, scratch_ + i * stride_);
    }
    PackWords(kernel_, {scratch_, stride_}, key_steps, scratch_ + keys_ + first * key_steps);
  }
  // Each column of so many values lies together.
  const int64_t together = InterleaveOf(kernel_);
  const int64_t steps = PaddedSteps(kernel_, count);
  const int64_t columns = DivideUp(sizes_.value_width, width) * width;
  for (int64_t value = 0; value < 2 * steps; value += together) {
    for (int64_t i = 0; i < together; ++i) {
      const bool is_value = value + i < count;
      RoundToHalves(kernel_, is_value ? values.At(value + i, 0).data : nullptr,
                    is_value ? sizes_.value_width : 0, columns / 2, scratch_ + i * stride_);
    }
    for (int64_t first = 0; first < columns; first += width)
      Transpose({scratch_ + first / 2, 2 * stride_, together, width,
                 scratch_ + values_ + first * steps + value * width / 2, together},
                2);
  }
}

void HalfProducts::Multiply(const GemmArgs& product, const int32_t* panels, float scale) const {
  const int64_t width = kernel_.tile.columns;
  const int64_t steps = PaddedSteps(kernel_, product.depth);
  for (int64_t row = 0; row < product.rows; ++row)
    RoundToHalves(kernel_, product.a.At(row, 0).data, product.depth, steps,
                  scratch_ + row * stride_);
  auto* scales = reinterpret_cast<float*>(scratch_ + sums_);
  float* sums = std::fill_n(scales, width, scale);
  for (int64_t first = 0; first < product.columns; first += width) {
    const auto* panel = reinterpret_cast<const uint8_t*>(panels + first * steps);
    MultiplyPanel({kernel_, {scratch_, stride_}, product.rows, steps, panel, panel}, sums);
    FinishSums(product.Block(0, product.rows, first, std::min(width, product.columns - first)),
               {sums, width}, scales);
  }
}

void HalfProducts::Score(Rows<const float> queries, int64_t rows, int64_t columns, float scale,
                         Rows<float> scores) const {
  Multiply({queries, {}, scores, rows, columns, sizes_.key_width}, scratch_ + keys_, scale);
}

void HalfProducts::AddValues(Rows<const float> weights, int64_t rows, Rows<const float> addend,
                             Rows<float> result) const {
  Multiply({weights, {}, result, rows, sizes_.value_width, count_, nullptr, addend},
           scratch_ + values_, 1);
}

}  // namespace tallow::simd
