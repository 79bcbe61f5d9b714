// The compiler's defaults: which bodies a program gets for the delegates that the user names.
#pragma once

#include <deque>
#include <map>

#include "api/plugin_delegate.h"
#include "compiler/quantize/quantize.h"
#include "compiler/target.h"
#include "delegates/vulkan/preprocess/delegate.h"
#include "delegates/xnnpack/preprocess/delegate.h"

namespace tallow {

// It owns the delegates that the targets point to.
class Targets {
 public:
  // The names are separated by commas, and the specs are XNNPACK's.
  Targets(const std::string& names, std::map<std::string, std::string> specs,
          compiler::Precision precision, Span<const PluginBackend> plugins);
  Targets(const Targets&) = delete;
  Targets& operator=(const Targets&) = delete;

  const std::vector<compiler::Target>& all() const { return all_; }

 private:
  const compiler::Delegate& AddPlugin(const std::string& name, Span<const PluginBackend> plugins);
  std::vector<std::string> TakeGpu(const std::string& names, Span<const PluginBackend> plugins);
  void AddHalves(const char* name, CpuFeatures cpu, compiler::HalfProducts products);
  void AddDefaults(const compiler::Target& others, size_t position);

  vulkan::Delegate vulkan_;
  std::deque<xnnpack::Delegate> xnnpacks_;
  std::deque<PluginDelegate> plugins_;
  std::vector<compiler::Target> all_;
};

}  // namespace tallow
