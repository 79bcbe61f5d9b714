#include "api/targets.h"

#include <optional>
#include <sstream>

namespace tallow {

using compiler::Target;
using Share = xnnpack::Delegate::Share;

Targets::Targets(const std::string& names, std::map<std::string, std::string> specs,
                 compiler::Precision precision, Span<const PluginBackend> plugins) {
  // Only XNNPACK computes in float16, and that is faster only on a CPU that does so too.
  const bool is_for_fp16 = precision == compiler::Precision::kFloat16 && specs.count("only") == 0 &&
                           specs.emplace("prefer", "xnnpack").second;
  // The delegates that take all they can, on any CPU.
  Target eager;
  Target plugins_alone;
  // How many of those come before an XNNPACK that takes only what it is best at.
  std::optional<size_t> position;
  std::istringstream list(names);
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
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
    }
    AddDefaults(eager, *position);
  } else if (is_for_fp16 && !xnnpacks_.empty()) {
    eager.cpu_features = kArm64 | kFp16;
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

void Targets::AddDefaults(const Target& others, size_t position) {
  const auto split = others.before_fusion.begin() + static_cast<ptrdiff_t>(position);
  const Target fused = {others.name,
                        0,
                        {others.before_fusion.begin(), split},
                        true,
                        {split, others.before_fusion.end()}};
  const auto add = [&](const char* name, CpuFeatures cpu,
                       const xnnpack::Delegate& delegate) -> Target& {
    Target& target = all_.emplace_back(fused);
    target.name += compiler::Text(fused.name.empty() ? "" : "+", name);
    target.cpu_features = cpu;
    target.after_fusion.insert(target.after_fusion.begin(), target.needed = &delegate);
    return target;
  };
  add("avx2", kAvx2, xnnpacks_.front());

  // On 64-bit Arm, XNNPACK's int8 layers take fewer instructions than Tallow's.
  xnnpacks_.emplace_back(xnnpacks_.front()).set_share(Share::kInt8Layers);
  Target& arm = add("arm64", kArm64, xnnpacks_.back());
  arm.fuses_int8_residuals = false;
  arm.is_only_for_static_int8 = true;

  if (!fused.name.empty()) all_.push_back(fused);
}

void Targets::AddHalves(const char* name, CpuFeatures cpu, compiler::HalfProducts products) {
  Target& target = all_.emplace_back(Target{name, cpu, {}, true});
  target.half_products = products;
}

const compiler::Delegate& Targets::AddPlugin(const std::string& name,
                                             Span<const PluginBackend> plugins) {
  std::vector<std::string> known = {"xnnpack", "none"};
  for (const PluginBackend& backend : plugins) {
    if (name == backend.name) return plugins_.emplace_back(backend);
    known.emplace_back(backend.name);
  }
  throw compiler::Failure(Error::kBadCall, compiler::Text("there is no delegate '", name, "'"),
                          "the name is misspelt, or its plugin was not given",
                          "choose from: " + compiler::Join(known));
}

}  // namespace tallow
