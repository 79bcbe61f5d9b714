// The harm of an operator is what the error grows by when it turns int8 after all those before it.
// Halving the list finds the few that matter in few trials.
#include "compiler/quantize/accuracy.h"

#include <cmath>
#include <iomanip>
#include <set>

#include "compiler/ir/failure.h"
#include "compiler/passes/rewriter.h"
#include "compiler/quantize/hazards.h"
#include "compiler/quantize/placement.h"
#include "compiler/quantize/trial.h"
#include "compiler/quantize/wide.h"

namespace tallow::compiler {
namespace {

// Squares of errors, as shares of a result. A sound model stays under the first, and an operator
// that adds the second is to blame.
constexpr double kSoundError = 0.08 * 0.08;
constexpr double kHarmfulError = 0.06 * 0.06;
// That of a result which has nothing to do with the right one.
constexpr double kTotalError = 2;

// The first samples of each method, as many as make a quick trial.
std::vector<Sample> FirstSamples(const std::vector<Sample>& samples) {
  constexpr size_t kFewest = 4;
  constexpr size_t kMost = 64;
  constexpr int64_t kElements = 1 << 20;
  std::map<size_t, std::pair<size_t, int64_t>> taken;
  std::vector<Sample> first;
  for (const Sample& sample : samples) {
    auto& [count, elements] = taken[sample.method];
    if (count >= kMost || (count >= kFewest && elements >= kElements)) continue;
    ++count;
    for (const NumpyArray& input : sample.inputs) elements += input.tensor.count();
    first.push_back(sample);
  }
  return first;
}

// Makes the method give the last floats behind each result that is no float32, such as a class, or
// whose size depends on data. Those can be compared.
void ExposeLastFloats(Method& method) {
  std::vector<Value*>& outputs = method.graph.outputs;
  const auto end = outputs.begin() + static_cast<ptrdiff_t>(method.output_names.size());
  std::vector<Value*> waiting(outputs.begin(), end);
  std::vector<Value*> floats;
  for (ValueSet seen; !waiting.empty();) {
    Value* value = waiting.back();
    waiting.pop_back();
    if (value->producer == nullptr || !seen.insert(value).second) continue;
    if (value->type == DType::kFloat32 && !Count(value->shape).depends_on_data()) {
      floats.push_back(value);
    } else {
      waiting.insert(waiting.end(), value->producer->inputs.begin(), value->producer->inputs.end());
    }
  }
  outputs.insert(outputs.erase(outputs.begin(), end), floats.begin(), floats.end());
  method.output_names.assign(floats.size(), "result");
  RemoveDeadCode(method.graph);
}

// How one result of a method differs from the float module's, over all samples.
class Difference {
 public:
  void Add(const std::vector<float>& expected, const Tensor& actual) {
    // Fewer may all be near 0 by chance.
    constexpr size_t kFewestToJudgeAlone = 8;
    double size = 0;
    double distance = 0;
    double product = 0;
    double actual_size = 0;
    for (size_t i = 0; i < std::min<size_t>(expected.size(), actual.count()); ++i) {
      const double want = expected[i];
      if (!std::isfinite(want)) continue;
      const double got = std::isfinite(actual.as<float>()[i]) ? actual.as<float>()[i] : -want;
      size += want * want;
      distance += (got - want) * (got - want);
      product += got * want;
      actual_size += got * got;
    }
    product_ += product;
    actual_size_ += actual_size;
    size_ += size;
    distance_ += distance;
    if (expected.size() < kFewestToJudgeAlone || size == 0) return;
    shares_ += std::min(distance / size, kTotalError);
    cosines_ += Cosine(product, size, actual_size);
    ++samples_;
  }

  // Each sample counts alike where it can, so that loud ones do not hide the quiet.
  double error() const {
    if (samples_ > 0) return shares_ / samples_;
    return distance_ == 0 ? 0 : std::min(distance_ / size_, kTotalError);
  }
  double cosine() const {
    if (distance_ == 0) return 1;
    return std::min(Cosine(product_, size_, actual_size_), samples_ > 0 ? cosines_ / samples_ : 1);
  }

 private:
  static double Cosine(double product, double size, double other_size) {
    return product == 0 ? 0 : product / std::sqrt(size) / std::sqrt(other_size);
  }

  double size_ = 0;
  double actual_size_ = 0;
  double product_ = 0;
  double distance_ = 0;
  double shares_ = 0;
  double cosines_ = 0;
  int samples_ = 0;
};

// Of the worst result.
struct Score {
  double error = 0;
  double cosine = 1;
};

class Search {
 public:
  Search(Module& module, const Quantization& quantization, const std::vector<Sample>& samples,
         const Activations& activations, bool fuses_residuals)
      : module_(module),
        quantization_(quantization),
        samples_(FirstSamples(samples)),
        activations_(activations),
        fuses_residuals_(fuses_residuals) {
    std::set<uint32_t> seen = {0};
    for (const Method& method : module.methods) {
      const Placement placement(module, method, quantization);
      for (const Node* node : method.graph.nodes) {
        if (placement.IsInteger(*node) && seen.insert(node->debug_handle).second)
          candidates_.push_back(node->debug_handle);
      }
    }
    Module copy;
    copy.CopyFrom(module);
    for (Method& method : copy.methods) ExposeLastFloats(method);
    Trial trial(copy);
    for (const Sample& sample : samples_) {
      trial.Run(sample);
      for (size_t i = 0; i < copy.methods[sample.method].output_names.size(); ++i) {
        const float* numbers = trial.output(i).as<float>();
        expected_.emplace_back(numbers, numbers + trial.output(i).count());
      }
    }
  }

