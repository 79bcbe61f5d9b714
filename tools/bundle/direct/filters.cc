#include "tools/bundle/direct/filters.h"

#include "kernels/portable/quantization.h"

namespace tallow::bundle {
namespace {

using Layer = ops::QuantizedLayer;

template <typename T>
void SetElements(Operand& operand, std::vector<T> elements) {
  const auto owned = std::make_shared<std::vector<T>>(std::move(elements));
  operand.data = owned->data();
  operand.owner = owned;
}

}  // namespace

std::optional<Filters> Filters::Of(const Call& call) {
  const bool is_wide = call.op == &ops::kWideConvolution || call.op == &ops::kWideLinear;
  if (!is_wide && !call.op->Has(kIsQuantizedLayer)) return std::nullopt;
  const Operand& weight = call.input(1);
  if (!weight.is_constant() || !call.input(2).is_constant() || call.input(0).count() == 0)
    return std::nullopt;
  Filters filters = {ops::Decode<ops::QuantizedLayerAttrs>(call), weight.shape.back(), {}};
  const int64_t count = weight.shape[0];
  const int64_t depth = weight.count() / count;
  for (int64_t f = 0; f < count; ++f) {
    const int8_t* weights = weight.as<int8_t>() + f * depth;
    const auto parameter = [&](int row) { return call.input(2).as<int32_t>()[row * count + f]; };
    filters.all.push_back(
        {{weights, weights + depth},
         parameter(Layer::kBias),
         parameter(Layer::kMultiplier),
         std::clamp<int>(parameter(Layer::kShift), ops::kFractionBits, Layer::kMostShift)});
  }
  return filters;
}

std::optional<Interval> Filters::SumRange(const Filter& filter, const Interval* inputs) const {
  Interval sum = {filter.bias, filter.bias};
  for (size_t k = 0; k < filter.weights.size(); ++k) {
    const Interval& input = inputs[k % channels];
    const int64_t first = (input.low - attrs.input_zero_point) * filter.weights[k];
    const int64_t second = (input.high - attrs.input_zero_point) * filter.weights[k];
    sum.low += std::min(first, second);
    sum.high += std::max(first, second);
  }
  if (sum.low < INT32_MIN || sum.high > INT32_MAX || filter.multiplier < 0) return std::nullopt;
  return sum;
}

int Filters::Level(const Filter& filter, int64_t sum) const {
  return attrs.range.Round<int>(sum * filter.multiplier >> (filter.shift - ops::kFractionBits));
}

void Filters::WriteTo(Call& call) const {
  std::vector<int8_t> weights;
  std::vector<int32_t> parameters(Layer::kRowCount * all.size());
  for (size_t f = 0; f < all.size(); ++f) {
    weights.insert(weights.end(), all[f].weights.begin(), all[f].weights.end());
    parameters[Layer::kBias * all.size() + f] = all[f].bias;
    parameters[Layer::kMultiplier * all.size() + f] = all[f].multiplier;
    parameters[Layer::kShift * all.size() + f] = all[f].shift;
  }
  Operand& weight = call.inputs[1];
  weight.shape[0] = call.inputs[2].shape[1] = static_cast<int64_t>(all.size());
  weight.shape[weight.rank() - 1] = channels;
  SetElements(weight, std::move(weights));
  SetElements(call.inputs[2], std::move(parameters));
  call.Encode(attrs);
}

}  // namespace tallow::bundle
