#pragma once

#include <memory>

#include "delegates/vulkan/backend/recording.h"
#include "delegates/vulkan/backend/session.h"
#include "delegates/vulkan/lowering/operators.h"

namespace tallow::vulkan {

// Runs one verified blob. New sizes get a new plan, whose commands are recorded once.
class Call final : public DelegateCall {
 public:
  Call(Session& session, Bytes blob, const Weights& weights, Allocator& allocator)
      : session_(session), blob_(blob, weights, allocator) {}

  Status Prepare(const KernelContext& call) override;
  Status Run(const KernelContext& call) override;
  void Trim() override;
  bool MayOverwriteInputs() const override { return true; }
  int64_t failed_node() const override { return failed_node_; }

 private:
  void MakePlan(const KernelContext& call);
  void Forget();
  ErrorReport Submit(const KernelContext& call);
  [[noreturn]] void Explain(const ErrorReport& report, const KernelContext& call);
  void Observe(Observer& observer);

  Session& session_;
  BlobPartition blob_;
  bool narrows_ = true;  // until float16 has overflowed
  int64_t failed_node_ = -1;
  std::unique_ptr<Plan> plan_;
  std::unique_ptr<Recording> recording_;
};

}  // namespace tallow::vulkan
