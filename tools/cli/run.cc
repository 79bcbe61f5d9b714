// The commands that call a model: run and bench.
#include <chrono>
#include <filesystem>
#include <iostream>
#include <random>

#include "compiler/ir/failure.h"
#include "runtime/platform/threads.h"
#include "tallow/plugin.h"
#include "tools/cli/commands.h"
#include "tools/cli/compiler_calls.h"
#include "tools/cli/npy.h"

namespace tallow::cli {
namespace {

using compiler::Failure;
using compiler::Text;
using Tensors = std::vector<OwnedTensor>;

class Model {
 public:
  explicit Model(const CallArguments& arguments) : arguments_(arguments) {
    std::vector<const tallow_plugin*> plugins;
    for (const std::string& path : arguments.plugins)
      Check(tallow_plugin_load(path.c_str(), &plugins.emplace_back()));
    const tallow_program_options load = {sizeof(load), plugins.data(), plugins.size()};
    tallow_program* program = nullptr;
    Check(tallow_program_load(arguments.model.c_str(), &load, &program));
    program_.reset(program);
    Check(tallow_program_method(program, arguments.method.c_str(), &info_));
    const tallow_executor_options options = {sizeof(options), arguments.threads};
    tallow_executor* executor = nullptr;
    Check(tallow_executor_create(program, &options, &executor));
    executor_.reset(executor);
  }

  Json DescribeInputs() const {
    size_t size = 0;
    const auto* bytes = static_cast<const uint8_t*>(tallow_program_bytes(program_.get(), &size));
    const Json methods = Report({bytes, size}, false).at("methods");
    const auto is_called = [&](const Json& method) {
      return method.at("name") == arguments_.method;
    };
    const auto method = std::find_if(methods.begin(), methods.end(), is_called);
    return method != methods.end() ? method->at("inputs") : Json::array();
  }

  Tensors ReadInputs() const {
    Tensors inputs;
    std::map<std::string, OwnedTensor> named;
    for (const std::string& path : arguments_.inputs) {
      for (auto& [name, tensor] : ReadArrays(path))
        (name.empty() ? inputs.emplace_back() : named[name]) = tensor;
    }
    if (named.empty()) return inputs;
    const Json wanted = DescribeInputs();
    std::vector<std::string> names;
    names.reserve(named.size());
    for (const auto& [name, tensor] : named) names.push_back(name);
    for (size_t i = inputs.size(), unnamed = 0; i < wanted.size(); ++i) {
      const std::string name = wanted[i].at("name");
      // numpy.savez calls the arrays that have no name arr_0, arr_1, ...
      const auto found = named.find(named.count(name) != 0 ? name : Text("arr_", unnamed++));
      if (found == named.end()) {
        throw Failure(Error::kBadCall, Text("no array has the name of the input '", name, "'"),
                      "the arrays are named " + compiler::Join(names),
                      Text("save it with numpy.savez(file, ", name, "=...)"));
      }
      inputs.push_back(found->second);
    }
    return inputs;
  }

  Tensors Call(const Tensors& inputs) {
    std::vector<tallow_tensor> views;
    for (const OwnedTensor& input : inputs) views.push_back(input.view);
    std::vector<tallow_tensor> results(info_.output_count);
    Check(tallow_executor_run(executor_.get(), arguments_.method.c_str(), views.data(),
                              views.size(), results.data(), results.size()));
    Tensors outputs;
    for (const tallow_tensor& result : results) outputs.push_back(OwnedTensor::Adopt(result));
    return outputs;
  }

  void Reset() { Check(tallow_executor_reset(executor_.get())); }

 private:
  const CallArguments& arguments_;
  tallow_method_info info_ = {};
  std::unique_ptr<tallow_program, void (*)(tallow_program*)> program_{nullptr, tallow_program_free};
  std::unique_ptr<tallow_executor, void (*)(tallow_executor*)> executor_{nullptr,
                                                                         tallow_executor_free};
};

// Zeros are valid as indices, and random floats keep clear of fast paths for special values.
Tensors MakeUpInputs(const Json& descriptions) {
  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): the same data each time
  std::normal_distribution<float> normal;
  Tensors inputs;
  for (const Json& description : descriptions) {
    int32_t type = 0;
    while (description.at("type") != TypeName(static_cast<DType>(type))) ++type;
    std::vector<int64_t> shape;
    for (const Json& range : description.at("ranges")) shape.push_back(range.at("example"));
    const tallow_tensor& tensor = inputs.emplace_back(OwnedTensor::Allocate(type, shape)).view;
    if (type != TALLOW_FLOAT32) continue;
    std::generate_n(static_cast<float*>(tensor.data),
                    (tensor.capacity - TALLOW_PADDING) / sizeof(float),
                    [&] { return normal(generator); });
  }
  return inputs;
}

template <typename Function>
double Milliseconds(const Function& function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

void Run(const CallArguments& arguments, const std::string& output_folder) {
  Model model(arguments);
  const Tensors outputs = model.Call(model.ReadInputs());
  const std::filesystem::path folder = output_folder;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw Failure::Usual(Error::kFileAccess,
                         Text("cannot make the folder '", output_folder, "': ", error.message()));
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    WriteNpy(outputs[i].view, folder / Text("output_", i, ".npy"));
}

void Bench(const CallArguments& arguments, bool json) {
  constexpr double kBudgetMilliseconds = 1000;
  constexpr size_t kFewestRuns = 5;
  constexpr size_t kMostRuns = 100000;
  std::unique_ptr<Model> loaded;
  const double load = Milliseconds([&] { loaded = std::make_unique<Model>(arguments); });
  Model& model = *loaded;
  const Tensors inputs =
      arguments.inputs.empty() ? MakeUpInputs(model.DescribeInputs()) : model.ReadInputs();
  const double first = Milliseconds([&] { model.Call(inputs); });
  std::vector<double> times;
  for (double spent = 0;
       times.size() < kFewestRuns || (spent < kBudgetMilliseconds && times.size() < kMostRuns);) {
    // So that a cache in the state cannot fill up.
    spent += Milliseconds([&] { model.Reset(); });
    spent += times.emplace_back(Milliseconds([&] { model.Call(inputs); }));
  }
  std::sort(times.begin(), times.end());
  const int threads = arguments.threads != 0 ? arguments.threads : DefaultThreadCount();
  const double median = times[times.size() / 2];
  const double slow = times[times.size() * 9 / 10];
  if (json) {
    std::cout << Json{{"threads", threads},    {"runs", times.size()}, {"load_ms", load},
                      {"first_run_ms", first}, {"min_ms", times[0]},   {"median_ms", median},
                      {"p90_ms", slow}}
                     .dump(2)
              << '\n';
    return;
  }
  std::cout.precision(4);
  std::cout << "median " << median << " ms (fastest " << times[0] << ", 90% within " << slow
            << ") over " << times.size() << " runs on " << threads
            << (threads == 1 ? " thread\n" : " threads\n") << "load " << load << " ms, first run "
            << first << " ms\n";
}

}  // namespace tallow::cli
