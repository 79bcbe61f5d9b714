#include "compiler/quantize/rounding.h"

#include <cmath>

#include "kernels/portable/dynamic_linear.h"
#include "runtime/core/half.h"

namespace tallow::compiler {
namespace {

using Floats = Span<const float>;
constexpr int64_t kGroup = ops::DynamicLinear::kNibbleGroup;
// Products of several scales then stay normal numbers.
constexpr float kLeastScale = 1e-20F;

// To even, for small numbers. Without SSE4, std::nearbyint is a call.
float Nearest(float x) { return x + 0x1.8p23F - 0x1.8p23F; }

// The element of the largest magnitude.
float Extreme(Floats row) {
  float extreme = 0;
  for (const float x : row) extreme = std::fabs(x) > std::fabs(extreme) ? x : extreme;
  return extreme;
}

// The finest step of which each weight is a multiple that fits in an int8.
std::optional<float> FindStep(Floats row) {
  const float extreme = Extreme(row);
  for (int steps = -INT8_MIN; steps > 0; --steps) {
    const float step = std::fabs(extreme) / static_cast<float>(steps);
    const auto is_on_a_step = [&](float x) {
      return std::fabs(x / step - Nearest(x / step)) < 1e-4F && x / step < INT8_MAX + 0.5F;
    };
    if (std::all_of(row.begin(), row.end(), is_on_a_step)) return step;
  }
  return std::nullopt;
}

template <typename Function>
std::optional<ByteWeights> RoundRows(const Value& weight, const std::vector<float>& least_scales,
                                     const Function& scale_of) {
  const Floats all = ElementsOf<float>(weight);
  const auto rows = static_cast<size_t>(weight.shape[0].constant());
  const size_t depth = all.size() / rows;
  uint8_t* contents = nullptr;
  ByteWeights result = {Data::Allocate(all.size(), &contents), {}};
  for (size_t i = 0; i < rows; ++i) {
    const Floats row = {all.data() + i * depth, depth};
    const float least = std::max(least_scales.empty() ? 0 : least_scales[i], kLeastScale);
    const std::optional<float> scale = scale_of(row, least);
    if (!scale) return std::nullopt;
    result.scales.push_back(*scale);
    for (const float x : row)
      *contents++ = static_cast<uint8_t>(static_cast<int>(Nearest(x / *scale)));
  }
  return result;
}

float NibbleOf(float x, float factor) {
  return Nearest(std::min(std::max(x * factor, -8.0F), 7.0F));
}

// Tries some scales round the one that makes the extreme weight -8, and fits the best to the levels
// that it gives.
float BestScale(const float (&group)[kGroup]) {
  const float extreme = Extreme(group);
  if (std::fabs(extreme) < kLeastScale) return kLeastScale;
  float best = 0;
  float best_fit = 0;
  for (const float reach : {7.0F, 7.4F, 7.7F, 8.0F, 8.3F, 8.6F, 9.0F}) {
    const float factor = -reach / extreme;
    float levels[kGroup];
    for (int64_t i = 0; i < kGroup; ++i) levels[i] = NibbleOf(group[i], factor);
    const float cross = ops::Dot(levels, group, kGroup);
    const float scale = cross / ops::Dot(levels, levels, kGroup);
    if (const float fit = scale / extreme * (cross / extreme); fit > best_fit) {
      best = scale;
      best_fit = fit;
    }
  }
  return best;
}

}  // namespace

ByteWeights ByteWeights::Rounded(const Value& weight, const std::vector<float>& least_scales) {
  const auto scale_of = [](Floats row, float least) {
    return std::max(std::fabs(Extreme(row)) / INT8_MAX, least);
  };
  return RoundRows(weight, least_scales, scale_of).value_or(ByteWeights());
}

std::optional<ByteWeights> ByteWeights::Recovered(const Value& weight,
                                                  const std::vector<float>& least_scales) {
  return RoundRows(weight, least_scales, [](Floats row, float least) -> std::optional<float> {
    if (Extreme(row) == 0) return least;
    const std::optional<float> step = FindStep(row);
    return step >= least ? step : std::nullopt;
  });
}

std::optional<OffsetWeights> OffsetWeights::Recovered(const Value& weight) {
  const Floats all = ElementsOf<float>(weight);
  const size_t depth = all.size() / weight.shape[0].constant();
  OffsetWeights result;
  for (const float* first = all.begin(); first != all.end(); first += depth) {
    const auto [least, most] = std::minmax_element(first, first + depth);
    const double low = std::min(*least, 0.0F);
    const double span = std::max<double>(std::max(*most, 0.0F) - low, kLeastScale);
    int steps = UINT8_MAX;
    const auto level = [&](double x) { return std::nearbyint(x / span * steps); };
    const auto is_on_a_step = [&](double x) {
      return std::fabs(x / span * steps - level(x)) < 1e-4;
    };
    while (steps > 0 && !std::all_of(first, first + depth, is_on_a_step)) --steps;
    if (steps == 0) return std::nullopt;
    const double offset = std::clamp(0.0, level(low) + steps - INT8_MAX, level(low) - INT8_MIN);
    for (const float x : Floats(first, depth))
      result.centred.push_back(static_cast<float>((level(x) - offset) * span / steps));
    result.shifts.push_back(static_cast<float>(offset * span / steps));
  }
  return result;
}

NibbleWeights::NibbleWeights(const Value& weight)
    : groups((weight.shape[1].constant() + kGroup - 1) / kGroup) {
  const int64_t rows = weight.shape[0].constant();
  const int64_t depth = weight.shape[1].constant();
  uint8_t* pairs = nullptr;
  weights = Data::Allocate(rows * groups * kGroup / 2, &pairs);
  std::vector<BFloat16> all_scales;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t k = 0; k < depth; k += kGroup) {
      float group[kGroup] = {};
      std::copy_n(&ElementsOf<float>(weight)[row * depth + k], std::min(kGroup, depth - k), group);
      const float factor = 1 / static_cast<float>(all_scales.emplace_back(BestScale(group)));
      const auto level = [&](int64_t i) {
        return static_cast<int>(NibbleOf(group[i], factor)) + 8;
      };
      for (int64_t i = 0; i < kGroup; i += 2)
        *pairs++ = static_cast<uint8_t>(level(i) | level(i + 1) << 4);
    }
  }
  scales = DataOf(all_scales);
}

std::optional<Data> AsHalves(const Value& weight, DType type) {
  const auto convert = [&](auto zero) -> std::optional<Data> {
    const Floats all = ElementsOf<float>(weight);
    if (!std::isfinite(static_cast<float>(decltype(zero)(Extreme(all))))) return std::nullopt;
    return DataOf(std::vector<decltype(zero)>(all.begin(), all.end()));
  };
  return type == DType::kFloat16 ? convert(Float16(0)) : convert(BFloat16(0));
}

}  // namespace tallow::compiler
