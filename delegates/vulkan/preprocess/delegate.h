#pragma once

#include "compiler/partition/delegate.h"

namespace tallow::vulkan {

// It takes the graph that Tallow's own kernels get, so that both read the same weights.
class Delegate final : public compiler::Delegate {
 public:
  // With `may_round`, layers whose weights are float16 may compute in that.
  explicit Delegate(bool may_round) : may_round_(may_round) {}

  const Backend& backend() const override;
  std::string WhyNot(const compiler::Node& node) const override;
  bool HasOwnMemory() const override { return true; }
  compiler::Preprocessed Preprocess(compiler::Module& module, compiler::Graph& partition,
                                    compiler::ConstantPool& weights) const override;

 private:
  bool may_round_;
};

}  // namespace tallow::vulkan
