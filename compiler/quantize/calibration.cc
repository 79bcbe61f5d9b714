#include "compiler/quantize/calibration.h"

#include <cmath>

#include "compiler/ir/failure.h"
#include "compiler/quantize/trial.h"

namespace tallow::compiler {
namespace {

constexpr double kLevels = 255;

// The numbers that a value takes. A first pass finds their range, and a second counts them.
class Distribution {
 public:
  void Widen(Span<const float> numbers, size_t channels) {
    if (numbers.empty()) return;
    if (lows_.size() != channels) {
      is_ragged_ = !lows_.empty();
      lows_.assign(channels, INFINITY);
      highs_.assign(channels, -INFINITY);
    }
    for (const float* row = numbers.begin(); row < numbers.end(); row += channels) {
      for (size_t c = 0; c < channels; ++c) {
        lows_[c] = std::min(lows_[c], row[c]);
        highs_[c] = std::max(highs_[c], row[c]);
        has_nan_ |= std::isnan(row[c]);
      }
    }
    lowest_ = std::min(lowest_, *std::min_element(lows_.begin(), lows_.end()));
    highest_ = std::max(highest_, *std::max_element(highs_.begin(), highs_.end()));
    least_ = std::min(lowest_, 0.0F);
    most_ = std::max(highest_, 0.0F);
  }

  bool IsFinite() const { return !has_nan_ && std::isfinite(most_ - least_); }

  Activation Describe(bool may_clip) const {
    constexpr double kFewLevels = 4;
    if (lows_.empty() || !IsFinite()) return {};
    if (lowest_ == highest_ || most_ - least_ < 1e-20)
      return {std::nullopt, true, false, std::max(most_, -least_)};
    const Scale scale = Choose(may_clip);
    bool has_faint_channel = false;
    for (size_t c = 0; c < lows_.size() && !is_ragged_; ++c) {
      const float size = std::max(-lows_[c], highs_[c]);
      has_faint_channel |= size > 0 && size < kFewLevels * scale.scale;
    }
    return {scale, false, has_faint_channel, std::max(most_, -least_)};
  }

  void Count(Span<const float> numbers) {
    if (!IsFinite()) return;
    counts_.resize(kBins);
    const double factor = kBins / std::max<double>(most_ - least_, 1e-30);
    for (const float x : numbers) {
      const double bin = (x - least_) * factor;
      // Zero is always exact.
      counts_[bin > 0 ? static_cast<size_t>(std::min<double>(bin, kBins - 1)) : 0] +=
          x != 0 ? 1 : 0;
    }
  }

 private:
  static constexpr size_t kBins = 2048;

  // If it `may_clip`, it gives up rare extremes where that lessens the squared error.
  Scale Choose(bool may_clip) const {
    double low = least_;
    double high = most_;
    for (int round = 0; may_clip && round < 4; ++round) {
      const double whole = round % 2 == 0 ? most_ : least_;
      double& end = round % 2 == 0 ? high : low;
      double best = HUGE_VAL;
      double chosen = end;
      for (int step = 0; step < 80; ++step) {
        end = whole * std::pow(0.97, step);
        const double error = SquaredError(low, high);
        if (error < best) chosen = end;
        best = std::min(best, error);
      }
      end = chosen;
    }
    const auto step = static_cast<float>((high - low) / kLevels);
    return Scale{step, INT8_MIN + static_cast<int>(std::min(std::round(-low / step), kLevels))};
  }

  double SquaredError(double low, double high) const {
    // Other inputs will reach further than the few examples did.
    constexpr double kClippingWeight = 4;
    const double rounding = std::pow((high - low) / kLevels, 2) / 12;
    double total = 0;
    for (size_t i = 0; i < counts_.size(); ++i) {
      const double x = least_ + (static_cast<double>(i) + 0.5) * (most_ - least_) / kBins;
      const double excess = x - std::clamp(x, low, high);
      total += counts_[i] * (rounding + kClippingWeight * excess * excess);
    }
    return total;
  }

  bool has_nan_ = false;
  bool is_ragged_ = false;
  std::vector<float> lows_;  // by channel
  std::vector<float> highs_;
  float lowest_ = INFINITY;
  float highest_ = -INFINITY;
  // The same, with 0 between them.
  float least_ = 0;
  float most_ = 0;
  std::vector<double> counts_;
};

[[noreturn]] void RefuseOverflow(const Module& module, const Value& value, size_t sample) {
  const Origin& origin =
      module.origins[value.producer != nullptr ? value.producer->debug_handle : 0];
  throw Failure(Error::kBadData,
                Text("calibration sample ", sample, " gives NaN or infinity in ",
                     origin.operator_name, " ", origin.source, " ", origin.module_path),
                "no scale fits such a number", "leave out that sample, or skip the module");
}

}  // namespace

Activations CopyWithActivations(const Module& module, const Activations& activations,
                                Module& copy) {
  Activations copied;
  for (const auto& [own, original] : copy.CopyFrom(module)) {
    if (const auto found = activations.find(original); found != activations.end())
      copied[own] = found->second;
  }
  return copied;
}

Activations Calibrate(Module& module, const std::vector<Sample>& samples, const ValueSet& watched,
                      const ValueSet& rounded) {
  Trial trial(module);
  std::unordered_map<const Value*, Distribution> distributions;
  for (const Value* value : watched) distributions[trial.RootOf(value)];
  ValueSet must_be_finite;
  for (const Value* value : rounded) must_be_finite.insert(trial.RootOf(value));
  const Value* overflowed = nullptr;
  for (const bool counts : {false, true}) {
    trial.watch = [&](const Value* value, const Tensor& tensor) {
      const auto found = distributions.find(value);
      if (found == distributions.end() || tensor.type != DType::kFloat32) return;
      const Span<const float> numbers = {tensor.as<float>(), static_cast<size_t>(tensor.count())};
      if (counts) return found->second.Count(numbers);
      found->second.Widen(numbers, tensor.rank() > 0 ? tensor.shape.back() : 1);
      if (overflowed == nullptr && !found->second.IsFinite() && must_be_finite.count(value) != 0)
        overflowed = value;
    };
    for (size_t i = 0; i < samples.size(); ++i) {
      module.progress(Text("calibrating, round ", counts ? 2 : 1, " of 2, sample ", i + 1, " of ",
                           samples.size()));
      trial.Run(samples[i]);
      if (overflowed != nullptr) RefuseOverflow(module, *overflowed, samples[i].number);
    }
  }
  // The extremes of an output, such as the winning logit, are what its user looks at.
  ValueSet outputs;
  for (const Method& method : module.methods) {
    for (const Value* output : method.graph.outputs) outputs.insert(trial.RootOf(output));
  }
  Activations activations;
  for (const Value* value : watched) {
    const Value* root = trial.RootOf(value);
    activations[value] = distributions.at(root).Describe(outputs.count(root) == 0);
  }
  return activations;
}

}  // namespace tallow::compiler
