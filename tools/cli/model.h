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

  // The same program and threads, with another body. Throws if that cannot run here.
  Model(const Model& first, const std::string& body);

  // The called method's part of the report, with the instructions of the body that runs.
  Json Describe() const;
  Tensors ReadInputs() const;
  Tensors Call(const Tensors& inputs);
  void Reset() { Check(tallow_executor_reset(executor_.get())); }
  Executor& executor() const;
  const char* body() const;
  tallow_device_info Device() const;

 private:
  tallow_executor_options Options() const;

  const CallArguments& arguments_;
  tallow_method_info info_ = {};
  std::shared_ptr<tallow_program> program_;
  std::unique_ptr<tallow_executor, void (*)(tallow_executor*)> executor_{nullptr,
                                                                         tallow_executor_free};
};

}  // namespace tallow::cli
