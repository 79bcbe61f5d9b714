#include <chrono>
#include <iostream>
#include <random>

#include "compiler/ir/failure.h"
#include "compiler/ir/paths.h"
#include "runtime/platform/system.h"
#include "tools/cli/files.h"
#include "tools/cli/profile.h"
#include "tools/cli/terminal.h"
#include "tools/cli/text.h"

namespace tallow::cli {
namespace {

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

// The median of each body, or null for one that cannot run here. They take turns, as a phone's
// speed drifts with its heat.
Json CompareBodies(Model& model, const Tensors& inputs, size_t runs) {
  const Json all = model.Describe().at("bodies");
  if (all.size() < 2) return Json::array();
  std::vector<std::unique_ptr<Model>> models(all.size());
  std::vector<std::vector<double>> times(all.size());
  for (size_t run = 0; run <= runs; ++run) {
    for (size_t i = 0; i < all.size(); ++i) {
      try {
        if (run == 0) models[i] = std::make_unique<Model>(model, all[i].at("name"));
        if (models[i] == nullptr) continue;
        models[i]->Reset();
        const double time = Milliseconds([&] { models[i]->Call(inputs); });
        if (run > 0) times[i].push_back(time);
      } catch (const compiler::Failure&) {
        models[i].reset();
      }
    }
  }
  Json bodies = Json::array();
  for (size_t i = 0; i < all.size(); ++i) {
    std::sort(times[i].begin(), times[i].end());
    bodies.push_back({{"name", all[i].at("name")},
                      {"median_ms", models[i] != nullptr ? Json(times[i][runs / 2]) : Json()}});
  }
  return bodies;
}

}  // namespace

void Bench(const CallArguments& arguments, const BenchArguments& options) {
  constexpr double kBudgetMilliseconds = 1000;
  constexpr size_t kFewestRuns = 5;
  constexpr size_t kMostRuns = 100000;
  constexpr size_t kMostProfiledRuns = 101;
  compiler::RefuseToReplace(arguments.Files(), options.trace);
  std::optional<ProgressLine> progress(std::in_place, "timing " + arguments.model);
  std::unique_ptr<Model> loaded;
  const double load = Milliseconds([&] { loaded = std::make_unique<Model>(arguments); });
  Model& model = *loaded;
  const Tensors inputs =
      arguments.inputs.empty() ? MakeUpInputs(model.Describe().at("inputs")) : model.ReadInputs();
  const double first = Milliseconds([&] { model.Call(inputs); });
  std::vector<double> times;
  for (double spent = 0;
       times.size() < kFewestRuns || (spent < kBudgetMilliseconds && times.size() < kMostRuns);) {
    // So that a cache in the state cannot fill up.
    spent += Milliseconds([&] { model.Reset(); });
    spent += times.emplace_back(Milliseconds([&] { model.Call(inputs); }));
  }
  std::sort(times.begin(), times.end());
  const int threads = arguments.threads != 0 ? arguments.threads : os::DefaultThreadCount();
  const double median = times[times.size() / 2];
  const double slow = times[times.size() * 9 / 10];
  const size_t working = model.executor().working_bytes();
  Json steps;
  if (options.profile || !options.trace.empty()) {
    progress->Show("timing each operator");
    const Profile profile(model, inputs, std::min(times.size(), kMostProfiledRuns));
    if (!options.trace.empty()) profile.WriteTrace(options.trace);
    if (options.profile) steps = profile.Steps();
  }
  progress->Show("timing each body");
  const Json bodies = CompareBodies(model, inputs, std::min(times.size(), kMostProfiledRuns));
  progress.reset();
  const tallow_device_info device = model.Device();
  if (options.json) {
    Json result = {{"method", arguments.method},
                   {"threads", threads},
                   {"runs", times.size()},
                   {"load_ms", load},
                   {"first_run_ms", first},
                   {"min_ms", times[0]},
                   {"median_ms", median},
                   {"p90_ms", slow},
                   {"working_bytes", working},
                   {"body", model.body()},
                   {"bodies", bodies},
                   {"device",
                    {{"kind", device.device == TALLOW_GPU ? "gpu" : "cpu"},
                     {"name", device.name},
                     {"reason", device.reason}}}};
    if (options.profile) result["profile"] = steps;
    std::cout << report::Dump(result, 2) << '\n';
    return;
  }
  if (options.profile) PrintProfile(steps);
  std::cout.precision(4);
  std::cout << "median " << median << " ms (fastest " << times[0] << ", 90% within " << slow
            << ") over " << times.size() << " runs on " << Counted(threads, "thread") << "\nload "
            << load << " ms, first run " << first << " ms, working memory " << Readable(working)
            << '\n';
  if (std::any_of(bodies.begin(), bodies.end(),
                  [](const Json& body) { return body["name"] == kGpuName; }))
    std::cout << "device " << Plain(device.name) << ", as " << Plain(device.reason) << '\n';
  for (const Json& body : bodies) {
    std::cout << "body " << Plain(body.at("name")) << ": ";
    if (body.at("median_ms").is_null()) {
      std::cout << "cannot run here\n";
    } else {
      std::cout << body["median_ms"].get<double>()
                << (body["name"] == model.body() ? " ms, the one that runs here\n" : " ms\n");
    }
  }
}

}  // namespace tallow::cli
