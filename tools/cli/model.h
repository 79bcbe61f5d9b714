// A loaded model, as the commands that call one see it.
#pragma once

#include "runtime/executor/executor.h"
#include "tools/cli/commands.h"
#include "tools/cli/owned_tensor.h"
#include "tools/cli/text.h"

namespace tallow::cli {

using Tensors = std::vector<OwnedTensor>;

class Model {
 public:
  explicit Model(const CallArguments& arguments);

  // The called method's part of the report.
  Json Describe() const;
  Tensors ReadInputs() const;
  Tensors Call(const Tensors& inputs);
  void Reset() { Check(tallow_executor_reset(executor_.get())); }
  Executor& executor();

 private:
  const CallArguments& arguments_;
  tallow_method_info info_ = {};
  std::unique_ptr<tallow_program, void (*)(tallow_program*)> program_{nullptr, tallow_program_free};
  std::unique_ptr<tallow_executor, void (*)(tallow_executor*)> executor_{nullptr,
                                                                         tallow_executor_free};
};

}  // namespace tallow::cli
