#pragma once

#include <map>
#include <string>

#include "compiler/partition/delegate.h"
#include "compiler/passes/rewriter.h"

namespace tallow::xnnpack {

class Delegate final : public compiler::Delegate {
 public:
  // The compile specs are "passes", the names of the passes to run, separated by commas; "prefer",
  // which is "fastest", or "xnnpack" to give it all that it can take; and "only", which may be
  // "dynamic_linear".
  explicit Delegate(const std::map<std::string, std::string>& specs = {});

  // What it takes, of all that it can run.
  enum class Share : uint8_t { kAll, kDynamicLinear, kFasterOnAvx2 };
  Share share() const { return share_; }

  const Backend& backend() const override;
  std::string WhyNot(const compiler::Node& node) const override;

  bool IsWorthAPartition(const compiler::Node& node) const override;
  compiler::Preprocessed Preprocess(compiler::Module& module, compiler::Graph& partition,
                                    compiler::ConstantPool& weights) const override;

 private:
  compiler::Rules rules_;
  Share share_ = Share::kFasterOnAvx2;
};

}  // namespace tallow::xnnpack
