#include "api/targets.h"

#include <optional>
#include <sstream>

#include "runtime/executor/gpu.h"

namespace tallow {

using compiler::Target;
using Share = xnnpack::Delegate::Share;

namespace {

// XNNPACK also has depthwise layers and activations in float16, which are much of a mobile network.
// But it lacks Winograd, its GELU is scalar, and one layer in float32 keeps all of a blob in that.
bool IsFasterOnXnnpackInFloat16(const compiler::Module& module) {
  bool has_depthwise = false;
  bool has_obstacle = false;
  double wide = 0;  // the products of dense layers with a window, and of the rest
  double narrow = 0;
  compiler::ForEachNode(module, [&](const compiler::Node& node) {
    has_obstacle |= node.op == &ops::kGelu || node.op == &ops::kErf;
    if (!node.Has(kIsLayer)) return;
    has_obstacle |= KeepsPrecision(module, node);
    const compiler::Dims& weight = node.inputs[1]->shape;
    const int64_t depth = Count(weight, 1).hint();
    const bool is_depthwise = node.Has(kHasWindow) && weight.back() == 1 && depth > 1;
    has_depthwise |= is_depthwise;
    (is_depthwise || depth == weight.back().hint() ? narrow : wide) +=
        static_cast<double>(Count(node.output()->shape).hint()) * static_cast<double>(depth);
  });
  return has_depthwise && !has_obstacle && narrow > wide;
}

}  // namespace

Targets::Targets(const std::string& names, std::map<std::string, std::string> specs,
                 compiler::Precision precision, Span<const PluginBackend> plugins)
    : vulkan_(precision == compiler::Precision::kFloat16) {
  // XNNPACK computes in float16, which is faster only on a CPU that does so too.
  const bool is_for_fp16 = precision == compiler::Precision::kFloat16 && specs.count("only") == 0 &&
                           specs.emplace("prefer", "xnnpack").second;
  // The delegates that take all they can, on any CPU.
  Target eager;
  Target plugins_alone;
  // How many of those come before an XNNPACK that takes only what it is best at.
  std::optional<size_t> position;
  for (const std::string& name : TakeGpu(names, plugins)) {
    if (name == "none") continue;
    const bool is_xnnpack = name == "xnnpack";
    const compiler::Delegate& delegate =
        is_xnnpack ? xnnpacks_.emplace_back(specs) : AddPlugin(name, plugins);
    if (is_xnnpack && xnnpacks_.back().share() == Share::kFasterOnAvx2) {
      position = position.value_or(eager.before_fusion.size());
      continue;
    }
    eager.name += (eager.name.empty() ? "" : "+") + name;
    eager.before_fusion.push_back(&delegate);
    eager.fuses_int8_residuals &= !is_xnnpack;
    if (!is_xnnpack) {
      plugins_alone.name += (plugins_alone.name.empty() ? "" : "+") + name;
      plugins_alone.before_fusion.push_back(&delegate);
    }
  }
  if (position) {
    if (precision == compiler::Precision::kBFloat16 && eager.name.empty()) {
      AddHalves("amx", kAmx, compiler::HalfProducts::kAheadOfWinograd);
      AddHalves("avx512_bf16", kAvx512Bf16, compiler::HalfProducts::kBehindWinograd);
      AddHalves("bf16", kArm64 | kArmBf16, compiler::HalfProducts::kAheadOfWinograd);
    }
    AddDefaults(eager, *position);
  } else if (is_for_fp16 && !xnnpacks_.empty()) {
    eager.cpu_features = kArm64 | kFp16;
    if (plugins_alone.name.empty()) {
      eager.suits = IsFasterOnXnnpackInFloat16;
      AddHalves("fp16", kArm64 | kFp16, compiler::HalfProducts::kBehindWinograd);
      all_.back().suits = std::not_fn(IsFasterOnXnnpackInFloat16);
    }
    all_.push_back(eager);
    plugins_alone.fuses = true;
    if (!plugins_alone.name.empty()) all_.push_back(plugins_alone);
  } else if (!eager.name.empty()) {
    all_.push_back(eager);
  }
  // With no delegate at all, the operators stay as plain as the smallest firmware wants them.
  Target base;
  base.fuses = !all_.empty();
  all_.push_back(base);
}

// Adds the GPU's body if it is named, and gives the delegates of the CPU's bodies.
std::vector<std::string> Targets::TakeGpu(const std::string& names,
                                          Span<const PluginBackend> plugins) {
  const bool is_plugin = std::any_of(plugins.begin(), plugins.end(), [](const PluginBackend& own) {
    return own.name == std::string_view(kGpuName);
  });
  std::vector<std::string> others;
  std::istringstream list(names);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    if (name != kGpuName || is_plugin) {
      others.push_back(name);
    } else if (all_.empty()) {
      all_.push_back({kGpuName, 0, {}, true, {&vulkan_}});
    }
  }
  // Without a GPU, the file is to run as fast as one that was compiled for none.
  if (others.empty() && !all_.empty()) others.emplace_back("xnnpack");
  return others;
}

void Targets::AddDefaults(const Target& others, size_t position) {
  const auto split = others.before_fusion.begin() + static_cast<ptrdiff_t>(position);
  const Target fused = {others.name,
                        0,
                        {others.before_fusion.begin(), split},
                        true,
                        {split, others.before_fusion.end()}};
  Target& avx2 = all_.emplace_back(fused);
  avx2.name += fused.name.empty() ? "avx2" : "+avx2";
  avx2.cpu_features = kAvx2;
  avx2.after_fusion.insert(avx2.after_fusion.begin(), avx2.needed = &xnnpacks_.front());
  if (!fused.name.empty()) all_.push_back(fused);
}

void Targets::AddHalves(const char* name, CpuFeatures cpu, compiler::HalfProducts products) {
  Target& target = all_.emplace_back(Target{name, cpu, {}, true});
  target.half_products = products;
}

const compiler::Delegate& Targets::AddPlugin(const std::string& name,
                                             Span<const PluginBackend> plugins) {
  std::vector<std::string> known = {"xnnpack", kGpuName, "none"};
  for (const PluginBackend& backend : plugins) {
    if (name == backend.name) return plugins_.emplace_back(backend);
    known.emplace_back(backend.name);
  }
  throw compiler::Failure(Error::kBadCall, compiler::Text("there is no delegate '", name, "'"),
                          "the name is misspelt, or its plugin was not given",
                          "choose from: " + compiler::Join(known));
}

}  // namespace tallow
