// Training with weight decay leaves many channels of a small model dead. Interval arithmetic proves
// which, for all inputs.
#include <utility>

#include "tools/bundle/direct/filters.h"

namespace tallow::bundle {
namespace {

constexpr Interval kAnyLevel = {INT8_MIN, INT8_MAX};

bool IsPadded(const ops::WindowAttrs<>& window) {
  return std::any_of(window.begin(), window.end(),
                     [](const auto& axis) { return axis.before != 0 || axis.after != 0; });
}

template <typename T>
std::vector<T> Kept(const std::vector<T>& all, const std::vector<bool>& is_kept) {
  std::vector<T> kept;
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_kept[i % is_kept.size()]) kept.push_back(all[i]);
  }
  return kept;
}

class Folding {
 public:
  explicit Folding(CallList& list) : list_(list), tensors_(list.storages.size()) {
    for (size_t i = 0; i < tensors_.size(); ++i) tensors_[i].leader = static_cast<int>(i);
  }

  void Run() {
    for (Call& call : list_.calls) Visit(call);
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) MarkNeeded(*step);
    std::vector<std::vector<bool>> kept(tensors_.size());
    for (size_t i = 0; i < tensors_.size(); ++i) {
      std::vector<bool>& shared = kept[tensors_[i].leader];
      const std::vector<bool>& own = tensors_[i].is_needed;
      shared.resize(own.size());
      for (size_t c = 0; c < own.size(); ++c) shared[c] = shared[c] || own[c];
    }
    for (std::vector<bool>& channels : kept) {
      if (!channels.empty() && std::count(channels.begin(), channels.end(), true) == 0)
        channels[0] = true;
    }
    for (Step& step : steps_) Shrink(step, kept);
  }

 private:
  // Without ranges, nothing is known of it.
  struct Channels {
    std::vector<Interval> ranges;
    std::vector<bool> is_needed;
    int leader = 0;  // of the tensors that must keep the same channels
  };

  struct Step {
    Call* call;
    std::optional<Filters> filters;  // none for a pool
    bool knows_input;
  };

  void NeedAll(const Operand& operand) {
    if (operand.is_constant()) return;
    std::vector<bool>& is_needed = tensors_[operand.storage].is_needed;
    is_needed.assign(is_needed.size(), true);
  }

  void Visit(Call& call) {
    std::optional<Filters> filters = Filters::Of(call);
    const bool is_pool = call.op == &ops::kQuantizedAveragePool || call.op == &ops::kMaxPool;
    const bool is_layer = filters && call.inputs.size() <= kResidual &&
                          (filters->attrs.groups == 1 || filters->IsDepthwise());
    if ((!is_pool && !is_layer) || call.input(0).type != DType::kInt8 || call.outputs.size() > 1 ||
        list_.storages[call.output().storage].home != Home::kArena) {
      for (const Operand& input : call.inputs) NeedAll(input);
      return;
    }
    const Operand& input = call.input(0);
    const size_t count = input.shape.back();
    const bool knows_input = list_.Covers(input) && tensors_[input.storage].ranges.size() == count;
    std::vector<Interval> ranges(count, kAnyLevel);
    if (knows_input) {
      ranges = tensors_[input.storage].ranges;
    } else {
      NeedAll(input);
    }
    Channels& own = tensors_[call.output().storage];
    own.ranges = is_pool ? Pooled(call, ranges) : Fold(*filters, call.output().type, ranges);
    const bool keeps_channels = is_pool || filters->IsDepthwise();
    if (keeps_channels && knows_input) own.leader = tensors_[input.storage].leader;
    own.is_needed.assign(own.ranges.size(), list_.storages[call.output().storage].is_result ||
                                                (keeps_channels && !knows_input));
    steps_.push_back({&call, std::move(filters), knows_input});
  }

  static std::vector<Interval> Pooled(const Call& call, std::vector<Interval> ranges) {
    const auto pool = ops::Decode<ops::PoolAttrs>(call);
    const auto attrs = ops::Decode<ops::QuantizedPoolAttrs>(call);
    const bool is_plain = !IsPadded(pool.window) && pool.divisor <= 0 && attrs.input.ratio >= 0 &&
                          std::all_of(pool.window.begin(), pool.window.end(),
                                      [](const auto& axis) { return axis.dilation == 1; });
    const auto level = [&](int64_t x) {
      return attrs.range.Round<int>(attrs.input.Of(static_cast<int8_t>(x)));
    };
    for (Interval& range : ranges) {
      if (!is_plain) {
        range = kAnyLevel;
      } else if (call.op != &ops::kMaxPool) {
        range = {level(range.low), level(range.high)};
      }
    }
    return ranges;
  }

  // Sets to 0 all weights that the result can do without, and gives its ranges.
  static std::vector<Interval> Fold(Filters& filters, DType type, std::vector<Interval> inputs) {
    const int64_t zero = filters.attrs.input_zero_point;
    for (Interval& input : inputs) {
      if (IsPadded(filters.attrs.window))
        input = {std::min(input.low, zero), std::max(input.high, zero)};
    }
    std::vector<Interval> ranges;
    for (Filter& filter : filters.all) {
      const Interval* own = inputs.data() + (filters.IsDepthwise() ? ranges.size() : 0);
      const std::optional<Interval> sum = filters.SumRange(filter, own);
      Interval& range = ranges.emplace_back(kAnyLevel);
      if (!sum) continue;
      if (type == DType::kInt8)
        range = {filters.Level(filter, sum->low), filters.Level(filter, sum->high)};
      int64_t bias = range.low == range.high ? sum->low : filter.bias;
      for (size_t k = 0; k < filter.weights.size(); ++k) {
        const Interval& input = own[k % filters.channels];
        if (range.low == range.high) filter.weights[k] = 0;
        if (input.low == input.high)
          bias += (input.low - zero) * std::exchange(filter.weights[k], 0);
      }
      filter.bias = static_cast<int32_t>(bias);
    }
    return ranges;
  }

  void MarkNeeded(const Step& step) {
    if (!step.knows_input) return;
    std::vector<bool>& inputs = tensors_[step.call->input(0).storage].is_needed;
    const std::vector<bool>& outputs = tensors_[step.call->output().storage].is_needed;
    for (size_t f = 0; f < outputs.size(); ++f) {
      if (!outputs[f]) continue;
      if (!step.filters) inputs[f] = true;
      for (size_t k = 0; step.filters && k < step.filters->all[f].weights.size(); ++k) {
        if (step.filters->all[f].weights[k] != 0)
          inputs[step.filters->IsDepthwise() ? f : k % inputs.size()] = true;
      }
    }
  }

  void Shrink(Step& step, const std::vector<std::vector<bool>>& kept) {
    const auto shrink = [&](Operand& operand) -> const std::vector<bool>& {
      const std::vector<bool>& own = kept[tensors_[operand.storage].leader];
      operand.shape[operand.rank() - 1] = std::count(own.begin(), own.end(), true);
      list_.storages[operand.storage].bytes = static_cast<int64_t>(operand.bytes());
      return own;
    };
    Call& call = *step.call;
    const std::vector<bool>& outputs = shrink(call.outputs[0]);
    const std::vector<bool> inputs = step.knows_input ? shrink(call.inputs[0]) : std::vector{true};
    if (!step.filters) return;
    Filters& filters = *step.filters;
    if (filters.IsDepthwise()) {
      filters.attrs.groups = call.output().shape.back();
    } else {
      filters.channels = call.input(0).shape.back();
      for (Filter& filter : filters.all) filter.weights = Kept(filter.weights, inputs);
    }
    filters.all = Kept(filters.all, outputs);
    filters.WriteTo(call);
  }

  CallList& list_;
  std::vector<Channels> tensors_;  // by storage
  std::vector<Step> steps_;
};

}  // namespace

void FoldConstantChannels(CallList& list) { Folding(list).Run(); }

}  // namespace tallow::bundle
