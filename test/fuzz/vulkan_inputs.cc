#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>

#include "delegates/vulkan/backend/cache_file.h"
#include "delegates/vulkan/lowering/dry_backend.h"
#include "delegates/vulkan/lowering/failure.h"
#include "delegates/vulkan/lowering/probe.h"
#include "runtime/executor/container.h"
#include "test/fuzz/fuzzers.h"

namespace tallow::fuzz {
namespace {

using vulkan::Capabilities;
using vulkan::Plan;

void Require(bool holds, const char* what) {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "a rule is broken: %s\n", what));
  std::abort();
}

// A shader keeps within its bindings, so these must keep within their memory.
void CheckPlan(const Plan& plan, const Capabilities& device, const Weights& weights) {
  const auto rounded = [](int64_t bytes) { return (bytes + 15) / 16 * 16; };
  ForEachRange(plan, [&](const vulkan::Range& range) {
    const vulkan::Block& block = plan.blocks.at(range.block);
    Require(range.offset >= 0 && range.offset + range.bytes <= rounded(block.bytes),
            "a range lies in its block");
    if (block.kind == vulkan::Block::kArena) {
      Require(block.offset + range.offset + range.bytes <= plan.arena_bytes.at(block.buffer),
              "a block lies in its buffer");
    }
    if (block.kind != vulkan::Block::kConstant) return;
    const auto* first = static_cast<const uint8_t*>(weights.Find(0, 0));
    Require(weights.Find(static_cast<const uint8_t*>(block.data) - first, block.bytes) != nullptr,
            "a constant lies in the file");
  });
  for (const vulkan::Dispatch& dispatch : plan.dispatches) {
    Require(dispatch.groups <= UINT16_MAX, "any device has so many workgroups");
    for (const vulkan::Range& binding : dispatch.bindings) {
      Require(binding.bytes <= device.binding_bytes && binding.offset % device.alignment == 0,
              "the device allows each binding");
    }
  }
}

void CheckTrial(const vulkan::Trial& trial, const vulkan::Partition& real, const Plan& real_plan,
                const Capabilities& device) {
  const vulkan::Probe probe(trial, real.nodes[trial.node]);
  const Plan plan = Lower(probe.partition(), device, false, &trial);
  const std::set<vulkan::Pipeline> tried(plan.pipelines.begin(), plan.pipelines.end());
  for (const int index : trial.pipelines)
    Require(tried.count(real_plan.pipelines[index]) == 1,
            "a check runs the pipelines that it is for");
}

class LoweringCall final : public DelegateCall {
 public:
  LoweringCall(Bytes blob, const Weights& weights, Allocator& allocator)
      : blob_(blob, weights, allocator), weights_(weights), variant_(Checksum(blob) % 3) {}

  Status Prepare(const KernelContext& call) override {
    constexpr Capabilities kDevices[] = {
        {}, {1 << 16, 1 << 20}, {1 << 30, 1 << 30, 16, 4e9, 32, true, true, true, {16, 16, 16}}};
    const Capabilities& device = kDevices[variant_];
    const Status status = vulkan::Attempt(call.diagnostic(), nullptr, [&] {
      blob_.Fit(call);
      const Plan plan = Lower(blob_.partition(), device, true);
      CheckPlan(plan, device, weights_);
      // One of them, as the portable kernels are slow under the sanitizers.
      if (!plan.trials.empty()) {
        CheckTrial(plan.trials[Checksum(plan.tables) % plan.trials.size()], blob_.partition(), plan,
                   device);
      }
    });
    Require(status.error() != Error::kInternal, "no file causes an internal error");
    return status;
  }
  Status Run(const KernelContext& /*call*/) override { return {}; }

 private:
  vulkan::BlobPartition blob_;
  const Weights& weights_;
  uint64_t variant_;
};

}  // namespace

const Backend kLoweringBackend = vulkan::kDryBackend<LoweringCall>;

void ReadVulkanCache(Bytes file) {
  using vulkan::CacheContents;
  static_cast<void>(CacheContents::Read(file, 0));
  uint64_t header[2] = {};  // the checksum, and the device
  if (file.size() < sizeof(header)) return;
  File sealed(file.begin(), file.end());
  header[0] = Checksum({file.data() + sizeof(header[0]), file.size() - sizeof(header[0])});
  std::memcpy(&header[1], file.data() + sizeof(header[0]), sizeof(header[1]));
  std::memcpy(sealed.data(), header, sizeof(header));
  const std::optional<CacheContents> contents = CacheContents::Read(sealed, header[1]);
  if (!contents) return;
  const File written = contents->Write(header[1]);
  const std::optional<CacheContents> again = CacheContents::Read(written, header[1]);
  Require(again && again->verdicts == contents->verdicts, "a cache reads as it was written");
}

}  // namespace tallow::fuzz
