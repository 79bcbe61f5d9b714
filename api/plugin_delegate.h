#pragma once

#include "api/plugins.h"
#include "compiler/partition/delegate.h"

namespace tallow {

// The host half of a plugin's delegate.
class PluginDelegate final : public compiler::Delegate {
 public:
  explicit PluginDelegate(const PluginBackend& backend);

  const Backend& backend() const override { return backend_; }
  std::string WhyNot(const compiler::Node& node) const override;
  compiler::Preprocessed Preprocess(compiler::Module& module, compiler::Graph& partition,
                                    compiler::ConstantPool& weights) const override;

 private:
  const PluginBackend& backend_;
};

}  // namespace tallow
