// What the backend keeps for one executor.
#pragma once

#include <set>

#include "delegates/vulkan/backend/memory.h"
#include "delegates/vulkan/lowering/partition.h"

namespace tallow::vulkan {

class Session final : public GpuSession {
 public:
  Session(const Weights& weights, Allocator& allocator, std::shared_ptr<Constants> constants);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  Status Instantiate(Bytes blob, Diagnostic& diagnostic, Owned<DelegateCall>* call) override;
  const char* device_name() const override { return device().adapter.properties.deviceName; }
  Health health() const override;
  Status KeepState(const char* name, Span<uint8_t> memory, Diagnostic& diagnostic) override;
  Status FetchState(Span<uint8_t> memory, Diagnostic& diagnostic) override;
  void NoteStateSet(Span<uint8_t> memory, bool is_zeros) override;
  std::optional<bool> Recall(uint64_t question) override;
  void Remember(uint64_t question, bool verdict) override;

  // The rest is for its calls. This runs their work, and notes how it has failed.
  Status Attempt(Diagnostic& diagnostic, FunctionRef<void()> work);
  Device& device() const { return constants_->gpu()->device; }
  Partition::StatePlace PlaceOf(const Tensor& operand) const;
  const char* NameOf(int state) const { return states_[state].name; }
  // Checks the plan's pipelines, and gets the memory that it needs. The budget may be null.
  void Provide(const Partition& partition, const Plan& plan, Budget* budget);
  // Before a run: brings over the state that the host has set, and notes which the run writes.
  void ReadyState(const Partition& partition);
  void Trim();

  Constants& constants() { return *constants_; }
  Workspace& workspace() { return workspace_; }
  Stream& stream() { return stream_; }
  VkBuffer BufferOf(int state) const { return states_[state].buffer.handle; }

 private:
  struct State {
    enum Newest : uint8_t { kZeros, kOnHost, kOnBoth, kOnDevice };

    const char* name;
    Span<uint8_t> memory;
    Buffer buffer = {};
    Newest newest = kOnHost;
  };

  State* Find(Span<uint8_t> memory);
  const char* cache_folder() const;
  void ProvideLasting(const Partition& partition, const Plan& plan);
  // Makes one of the two sums so large, within the executor's limit.
  void Charge(int64_t& sum, int64_t bytes);

  const Weights& weights_;
  Allocator& allocator_;
  std::shared_ptr<Constants> constants_;
  std::vector<State> states_;
  std::map<const uint8_t*, int> states_by_address_;
  Workspace workspace_;
  Stream stream_;
  Health health_ = Health::kSound;
  Budget* budget_ = nullptr;
  std::set<std::pair<const void*, int64_t>> charged_constants_;
  int64_t lasting_bytes_ = 0;
  int64_t working_bytes_ = 0;
};

}  // namespace tallow::vulkan
