#include "delegates/vulkan/backend/self_check.h"

#include "delegates/vulkan/backend/recording.h"
#include "delegates/vulkan/lowering/probe.h"
#include "runtime/executor/container.h"

namespace tallow::vulkan {
namespace {

uint64_t QuestionOf(const Pipeline& pipeline) {
  const uint64_t parts[] = {
      Checksum(BytesOf(pipeline.shader.data(), pipeline.shader.size())),
      Checksum(BytesOf(pipeline.constants.data(), pipeline.constants.size()))};
  return Checksum(BytesOf(&parts));
}

bool Passes(const Trial& trial, const Partition& real, const Plan& real_plan,
            const std::shared_ptr<Gpu>& gpu, Stream& stream) {
  const Probe probe(trial, real.nodes[trial.node]);
  const Plan plan = Lower(probe.partition(), gpu->device.adapter.capabilities, false, &trial);
  for (const int index : trial.pipelines) {
    const Pipeline& wanted = real_plan.pipelines[index];
    if (std::none_of(plan.pipelines.begin(), plan.pipelines.end(),
                     [&](const Pipeline& own) { return QuestionOf(own) == QuestionOf(wanted); }))
      Throw(Error::kInternal, Health::kUnfit, "the check of the shader {} does not run it",
            wanted.shader.c_str());
  }
  Constants constants(gpu, nullptr);
  Workspace workspace;
  constants.Provide(plan, stream);
  workspace.Reserve(gpu->device, plan);
  Recording recording(plan, constants, workspace, stream, [](int) { return VkBuffer(); }, false);
  // What a shader leaves unwritten must not pass as an earlier check's result.
  for (const Buffer& buffer : workspace.arena) stream.Zero(buffer);
  stream.Flush();
  std::vector<uint64_t> result(plan.download_bytes / sizeof(uint64_t));
  return recording.Run([&](uint32_t) { return result.data(); }, nullptr).error ==
             ErrorReport::kNone &&
         probe.Matches(result.data());
}

}  // namespace

void CheckPipelines(const Partition& partition, const Plan& plan, const std::shared_ptr<Gpu>& gpu,
                    Stream& stream) {
  std::vector<std::optional<bool>> verdicts;
  verdicts.reserve(plan.pipelines.size());
  for (const Pipeline& pipeline : plan.pipelines)
    verdicts.push_back(gpu->Recall(QuestionOf(pipeline)));
  for (const Trial& trial : plan.trials) {
    std::optional<bool> passes;
    for (const int index : trial.pipelines) {
      if (!verdicts[index]) {
        if (!passes) passes = Passes(trial, partition, plan, gpu, stream);
        verdicts[index] = passes;
        gpu->Remember(QuestionOf(plan.pipelines[index]), *passes);
      }
      if (verdicts[index] == true) continue;
      Throw(Error::kDelegateFailed, Health::kUnfit,
            "the GPU gives wrong results"  //
            TALLOW_CAUSE("on {}, the shader {} differs from the CPU's {}")
                TALLOW_FIX("update its driver, or run on the CPU"),
            &gpu->device.adapter.properties.deviceName[0], plan.pipelines[index].shader.c_str(),
            partition.nodes[trial.node].op->name);
    }
  }
}

}  // namespace tallow::vulkan