  void Run() {
    const size_t all = candidates_.size();
    if (all == 0 && std::none_of(module_.origins.begin(), module_.origins.end(),
                                 [](const Origin& origin) { return origin.is_wide; }))
      return;
    if (Measure(all).error > kSoundError) Mend(0, all);
    if (const double cosine = Measure(all).cosine; cosine < quantization_.min_cosine)
      Refuse(cosine);
  }

 private:
  // With only so many of the candidates in int8.
  Score Measure(size_t count) {
    const auto [known, is_new] = scores_.try_emplace(count);
    if (is_new) known->second = Compare(count);
    return known->second;
  }

  Score Compare(size_t count) {
    module_.progress(Text("comparing with float, trial ", ++trials_));
    Module copy;
    const Activations activations = CopyWithActivations(module_, activations_, copy);
    for (size_t i = count; i < candidates_.size(); ++i)
      copy.origins[candidates_[i]].keeps_precision = true;
    for (Method& method : copy.methods) ExposeLastFloats(method);
    RoundActivations(copy, quantization_, activations, fuses_residuals_);
    Trial trial(copy);
    std::map<std::pair<size_t, size_t>, Difference> differences;
    auto expected = expected_.begin();
    for (const Sample& sample : samples_) {
      try {
        trial.Run(sample);
      } catch (const Failure& failure) {
        if (failure.error() == Error::kOutOfMemory) throw;
        return {kTotalError, 0};
      }
      for (size_t i = 0; i < copy.methods[sample.method].output_names.size(); ++i)
        differences[{sample.method, i}].Add(*expected++, trial.output(i));
    }
    Score worst;
    for (const auto& [place, difference] : differences) {
      worst = {std::max(worst.error, difference.error()),
               std::min(worst.cosine, difference.cosine())};
    }
    return worst;
  }

  // Looks for the harmful ones among the candidates from `first` up to `end`.
  void Mend(size_t first, size_t end) {
    const double before = Measure(first).error;
    // Beside a large error that is spread over many, a small step is only noise.
    if (Measure(end).error - before <= std::max(kHarmfulError, before / 4)) return;
    if (end - first > 1) {
      const size_t middle = first + (end - first) / 2;
      Mend(first, middle);
      if (Measure(candidates_.size()).error > kSoundError) Mend(middle, end);
      return;
    }
    const double harm = Measure(end).error - before;
    if (quantization_.is_for_firmware && IsSoundIfWide(first, before)) return;
    KeepInFloat(module_, candidates_[first],
                Text("in int8 it would put an error of ", std::lround(100 * std::sqrt(harm)),
                     "% into the results"));
    scores_.erase(scores_.upper_bound(first), scores_.end());
  }

  // Leaves the candidate with activations of 16 bits, if those do no harm.
  bool IsSoundIfWide(size_t index, double before) {
    Origin& origin = module_.origins[candidates_[index]];
    if (FindWideLayers(module_, activations_).count(candidates_[index]) == 0) return false;
    origin.is_wide = origin.keeps_precision = true;
    scores_.erase(scores_.upper_bound(index), scores_.end());
    if (Measure(index + 1).error - before <= kHarmfulError / 4) return true;
    return origin.is_wide = origin.keeps_precision = false;
  }

  [[noreturn]] void Refuse(double cosine) {
    constexpr size_t kNamed = 3;
    const size_t all = candidates_.size();
    // The ones at which the error passes each further share of the whole.
    std::vector<std::string> places;
    for (size_t i = 0; i < kNamed && all > 0; ++i) {
      const double level = Measure(all).error * (static_cast<double>(i) + 0.5) / kNamed;
      size_t first = 0;
      for (size_t end = all; end - first > 1;) {
        const size_t middle = first + (end - first) / 2;
        (Measure(middle).error < level ? first : end) = middle;
      }
      const std::string place = module_.origins[candidates_[first]].Place();
      if (places.empty() || places.back() != place) places.push_back(place);
    }
    throw Failure(
        Error::kUnsupportedModel,
        Text("in ", quantization_.is_wide ? "int16" : "int8",
             ", the results on the calibration data have a cosine of only ", std::setprecision(4),
             cosine, " to those in float, and min_cosine is ", std::setprecision(7),
             quantization_.min_cosine),
        "the error builds up at " + (all > 0 ? Join(places) : "the layers of 16 bits"),
        "skip those modules, quantize with int16 or int8-dynamic, or state a lower min_cosine");
  }

  Module& module_;
  const Quantization& quantization_;
  const std::vector<Sample> samples_;
  const Activations& activations_;
  bool fuses_residuals_;
  std::vector<uint32_t> candidates_;          // debug handles, in the order of their nodes
  std::vector<std::vector<float>> expected_;  // each result of each sample
  std::map<size_t, Score> scores_;
  int trials_ = 0;
};

}  // namespace

void CheckAccuracy(Module& module, const Quantization& quantization,
                   const std::vector<Sample>& samples, const Activations& activations,
                   bool fuses_residuals) {
  Search(module, quantization, samples, activations, fuses_residuals).Run();
}

}  // namespace tallow::compiler
