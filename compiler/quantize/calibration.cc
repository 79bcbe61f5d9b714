#include "compiler/quantize/calibration.h"

#include <cmath>
#include <unordered_set>

#include "compiler/emit/emit.h"
#include "compiler/ir/failure.h"
#include "compiler/quantize/samples.h"
#include "kernels/simd/fast_kernels.h"
#include "runtime/executor/executor.h"
#include "runtime/platform/heap.h"
#include "runtime/platform/packed_weights.h"
#include "runtime/platform/threads.h"

namespace tallow::compiler {
namespace {

constexpr double kLevels = 255;

// The numbers that a value takes. A first pass finds their range, and a second counts them.
class Distribution {
 public:
  // False unless all are finite.
  bool Widen(Span<const float> numbers) {
    float nothing = 0;
    for (const float x : numbers) {
      least_ = std::min(least_, x);
      most_ = std::max(most_, x);
      nothing += x - x;
    }
    is_seen_ = true;
    return nothing == 0 && std::isfinite(most_ - least_);
  }

  void Count(Span<const float> numbers) {
    counts_.resize(kBins);
    const double factor = kBins / std::max<double>(most_ - least_, 1e-30);
    for (const float x : numbers) {
      const double bin = (x - least_) * factor;
      // Zero is always exact.
      counts_[bin > 0 ? static_cast<size_t>(std::min<double>(bin, kBins - 1)) : 0] +=
          x != 0 ? 1 : 0;
    }
  }

  // If it `may_clip`, it gives up rare extremes where that lessens the squared error.
  std::optional<Scale> Choose(bool may_clip) const {
    if (!is_seen_) return std::nullopt;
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
    const auto step = static_cast<float>(high - low > 1e-20 ? (high - low) / kLevels : 1);
    return Scale{step, INT8_MIN + static_cast<int>(std::min(std::round(-low / step), kLevels))};
  }

 private:
  static constexpr size_t kBins = 2048;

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

  bool is_seen_ = false;
  float least_ = 0;
  float most_ = 0;
  std::vector<double> counts_;
};

// Runs the module as the executor would, and watches some values.
class Trial final : private Observer {
 public:
  explicit Trial(Module& module)
      : module_(module),
        schedules_(Emit(module, Order::kSourceOrder, false, sections_)),
        file_(Assemble(sections_)) {
    operators_.assign(ops::All().begin(), ops::All().end());
    operators_.insert(operators_.end(), module.custom_operators.begin(),
                      module.custom_operators.end());
    ThrowIfFails([&](Diagnostic& diagnostic) {
      TALLOW_TRY(
          Program::Load(file_, {operators_, simd::kFastKernels}, Heap(), diagnostic, &program_));
      program_->set_packed_store(
          &packed_.emplace(program_->file().container().sections[schema::kWeightSection], nullptr));
      TALLOW_TRY(threads_.Start(0, diagnostic));
      return Executor::Create(*program_, Heap(), {&threads_}, diagnostic, &executor_);
    });
    executor_->Observe(this);
  }

  // A view has the numbers of what it views.
  const Value* RootOf(const Value* value) const {
    for (const Schedule& schedule : schedules_) value = schedule.RootOf(const_cast<Value*>(value));
    return value;
  }

  void Run(size_t method, size_t number, const Sample& sample, bool counts) {
    method_ = method;
    counts_ = counts;
    std::vector<std::vector<uint8_t>> copies;  // the method may write to its inputs
    std::vector<Tensor> inputs;
    for (const NumpyArray& array : sample) {
      Tensor& input = inputs.emplace_back(array.tensor);
      input.data =
          copies.emplace_back(input.as<uint8_t>(), input.as<uint8_t>() + input.bytes()).data();
      See(module_.methods[method].graph.inputs[inputs.size() - 1], input);
    }
    executor_->Reset();
    Diagnostic diagnostic;
    if (const Status status = executor_->Run(method, inputs, diagnostic); !status.ok()) {
      throw Failure(status.error(), Text("the model cannot run calibration sample ", number, ": ",
                                         diagnostic.text()));
    }
    if (overflowed_ == nullptr) return;
    const Origin& origin =
        module_.origins[overflowed_->producer != nullptr ? overflowed_->producer->debug_handle : 0];
    throw Failure(Error::kBadData,
                  Text("calibration sample ", number, " gives NaN or infinity in ",
                       origin.operator_name, " ", origin.source, " ", origin.module_path),
                  "no scale fits such a number", "leave out that sample, or skip the module");
  }

  std::unordered_map<const Value*, Distribution> watched;

 private:
  void NodeEnded(uint32_t /*node*/, const Call& /*call*/) override {}
  void InstructionEnded(uint32_t instruction, const Call& call) override {
    for (size_t i = 0; i < call.output_count(); ++i)
      See(schedules_[method_].steps[instruction].outputs[i], call.output(i));
  }

  void See(const Value* value, const Tensor& tensor) {
    const auto found = watched.find(value);
    if (found == watched.end() || tensor.type != DType::kFloat32) return;
    const Span<const float> numbers = {tensor.as<float>(), static_cast<size_t>(tensor.count())};
    if (counts_) return found->second.Count(numbers);
    if (!found->second.Widen(numbers) && overflowed_ == nullptr) overflowed_ = value;
  }

  const Module& module_;
  Sections sections_;
  std::vector<Schedule> schedules_;
  std::vector<uint8_t> file_;
  std::vector<const Operator*> operators_;
  std::optional<PackedWeights> packed_;
  Owned<Program> program_;
  Threads threads_;
  Owned<Executor> executor_;
  size_t method_ = 0;
  bool counts_ = false;
  const Value* overflowed_ = nullptr;
};

}  // namespace

void Calibrate(Module& module, const std::string& path, Scales& scales) {
  const std::vector<std::vector<Sample>> samples = ReadSamples(module, path);
  Trial trial(module);
  for (const auto& [value, scale] : scales) trial.watched[trial.RootOf(value)];
  for (const bool counts : {false, true}) {
    for (size_t method = 0; method < samples.size(); ++method) {
      for (size_t i = 0; i < samples[method].size(); ++i) {
        module.progress(Text("calibrating, round ", counts ? 2 : 1, " of 2, sample ", i + 1, " of ",
                             samples[method].size()));
        trial.Run(method, i, samples[method][i], counts);
      }
    }
  }
  // The extremes of an output, such as the winning logit, are what its user looks at.
  std::unordered_set<const Value*> outputs;
  for (const Method& method : module.methods) {
    for (const Value* output : method.graph.outputs) outputs.insert(trial.RootOf(output));
  }
  for (auto& [value, scale] : scales) {
    const Value* root = trial.RootOf(value);
    scale = trial.watched.at(root).Choose(outputs.count(root) == 0);
  }
}

}  // namespace tallow::compiler
